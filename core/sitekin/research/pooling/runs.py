"""Pooling benchmarks in the run store."""

from pathlib import Path
from typing import Any

from sitekin.jobs.store import Run, create_run
from sitekin.research.pooling.settings import check_settings

KIND = "pooling"


def create_benchmark(dataset: str | Path, options: dict[str, Any]) -> Run:
    """A run for `bench_pooling` with these options, unless they cannot be used."""
    return create_run(KIND, check_settings(dataset, **options).dataset, options)
