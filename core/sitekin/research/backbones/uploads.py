"""Scoring uploaded files as a run, whose report is like a backbone benchmark's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sitekin.errors import InputError
from sitekin.jobs.process import execute
from sitekin.jobs.store import Run, create_run
from sitekin.research.backbones.report import BackboneReport, Design, results_of
from sitekin.research.harness import timed
from sitekin.research.neuco.benchmark import evaluate
from sitekin.research.neuco.scoring import SEED
from sitekin.types import Progress

UPLOADS = "probe"
"""The `kind` that runs on uploaded files are stored with."""


def create_scoring(uploads: Mapping[str, Sequence[tuple[str, bytes]]]) -> Run:
    """A run that keeps its files, given as names and contents by role, such as labels."""
    names = {role: [Path(name).name for name, _ in files] for role, files in uploads.items()}
    for role, listed in names.items():
        if len({Path(name).stem.lower() for name in listed}) < len(listed):
            raise InputError(f"Two files of {role} have one name. Rename or remove one.")
    run = create_run(UPLOADS, ", ".join(names["embeddings"]), {n: [*v] for n, v in names.items()})
    for role, files in uploads.items():
        (run.folder / role).mkdir()
        for name, (_, content) in zip(names[role], files, strict=True):
            (run.folder / role / name).write_bytes(content)
    return run


def execute_scoring(run: Run, show: Progress) -> BackboneReport:
    """Scores the files in a run's folder when its turn has come, and keeps the report."""
    return execute(run, lambda progress: timed(lambda: _score_uploads(run.folder, progress)), show)


def _score_uploads(folder: Path, progress: Progress) -> BackboneReport:
    config, exclude = (next(folder.glob(f"{role}/*"), None) for role in ("config", "exclude"))
    found = {
        file.stem: evaluate(file, folder / "labels", config, exclude, progress=progress)
        for file in sorted((folder / "embeddings").iterdir())
    }
    designs = {
        name: Design(model=name, layer=None, pooling="", dimensions=each.dimensions)
        for name, each in found.items()
    }
    first = next(iter(found.values()))
    notes = [
        note if all(note in other.notes for other in found.values()) else f"For {name}, {note}"
        for name, each in found.items()
        for note in each.notes
    ]
    return BackboneReport(
        dataset="Uploaded embeddings",
        samples=first.samples,
        tasks={outcome.task.name: outcome.rows for outcome in first.outcomes},
        config=first.config,
        seed=SEED,
        embeddings=list(designs.values()),
        results=[row for n, each in found.items() for row in results_of(designs[n], each.outcomes)],
        notes=list(dict.fromkeys(notes)),
    )
