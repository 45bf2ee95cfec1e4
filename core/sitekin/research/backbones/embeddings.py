"""The embeddings that a run compares: which they are, their cached values, and their files."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from sitekin.errors import InputError
from sitekin.exports.files import save_bytes
from sitekin.research import cache
from sitekin.research.backbones import SIZE_MATCHED
from sitekin.research.backbones.report import BackboneReport, Design, Model
from sitekin.research.backbones.settings import BackboneSettings, Part, tasks_of
from sitekin.research.datasets.catalogue import open_samples
from sitekin.research.neuco.submission import Submission, file_name, save_labels, submission_csv
from sitekin.types import Floats, Progress


def list_designs(settings: BackboneSettings, models: Mapping[str, Model]) -> list[Design]:
    """Each layer under each pooling, the ResNets' baselines, and concatenations with parts."""

    def single(name: str, layer: int | None, pooling: str) -> Design:
        widths = models[name].widths
        if (layer := max(widths) if layer is None else layer) not in widths:
            raise InputError(f"{name} has the layers {min(widths)} to {max(widths)}, not {layer}.")
        return Design(model=name, layer=layer, pooling=pooling, dimensions=widths[layer])

    def joined(model: str, layer: int | None, *parts: Design) -> list[Design]:
        pooling, width = "+".join(p.pooling for p in parts), sum(p.dimensions for p in parts)
        whole = Design(model=model, layer=layer, pooling=pooling, dimensions=width, parts=parts)
        return [*parts, whole]

    def shown(part: Part) -> str:
        return part[0] if part[1] is None else f"{part[0]}:{part[1]}"

    if absent := set(settings.layers or ()).difference(*(m.widths for m in models.values())):
        raise InputError(f"None of the models has a layer {min(absent)}.")
    designs = []
    for name, model in models.items():
        poolings = [each for each in settings.poolings if each != "cls" or model.has_cls]
        for layer, width in model.widths.items():
            if settings.layers is None or layer in (*settings.layers, model.last):
                designs += [single(name, layer, pooling) for pooling in poolings]
                if model.family == "resnet" and width < model.widths[model.last]:
                    designs.append(single(name, layer, SIZE_MATCHED))
        if settings.joins_cls and model.has_cls:
            designs += joined(name, model.last, *(single(name, None, p) for p in ("mean", "cls")))
    for pair in settings.pairs:
        designs += joined(" + ".join(map(shown, pair)), None, *(single(*p, "mean") for p in pair))
    return list(dict.fromkeys(designs))


def embeddings_of(
    design: Design, models: Mapping[str, Model], skipped: Collection[str]
) -> Submission:
    """A design's cached embeddings, without the samples that any model had to skip."""
    if design.parts:
        parts = [embeddings_of(part, models, skipped) for part in design.parts]
        return Submission(parts[0].ids, np.hstack([part.values for part in parts]))
    model = models[design.model]
    if design.pooling == SIZE_MATCHED or design.layer is None:
        last = read_embeddings(model, model.last, "mean")
        found = Submission(last.ids, average_channels(last.values, design.dimensions))
    else:
        found = read_embeddings(model, design.layer, design.pooling)
    kept = [n for n, each in enumerate(found.ids) if each not in skipped]
    return Submission([found.ids[n] for n in kept], found.values[kept])


def average_channels(rows: Floats, width: int) -> Floats:
    """The means of runs of neighbouring channels."""
    return np.column_stack([run.mean(axis=1) for run in np.array_split(rows, width, axis=1)])


def shard_files(model: Model) -> list[Path]:
    """Where a model's embeddings are, for as long as the cache is kept."""
    return [cache.folder() / f"{Path(name).name}.npz" for name in model.shards]


def read_embeddings(model: Model, layer: int, pooling: str) -> Submission:
    """One layer's cached embeddings under one pooling, for the samples that could be read."""
    ids, rows = [], []
    for file in shard_files(model):
        with np.load(file) as shard:
            if found := shard["ids"].tolist():
                ids += found
                rows.append(shard[f"{pooling}{layer}"])
    return Submission(ids, np.vstack(rows))


def are_cached(report: BackboneReport) -> bool:
    """Whether a run's embeddings are on this computer."""
    files = [file for model in report.models.values() for file in shard_files(model)]
    return bool(files) and all(map(Path.exists, files))


def embedding_csv(report: BackboneReport, design: Design) -> bytes:
    """One embedding as NeuCo-Bench's CSV."""
    return submission_csv(embeddings_of(design, report.models, report.skipped))


def save_embeddings(
    report: BackboneReport, settings: BackboneSettings, folder: Path, progress: Progress
) -> None:
    """Writes each embedding as NeuCo-Bench's CSV, with the labels in a folder beside them."""
    samples = open_samples(settings.subject, download=False, progress=progress)
    save_labels(tasks_of(samples, settings, []), folder / "labels")
    for done, design in enumerate(report.embeddings, 1):
        save_bytes(embedding_csv(report, design), folder / f"{file_name(design.name)}.csv")
        progress("Saving the embeddings", done, len(report.embeddings))
