"""Scoring uploaded files as a run, whose report is like a backbone benchmark's."""

import time
from pathlib import Path

from sitekin.research.backbones.pipeline import results_of
from sitekin.research.backbones.report import BackboneReport, Design
from sitekin.research.neuco.evaluation import evaluate
from sitekin.research.neuco.scoring import SEED
from sitekin.types import Progress


def score_uploads(folder: Path, progress: Progress) -> BackboneReport:
    """Scores the files that `create_scoring` put in a run's folder."""
    started = time.perf_counter()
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
        seconds=round(time.perf_counter() - started, 1),
    )
