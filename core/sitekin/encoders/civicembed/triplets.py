"""The paper's two ways to pick a positive and a negative for each anchor."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from sitekin.io.raster.geotiff import Windows
from sitekin.types import Floats, Ints

Sampler = Callable[[Ints], tuple[Ints, Ints]]
"""From anchors to positives and negatives, all positions in one `Windows`."""

_POSITIVE_KM, _NEGATIVE_KM, _MOST_COSINE = (1, 5), 10, 0.2
_DRAWS, _ROUNDS = 64, 6
_LEAST_SHARE = 0.01


def by_distance(windows: Windows, rng: np.random.Generator) -> Sampler:
    """Positives lie 1 to 5 km away. Negatives lie over 10 km away, and look different.

    Sampling is bounded: a region too small for these rules gives the nearest thing to them.
    """
    km = windows.centres * windows.grid.pixel_m / 1000
    tree = KDTree(km)

    def positive(anchor: int) -> int:
        near = np.array(tree.query_ball_point(km[anchor], _POSITIVE_KM[1]))
        ring = near[np.hypot(*(km[near] - km[anchor]).T) >= _POSITIVE_KM[0]]
        return rng.choice(ring if len(ring) else near)

    def far_from(anchors: Ints) -> Ints:
        draws = rng.integers(len(km), size=(len(anchors), _DRAWS))
        away = np.linalg.norm(km[draws] - km[anchors, None], axis=2)
        # The first draw that is far enough, or else the farthest.
        return draws[np.arange(len(anchors)), np.minimum(away, _NEGATIVE_KM).argmax(axis=1)]

    def sample(anchors: Ints) -> tuple[Ints, Ints]:
        shapes, negatives = _shapes(windows, anchors), far_from(anchors)
        again = np.arange(len(anchors))
        for _ in range(_ROUNDS):
            cosines = (shapes[again] * _shapes(windows, negatives[again])).sum(axis=1)
            if not len(again := again[cosines > _MOST_COSINE]):
                break
            negatives[again] = far_from(anchors[again])
        return np.array([positive(anchor) for anchor in anchors]), negatives

    return sample


def by_bins(means: Floats, edges: Sequence[float], rng: np.random.Generator) -> Sampler:
    """Positives share the anchor's bin, and negatives do not, unless there is only one."""
    bins = np.digitize(means, edges)
    same = {n: np.flatnonzero(bins == n) for n in np.unique(bins)}
    other = {n: np.flatnonzero(bins != n) if len(same) > 1 else same[n] for n in same}

    def sample(anchors: Ints) -> tuple[Ints, Ints]:
        positives, negatives = (
            np.array([rng.choice(group[n]) for n in bins[anchors]]) for group in (same, other)
        )
        return positives, negatives

    return sample


def usable_bins(means: Floats, edges: Sequence[float]) -> tuple[float, ...]:
    """The edges, or terciles if there are none or they put nearly all windows in one bin."""
    if np.bincount(np.digitize(means, edges)).max() <= (1 - _LEAST_SHARE) * len(means):
        return tuple(edges)
    # Empty windows may be most of a region. They share the first bin.
    rest = means[means > means.min()] if np.ptp(means) else means
    return tuple(np.unique(np.quantile(rest, [1 / 3, 2 / 3])).tolist())


def _shapes(windows: Windows, indexes: Ints) -> Floats:
    """Centred unit vectors. Uncentred, any two elevation patches have a cosine near 1."""
    pixels = windows.read(indexes).reshape(len(indexes), -1)
    pixels = np.nan_to_num(pixels - np.nanmean(pixels, axis=1, keepdims=True))
    return pixels / np.linalg.norm(pixels, axis=1, keepdims=True).clip(1e-9)
