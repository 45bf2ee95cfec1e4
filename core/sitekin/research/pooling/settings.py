"""What a pooling benchmark is asked to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sitekin.errors import InputError
from sitekin.io.raster.quantisation import ENCODINGS
from sitekin.pooling import choose
from sitekin.research.datasets.catalogue import find_dataset, sources_of
from sitekin.research.datasets.chips import SPLITS
from sitekin.research.pooling import POOLING_LABELS, PROBE_LABELS

Names = str | Iterable[str]


@dataclass(frozen=True)
class SourceSpec:
    """A source as it was typed: NAME[:ENCODING] of the dataset's own, or MODEL[:LAYER]."""

    name: str
    files: str
    """The source of the dataset that it reads."""
    encoding: str | None = None
    model: str | None = None
    layer: int | None = None


@dataclass(frozen=True)
class PoolingSettings:
    """Checked options."""

    dataset: str
    sources: list[SourceSpec]
    poolings: list[str]
    probes: list[str]
    splits: list[str]
    """Empty for all that the dataset has."""
    seed: int
    download: bool


def check_settings(
    dataset: str | Path,
    *,
    sources: Names = (),
    poolings: Names = (),
    probes: Names = (),
    splits: Names = (),
    raw: bool = False,
    seed: int = 0,
    download: bool = False,
) -> PoolingSettings:
    """The settings for options as they were typed. Mean pooling is always run, as the baseline."""
    if not 0 <= seed < 2**32:
        raise InputError("The seed must be a whole number from 0 to 4,294,967,295.")
    found = find_dataset(dataset)
    known, defaults = sources_of(found)
    typed = ",".join([sources] if isinstance(sources, str) else sources).split(",")
    names = [name.strip() for name in typed if name.strip()] or defaults
    choices = {choice.name: choice for name in names for choice in [_choice(name, known, raw)]}
    wanted = {"mean", *(choose(poolings, POOLING_LABELS, "pooling") or POOLING_LABELS)}
    return PoolingSettings(
        found,
        list(choices.values()),
        [name for name in POOLING_LABELS if name in wanted],
        choose(probes, PROBE_LABELS, "probe") or list(PROBE_LABELS),
        choose(splits, SPLITS, "split"),
        seed,
        download,
    )


def _choice(text: str, known: list[str], raw: bool) -> SourceSpec:
    name, _, encoding = text.lower().partition(":")
    if name in known:
        if chosen := choose(encoding or ("raw" if raw else ""), ENCODINGS, "encoding"):
            return SourceSpec(f"{name}:{chosen[0]}", name, chosen[0])
        return SourceSpec(name, name)
    model, _, layer = text.rpartition(":")
    if not (model and layer.isdecimal()):
        model, layer = text, ""
    if (folder := Path(model).expanduser()).joinpath("config.json").is_file():
        model = str(folder.resolve())
    elif "/" not in model:
        raise InputError(
            f"There is no source {text!r}. Choose among {', '.join(known)}, or give a model's id "
            "on the Hugging Face hub, such as microsoft/resnet-50."
        )
    return SourceSpec(text, known[0], model=model, layer=int(layer) if layer else None)
