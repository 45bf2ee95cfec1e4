"""Which pooling to use, by a run's own results."""

from dataclasses import dataclass

from sitekin.research.pooling.names import POOLING_LABELS
from sitekin.research.pooling.report import Report, Score
from sitekin.research.statistics import mcnemar


@dataclass(frozen=True)
class Advice:
    """A pooling, or None if none fits, and why."""

    pooling: str | None
    reason: str


def recommend(report: Report, source: str, probe: str, budget: int | None = None) -> Advice:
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


def _brief(score: Score) -> str:
    return (
        f"{POOLING_LABELS[score.pooling]} ({score.dimensions:,} numbers), with {score.accuracy:.1%}"
    )
