"""The paper's five metrics and the analog error.

Each takes `weights` of shape (resamples, cells): how often each cell is drawn. A row of ones gives
the plain figure, and other rows give its bootstrap.
"""

import numpy as np
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from sitekin.types import Floats, Ints

K = 10


def squared_distances(queries: Floats, cells: Floats) -> Floats:
    """Between all pairs. For unit vectors, this orders pairs as their cosine does."""
    centre = cells.mean(axis=0, dtype="f8")
    queries, cells = queries - centre, cells - centre
    squares = np.square(queries).sum(1)[:, None] + np.square(cells).sum(1) - 2 * queries @ cells.T
    return squares.round(11)  # so that equal vectors tie


def nearest(distances: Floats, k: int = K) -> Ints:
    """The columns of each row's k least distances, the least first."""
    columns = np.argpartition(distances, k - 1, axis=1)[:, :k]
    order = np.take_along_axis(distances, columns, 1).argsort(axis=1, kind="stable")
    return np.take_along_axis(columns, order, 1)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """A mean for each resample; NaN for one that is empty."""
    totals = weights.sum(axis=1)
    return ((weights @ values).T / np.where(totals > 0, totals, np.nan)).T


def r2_and_mae(targets: Floats, guesses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The probe's figures. R² is NaN where the targets do not vary."""
    centred = targets - targets.mean()
    variance = weighted_mean(centred**2, weights) - weighted_mean(centred, weights) ** 2
    squared = weighted_mean((targets - guesses) ** 2, weights)
    r2 = 1 - squared / np.where(variance > 1e-12, variance, np.nan)
    return r2, weighted_mean(abs(targets - guesses), weights)


def ndcg(gaps: Floats, best_gaps: Floats) -> Floats:
    """Each query's nDCG with relevance 1 / (1 + gap), from its matches' gaps and the least ones."""
    discount = 1 / np.log2(np.arange(gaps.shape[1]) + 2)
    return (1 / (1 + gaps)) @ discount / ((1 / (1 + best_gaps)) @ discount)


def pair_ranks(matrix: Floats) -> Floats:
    """The centred rank of each pair in a symmetric matrix, with 0 on the diagonal."""
    ranks = rankdata(squareform(matrix, checks=False))
    return squareform(((ranks - ranks.mean()) / len(ranks)).astype("f4"))


def spearman(first: Floats, second: Floats, weights: Floats) -> Floats:
    """The correlation of two `pair_ranks` over all pairs of distinct cells.

    Resamples keep the whole sample's ranks, which turns a sort for each into one matrix product.
    """
    weights = weights.astype("f4")
    pairs = weights.sum(1, dtype="f8") ** 2 - np.square(weights).sum(1)

    def mean(matrix: Floats) -> Floats:
        return ((weights @ matrix) * weights).sum(1, dtype="f8") / np.maximum(pairs, 1)

    a, b = mean(first), mean(second)
    variances = (mean(first * first) - a * a) * (mean(second * second) - b * b)
    return (mean(first * second) - a * b) / np.sqrt(np.where(variances > 1e-12, variances, np.nan))


def chance_gaps(descriptors: Floats) -> Floats:
    """Each cell's mean absolute difference from all the others, for each descriptor."""
    count, order = len(descriptors), descriptors.argsort(axis=0)
    ranked = np.take_along_axis(descriptors, order, 0)
    below = ranked.cumsum(axis=0) - ranked
    sums = ranked * (2 * np.arange(count)[:, None] - count) + ranked.sum(axis=0) - 2 * below
    return np.take_along_axis(sums, order.argsort(axis=0), 0) / (count - 1)


def analog_error(gaps: Floats, chance: Floats, weights: Floats) -> Floats:
    """1 is chance and 0 is perfect.

    Args:
        gaps: Shape (queries, descriptors): the mean absolute difference from a query's matches.
        chance: The same from all other cells.
        weights: How often each query is drawn.
    """
    varies = chance.max(axis=0) > 1e-9
    found, expected = (weighted_mean(each[:, varies], weights) for each in (gaps, chance))
    return (found / expected).mean(axis=1) if varies.any() else np.full(len(weights), np.nan)
