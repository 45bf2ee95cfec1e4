"""Benchmarks in the run store, and those that ship with Sitekin."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from sitekin.config import bundled
from sitekin.errors import RunError
from sitekin.jobs.store import Run, list_runs

Report = TypeVar("Report", bound=BaseModel)


def runs_of(*kinds: str) -> list[Run]:
    """The newest first."""
    return [run for run in list_runs() if run.record.kind in kinds]


def shipped_reports(kind: str) -> list[Path]:
    """The files of the runs that come with Sitekin."""
    return sorted((bundled("data") / "results" / kind).glob("*.json"))


def read_report(shape: type[Report], file: Path) -> Report:
    """A finished run's report."""
    try:
        return shape.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        raise RunError(f"{file} is damaged, or of a newer format. Run it again.") from None
