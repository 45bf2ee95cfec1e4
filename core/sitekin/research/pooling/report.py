"""The results of a pooling benchmark, as they are stored and printed."""

from base64 import b64decode, b64encode
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from sitekin.types import Mask

Interval = tuple[float, float]
"""95%, from a bootstrap over the test chips."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Comparison(_Record):
    """A pooling's accuracy less that of mean pooling, on the same chips."""

    difference: float
    interval: Interval
    p_value: float
    """McNemar's exact test, with Holm's correction over the poolings."""


class Score(_Record):
    """One pooling of one source, under one probe and split. Shares are from 0 to 1."""

    source: str
    pooling: str
    probe: str
    split: str
    dimensions: int
    accuracy: float
    interval: Interval
    versus_mean: Comparison | None
    macro_f1: float
    weighted_f1: float
    macro_precision: float
    macro_recall: float
    class_accuracy: list[float | None]
    """None for a class without test chips."""
    confusion: list[list[int]]
    """A row for each true class."""
    c: float | None
    probe_seconds: float
    hits: str
    """Which test chips it got right: bits in base64."""

    @cached_property
    def is_right(self) -> Mask:
        """The hits."""
        bits = np.frombuffer(b64decode(self.hits), "u1")
        return np.unpackbits(bits, count=int(np.sum(self.confusion))).astype(bool)


class Gap(_Record):
    """Accuracy on the random split less that on the spatial."""

    source: str
    pooling: str
    probe: str
    gap: float
    interval: Interval


class Time(_Record):
    """What a pooling costs on one core."""

    ms_per_chip: float
    """On its own, once the chip is read."""
    fit_seconds: float | None = None


class SourceReport(_Record):
    """A source of pixel embeddings."""

    channels: int
    description: str
    times: dict[str, Time]
    pictures: dict[str, list[str]] = {}
    """A few chips of each class in false colour: PNGs in base64."""


class SplitReport(_Record):
    """A split, with its counts of chips."""

    description: str
    train: int
    test: int


class Report(_Record):
    """All of a run."""

    format_version: Literal[1] = 1
    dataset: str
    credit: str
    chips: int
    classes: list[str]
    seed: int
    sources: dict[str, SourceReport]
    splits: dict[str, SplitReport]
    results: list[Score]
    gaps: list[Gap]
    skipped: dict[str, str]
    """What is wrong with each chip that was left out."""
    notes: list[str]
    seconds: float

    def without_pictures(self) -> "Report":
        """For printing, and for passing on without the imagery."""
        sources = {n: each.model_copy(update={"pictures": {}}) for n, each in self.sources.items()}
        return self.model_copy(update={"sources": sources})


def pack_hits(is_right: Mask) -> str:
    """What `Score.hits` holds."""
    return b64encode(np.packbits(is_right).tobytes()).decode()
