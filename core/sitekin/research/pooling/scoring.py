"""From the probes' predictions to scores, with their uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from sitekin.research import statistics
from sitekin.research.pooling.probes import Prediction
from sitekin.research.pooling.report import Comparison, Gap, Score, pack_hits
from sitekin.types import Ints, Mask


@dataclass(frozen=True, eq=False)
class PredictionSet:
    """The poolings of one source, under one probe and split."""

    source: str
    probe: str
    split: str
    truth: Ints
    predictions: dict[str, Prediction]
    dimensions: dict[str, int]


def score(contest: PredictionSet, classes: int, seed: int) -> list[Score]:
    """Each pooling's score."""
    truth = contest.truth
    hits = {name: truth == found.classes for name, found in contest.predictions.items()}
    comparisons = _against_mean(hits, seed)
    scores = []
    for pooling, found in contest.predictions.items():
        confusion = confusion_matrix(truth, found.classes, labels=range(classes))
        precision, recall, f1, support = precision_recall_fscore_support(
            truth, found.classes, zero_division=0
        )
        scores.append(
            Score(
                source=contest.source,
                pooling=pooling,
                probe=contest.probe,
                split=contest.split,
                dimensions=contest.dimensions[pooling],
                accuracy=round(hits[pooling].mean(), 6),
                interval=statistics.interval(statistics.resampled_means(hits[pooling], seed)),
                versus_mean=comparisons.get(pooling),
                macro_f1=round(f1.mean(), 6),
                weighted_f1=round(np.average(f1, weights=support), 6),
                macro_precision=round(precision.mean(), 6),
                macro_recall=round(recall.mean(), 6),
                class_accuracy=[
                    round(row[n] / row.sum(), 6) if row.any() else None
                    for n, row in enumerate(confusion)
                ],
                confusion=confusion.tolist(),
                c=found.c,
                probe_seconds=round(found.seconds, 2),
                hits=pack_hits(hits[pooling]),
            )
        )
    return scores


def gaps(scores: Sequence[Score], seed: int) -> list[Gap]:
    """The gap of each score that is there for both splits."""
    spatial = {(s.source, s.pooling, s.probe): s for s in scores if s.split == "spatial"}
    return [
        Gap(
            source=random.source,
            pooling=random.pooling,
            probe=random.probe,
            gap=round(random.accuracy - other.accuracy, 6),
            interval=statistics.interval_of_gap(random.is_right, other.is_right, seed),
        )
        for random in scores
        if random.split == "random"
        and (other := spatial.get((random.source, random.pooling, random.probe)))
    ]


def _against_mean(hits: Mapping[str, Mask], seed: int) -> dict[str, Comparison]:
    others = [name for name in hits if name != "mean"]
    p_values = statistics.holm([statistics.mcnemar(hits[name], hits["mean"]) for name in others])
    gains = {name: hits[name].astype(float) - hits["mean"] for name in others}
    return {
        name: Comparison(
            difference=round(gains[name].mean(), 6),
            interval=statistics.interval(statistics.resampled_means(gains[name], seed)),
            p_value=p_value,
        )
        for name, p_value in zip(others, p_values, strict=True)
    }
