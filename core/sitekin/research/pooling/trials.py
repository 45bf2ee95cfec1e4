"""Running the probes, as many at a time as memory allows, and keeping what they predict."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import loky

from sitekin.io.storage import atomic_write
from sitekin.jobs.workers import start_workers
from sitekin.research import cache
from sitekin.research.datasets.dataset import Split
from sitekin.research.pooling import probes
from sitekin.research.pooling.features import Features
from sitekin.types import Ints, Progress

_MEMORY_BYTES, _WORKER_BYTES = 3.2e9, 2.5e8


@dataclass(frozen=True, eq=False)
class Trial:
    """One probe on one matrix of features."""

    probe: str
    features: Features
    labels: Ints
    split: Split


def run_trials(trials: Sequence[Trial], progress: Progress) -> list[probes.Prediction]:
    """Each trial's prediction."""
    files = [_file(trial) for trial in trials]
    rounds: dict[int, list[tuple[Trial, Path]]] = defaultdict(list)
    # The widest first, so that no core waits for a long last one.
    for trial, file in sorted(zip(trials, files, strict=True), key=lambda t: -t[0].features.width):
        if not file.exists():
            needed = _WORKER_BYTES + probes.memory_bytes(trial.features.width, trial.split)
            rounds[min(loky.cpu_count(), int(_MEMORY_BYTES / needed))].append((trial, file))
    for at_once, tasks in rounds.items():
        with start_workers(progress, most=at_once, share_cores=True) as workers:
            workers.map("Probing", _run, tasks, lambda: (sum(map(Path.exists, files)), len(files)))
    return [probes.Prediction(**json.loads(file.read_bytes())) for file in files]


def _file(trial: Trial) -> Path:
    rows = [each.tobytes() for each in (trial.labels, trial.split.train, trial.split.test)]
    return cache.entry(trial.probe, trial.features, rows).with_suffix(".json")


def _run(trial: Trial, file: Path) -> None:
    prediction = probes.predict(trial.probe, trial.features, trial.labels, trial.split)
    with atomic_write(file, parents=True) as partial:
        partial.write_text(json.dumps(vars(prediction)))
