"""Comparing frozen backbones' layers, poolings and concatenations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sitekin.research.backbones.embeddings import save_embeddings
from sitekin.research.backbones.exports import document_of
from sitekin.research.backbones.pipeline import run_benchmark
from sitekin.research.backbones.settings import check_settings
from sitekin.research.neuco.scoring import SEED
from sitekin.types import Progress

Names = str | Sequence[str]


def bench_backbones(
    dataset: str | Path,
    *,
    models: Names = (),
    layers: str | Sequence[int | str] = (),
    poolings: Names = (),
    concat: Names = (),
    tasks: Names = (),
    bands: Names = (),
    scale: float | None = None,
    offset: float | None = None,
    config: str | Path | None = None,
    download: bool = False,
    seed: int = SEED,
    embeddings_dir: str | Path | None = None,
    on_progress: Progress | None = None,
) -> dict[str, Any]:
    """Embeds a dataset with each model, layer and pooling, and scores each embedding.

    The arguments are the options of `sitekin bench backbones`, and the result is what it prints as
    JSON. Unlike the command, this starts at once and stores no run.

    Raises:
        InputError: An option, the dataset or a model cannot be used.
    """
    settings = check_settings(
        dataset,
        models=models,
        layers=layers,
        poolings=poolings,
        concat=concat,
        tasks=tasks,
        bands=bands,
        scale=scale,
        offset=offset,
        config=config,
        download=download,
        seed=seed,
    )
    progress = on_progress or (lambda *_: None)
    report = run_benchmark(settings, progress)
    if embeddings_dir:
        save_embeddings(report, settings, Path(embeddings_dir).expanduser(), progress)
    return document_of(report)
