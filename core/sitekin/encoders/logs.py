"""Training logs as files, through which the parent follows its workers epoch by epoch."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TrainingLog:
    """A line of JSON for each epoch."""

    path: Path
    epochs: list[dict[str, float]] = field(default_factory=list)
    """The epochs logged here. The file may also be written by another try at the same training."""

    def add(self, epoch: Any) -> None:  # noqa: ANN401 (its class would bring torch with it)
        """Appends an `Epoch`."""
        self.epochs.append({name: round(value, 4) for name, value in asdict(epoch).items()})
        with self.path.open("a" if len(self.epochs) > 1 else "w") as stream:
            print(json.dumps(self.epochs[-1]), file=stream)


def epochs_done(logs: Iterable[TrainingLog]) -> int:
    """How many epochs have been logged so far."""
    return sum(log.path.read_bytes().count(b"\n") for log in logs if log.path.exists())
