"""Pooling benchmarks in the run store, and those that ship with Sitekin."""

from pathlib import Path
from typing import Any

from sitekin.benchmarks.pooling.report import Report
from sitekin.benchmarks.pooling.settings import check_settings
from sitekin.config import bundled
from sitekin.errors import RunError
from sitekin.runs.store import Run, create_run, list_runs

KIND = "pooling"


def create_benchmark(dataset: str | Path, options: dict[str, Any]) -> Run:
    """A run for `bench_pooling` with these options, unless they cannot be used."""
    return create_run(KIND, check_settings(dataset, **options).dataset, options)


def benchmark_runs() -> list[Run]:
    """The newest first."""
    return [run for run in list_runs() if run.record.kind == KIND]


def shipped_reports() -> list[Path]:
    """The files of the runs that come with Sitekin."""
    return sorted((bundled("data") / "results" / KIND).glob("*.json"))


def read_report(file: Path) -> Report:
    """A finished run's report."""
    try:
        return Report.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        raise RunError(f"{file} is damaged, or of a newer format. Run it again.") from None
