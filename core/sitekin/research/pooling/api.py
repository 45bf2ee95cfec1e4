"""Comparing the ways to pool pixel embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sitekin.research.pooling.pipeline import run_benchmark
from sitekin.research.pooling.settings import check_settings
from sitekin.types import Progress


def bench_pooling(
    dataset: str | Path,
    *,
    sources: str | Sequence[str] = (),
    poolings: str | Sequence[str] = (),
    probes: str | Sequence[str] = (),
    splits: str | Sequence[str] = (),
    raw: bool = False,
    download: bool = False,
    seed: int = 0,
    on_progress: Progress | None = None,
) -> dict[str, Any]:
    """Pools a dataset's chips in each way, and tells how well probes classify them.

    The arguments are the options of `sitekin bench pooling`, and the result is what it prints as
    JSON. Unlike the command, this starts at once and stores no run.

    Raises:
        InputError: An option, the dataset or a model cannot be used.
    """
    settings = check_settings(
        dataset,
        sources=sources,
        poolings=poolings,
        probes=probes,
        splits=splits,
        raw=raw,
        download=download,
        seed=seed,
    )
    report = run_benchmark(settings, on_progress or (lambda *_: None))
    return report.without_pictures().model_dump(mode="json")
