"""Lines as straight segments, so that a stretch that is stored several times can count once."""

from dataclasses import dataclass

import numpy as np
import shapely

from sitekin.types import Floats, Geometries, Ints, Mask

_SAME_WITHIN_M = 0.05


@dataclass(frozen=True)
class Segments:
    """In metres, each with its line's weight."""

    starts: Floats
    ends: Floats
    weights: Floats

    @classmethod
    def of(cls, lines: Geometries, weights: Floats) -> "Segments":
        """Every segment of every line."""
        points, line = shapely.get_coordinates(lines, return_index=True)
        joined = line[1:] == line[:-1]
        return cls(points[:-1][joined], points[1:][joined], weights[line[1:][joined]])

    def once(self) -> "Segments":
        """Each stretch once, with its greatest weight, whichever way it runs and how often."""
        first, stretch, _ = self._stretches()
        weights = np.zeros(len(first))
        np.maximum.at(weights, stretch, self.weights)
        return Segments(self.starts[first], self.ends[first], weights)

    def one_way(self) -> "Segments":
        """Each stretch with the total of its busier direction: a route and its return are one."""
        first, stretch, is_backwards = self._stretches()
        totals = [np.bincount(stretch, self.weights * way) for way in (is_backwards, ~is_backwards)]
        return Segments(self.starts[first], self.ends[first], np.maximum(*totals))

    def steps(self, longest_m: float) -> tuple[Floats, Floats, Floats]:
        """Cuts them into equal steps: their middles, lengths and weights."""
        spans = self.ends - self.starts
        lengths = np.hypot(*spans.T)
        counts = np.ceil(lengths / longest_m).astype(int)
        of = np.repeat(np.arange(len(counts)), counts)
        along = (np.arange(len(of)) - (counts.cumsum() - counts)[of] + 0.5) / counts[of]
        middles = self.starts[of] + spans[of] * along[:, None]
        return middles, lengths[of] / counts[of], self.weights[of]

    def _stretches(self) -> tuple[Ints, Ints, Mask]:
        """The first segment of each stretch, each segment's stretch, and which run backwards."""
        a, b = (np.rint(at / _SAME_WITHIN_M).astype("i8") for at in (self.starts, self.ends))
        is_backwards = (a[:, 0] > b[:, 0]) | ((a[:, 0] == b[:, 0]) & (a[:, 1] > b[:, 1]))
        keys = np.where(is_backwards[:, None], np.hstack([b, a]), np.hstack([a, b]))
        order = np.lexsort(keys.T)
        is_new = np.ones(len(order), bool)
        is_new[1:] = np.diff(keys[order], axis=0).any(axis=1)
        stretch = np.empty(len(order), int)
        stretch[order] = is_new.cumsum() - 1
        return order[is_new], stretch, is_backwards
