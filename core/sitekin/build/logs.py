"""Training logs as files, through which the parent follows its workers epoch by epoch."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TrainingLog:
    """A line of JSON for each epoch."""

    path: Path

    def add(self, epoch: Any) -> None:  # noqa: ANN401 (its class would bring torch with it)
        """Appends an `Epoch`."""
        figures = {name: round(value, 4) for name, value in asdict(epoch).items()}
        with self.path.open("a") as stream:
            print(json.dumps(figures), file=stream)

    def epochs(self) -> list[dict[str, float]]:
        """All figures."""
        return [json.loads(line) for line in self.path.read_text().splitlines()]


def epochs_done(logs: Iterable[TrainingLog]) -> int:
    """How many epochs have been logged so far."""
    return sum(log.path.read_bytes().count(b"\n") for log in logs if log.path.exists())
