"""Evaluations in the run store, and those that ship with the samples."""

from pathlib import Path

from pydantic import JsonValue

from sitekin.atlas.catalogue import Sample
from sitekin.config import SAMPLES
from sitekin.errors import RunError
from sitekin.jobs.store import Run, create_run, list_runs
from sitekin.research.evaluation.report import EvaluationReport

KIND = "evaluate"


def create_evaluation(atlas: Path, options: dict[str, JsonValue]) -> Run:
    """A run for `evaluate_atlas` with these options."""
    return create_run(KIND, str(atlas), options)


def evaluations_of(atlas: Path) -> list[Run]:
    """An atlas's runs, the newest first."""
    return [
        run for run in list_runs() if (run.record.kind, run.record.subject) == (KIND, str(atlas))
    ]


def shipped_evaluation(atlas: Path) -> Path | None:
    """The file of the evaluation that comes with an atlas, if it is a sample."""
    samples = (sample for sample in map(Sample, SAMPLES) if sample.atlas == atlas)
    return next((sample.source / "evaluation.json" for sample in samples), None)


def read_evaluation(file: Path) -> EvaluationReport:
    """A finished evaluation."""
    try:
        return EvaluationReport.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        raise RunError(f"{file} is damaged, or of a newer format. Evaluate again.") from None
