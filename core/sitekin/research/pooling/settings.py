"""What a pooling benchmark is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from sitekin.errors import InputError
from sitekin.io.raster.quantisation import ENCODINGS
from sitekin.pooling import choose
from sitekin.research.datasets.catalogue import find_dataset, sources_of
from sitekin.research.datasets.chips import SPLITS
from sitekin.research.harness import Names, Settings, choose_poolings, split_names
from sitekin.research.pooling import POOLING_LABELS, PROBE_LABELS
from sitekin.types import Progress


@dataclass(frozen=True)
class SourceSpec:
    """A source as it was typed: NAME[:ENCODING] of the dataset's own, or MODEL[:LAYER]."""

    name: str
    files: str
    """The source of the dataset that it reads."""
    encoding: str | None = None
    model: str | None = None
    layer: int | None = None


@dataclass(frozen=True, kw_only=True)
class PoolingSettings(Settings):
    """Which sources are pooled in which ways, and how they are probed."""

    sources: list[SourceSpec]
    poolings: list[str]
    probes: list[str]
    splits: list[str]
    """Empty for all that the dataset has."""
    download: bool


def check_settings(
    dataset: str | Path,
    *,
    sources: Names = (),
    poolings: Names = (),
    probes: Names = (),
    splits: Names = (),
    raw: bool = False,
    download: bool = False,
    seed: int = 0,
    on_progress: Progress | None = None,
) -> PoolingSettings:
    """The settings for options as they were typed. Mean pooling is always run, as the baseline."""
    found = find_dataset(dataset)
    known, defaults = sources_of(found)
    specs = [_source_spec(name, known, raw) for name in split_names(sources) or defaults]
    return PoolingSettings(
        subject=found,
        sources=list({spec.name: spec for spec in specs}.values()),
        poolings=choose_poolings(poolings, POOLING_LABELS),
        probes=choose(probes, PROBE_LABELS, "probe") or list(PROBE_LABELS),
        splits=choose(splits, SPLITS, "split"),
        seed=seed,
        download=download,
        on_progress=on_progress,
    )


def _source_spec(text: str, known: list[str], raw: bool) -> SourceSpec:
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
