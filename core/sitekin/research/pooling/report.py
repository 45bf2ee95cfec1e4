"""The results of a pooling benchmark as they are stored, and the advice that follows from them."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from sitekin.research.harness import DatasetReport, ReportPart
from sitekin.research.pooling import POOLING_LABELS
from sitekin.research.statistics import mcnemar
from sitekin.types import Mask

Interval = tuple[float, float]
"""A 95% interval, from a bootstrap over the test chips."""


class Comparison(ReportPart):
    """A pooling's accuracy less that of mean pooling, on the same chips."""

    difference: float
    interval: Interval
    p_value: float
    """McNemar's exact test, with Holm's correction over the poolings."""


class TrialScore(ReportPart):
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
        """Which test chips the probe got right, unpacked from `hits`."""
        bits = np.frombuffer(b64decode(self.hits), "u1")
        return np.unpackbits(bits, count=int(np.sum(self.confusion))).astype(bool)


class Gap(ReportPart):
    """Accuracy on the random split less that on the spatial."""

    source: str
    pooling: str
    probe: str
    gap: float
    interval: Interval


class Timing(ReportPart):
    """What a pooling costs on one core."""

    ms_per_chip: float
    """The time of this pooling alone, once the chip is read."""
    fit_seconds: float | None = None


class SourceReport(ReportPart):
    """A source of pixel embeddings."""

    channels: int
    description: str
    times: dict[str, Timing]
    pictures: dict[str, list[str]] = Field(default_factory=dict)
    """A few chips of each class in false colour: PNGs in base64."""


class SplitReport(ReportPart):
    """A split, with its counts of chips."""

    description: str
    train: int
    test: int


class PoolingReport(DatasetReport):
    """The results of one pooling benchmark."""

    chips: int
    classes: list[str]
    sources: dict[str, SourceReport]
    splits: dict[str, SplitReport]
    results: list[TrialScore]
    gaps: list[Gap]

    def describe(self) -> list[str]:
        """The chips, the splits and the sources."""
        lines = [f"{self.dataset}: {self.chips:,} chips in {len(self.classes)} classes."]
        for name, split in self.splits.items():
            lines.append(
                f"{name.capitalize()} split: {split.train:,} chips to train on and {split.test:,} "
                f"to test on, by {split.description}."
            )
        for name, source in self.sources.items():
            lines.append(f"{name}: {source.channels} channels; {source.description}.")
        if self.credit:
            lines.append(f"Data: {self.credit}.")
        return lines

    def without_pictures(self) -> "PoolingReport":
        """A copy without the imagery, for printing and for passing on."""
        sources = {n: each.model_copy(update={"pictures": {}}) for n, each in self.sources.items()}
        return self.model_copy(update={"sources": sources})


def pack_hits(is_right: Mask) -> str:
    """What `TrialScore.hits` holds."""
    return b64encode(np.packbits(is_right).tobytes()).decode()


@dataclass(frozen=True)
class Advice:
    """A pooling, or None if none fits, and why."""

    pooling: str | None
    reason: str


def recommend(report: PoolingReport, source: str, probe: str, budget: int | None = None) -> Advice:
    """The smallest pooling within a budget of numbers a chip that is not clearly behind the best.

    It goes by the spatial split if there is one, since that is nearer to use on new ground.
    Among those of one size, mean pooling comes first, as it is what everyone else uses.
    """
    split = "spatial" if "spatial" in report.splits else "random"
    scores = [s for s in report.results if (s.source, s.probe, s.split) == (source, probe, split)]
    if not (fitting := [s for s in scores if budget is None or s.dimensions <= budget]):
        smallest = min(score.dimensions for score in scores)
        return Advice(None, f"No pooling of this run is under {smallest:,} numbers a chip.")
    best = max(fitting, key=lambda s: (s.accuracy, -s.dimensions))
    level = [score for score in fitting if mcnemar(score.is_right, best.is_right) >= 0.05]
    chosen = min(level, key=lambda s: (s.dimensions, s.pooling != "mean", -s.accuracy))
    reason = f"Use {_brief(chosen)} on the {split} split"
    if gain := chosen.versus_mean:
        low, high = (100 * end for end in gain.interval)
        reason += (
            f", {100 * gain.difference:+z.1f} points on mean pooling ({low:z.1f} to {high:z.1f})"
        )
    if chosen is best:
        return Advice(
            chosen.pooling, f"{reason}. Nothing {'that fits' if budget else 'else'} scores higher."
        )
    doubt = f"{report.splits[split].test:,} test chips do not tell the two apart"
    return Advice(chosen.pooling, f"{reason}. The best is {_brief(best)}, but {doubt}.")


def _brief(score: TrialScore) -> str:
    return (
        f"{POOLING_LABELS[score.pooling]} ({score.dimensions:,} numbers), with {score.accuracy:.1%}"
    )
