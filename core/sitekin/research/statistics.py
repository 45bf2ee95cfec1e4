"""How sure a benchmark's differences are."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from sitekin.types import Floats, Mask

_RESAMPLES = 10_000


def resampled_means(values: Floats | Mask, seed: int | Sequence[int]) -> Floats:
    """The bootstrap's means of a value for each chip, which takes only a few different values.

    Drawing how often each value comes up is the same as drawing the chips, at no cost a chip.
    """
    levels, counts = np.unique(np.asarray(values, float), return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(values), counts / len(values), _RESAMPLES)
    return draws @ levels / len(values)


def interval(resampled: Floats) -> tuple[float, float]:
    """The central 95% interval of resampled values."""
    low, high = np.percentile(resampled, [2.5, 97.5]).round(6).tolist()
    return low, high


def interval_of_gap(first: Floats | Mask, second: Floats | Mask, seed: int) -> tuple[float, float]:
    """The 95% interval of the difference of two means over different chips."""
    return interval(resampled_means(first, [seed, 0]) - resampled_means(second, [seed, 1]))


def mcnemar(first: Mask, second: Mask) -> float:
    """The p-value of McNemar's exact, two-sided test, from which chips each method gets right."""
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values with Holm's correction for multiple comparisons."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(
        np.take(p_values, order) * np.arange(len(order), 0, -1)
    )
    return corrected.clip(max=1).tolist()
