"""Choosing distinct sites: the best cell, then the best far enough from it, and so on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sitekin.grid import s2
from sitekin.grid.globe import earth_centred_km
from sitekin.search.index import Index
from sitekin.search.scoring import Query, even_sample
from sitekin.types import CellIds, Floats, Ints

_FIRST_CANDIDATES, _FIRST_SITES = 16_000, 12
_WIDENING = 4
_TRUSTED_SHARE = 0.4
"""Below this share of the candidates, cells that the index left out would rank among them."""
_BATCH = 1024


@dataclass(frozen=True)
class Pick:
    """A chosen cell."""

    row: int
    score: float
    percentile: float
    """The percentage of comparable cells that score lower."""
    ties: int
    """How many of the cells scored have this very score."""


def distinct_sites(
    query: Query, origin: int, index: Index | None, *, min_distance_km: float, spacing_km: float
) -> Iterator[Pick]:
    """Yields sites best first, with ties in order of cell id, until none are left.

    The candidates widen in fixed steps, so the first sites never depend on how many are taken.

    Args:
        query: What to match.
        origin: The row of the query's own cell, which is never a result.
        index: Proposes candidates. With None, every cell is scored.
        min_distance_km: The least distance from the query's cell.
        spacing_km: The least distance between any two sites.
    """
    cells = query.atlas.cells
    room = _Room(_positions(cells[[origin]]), np.array([min_distance_km]))
    ceiling = np.inf
    for rows, quota in _rounds(query, index):
        is_whole = rows is None
        scores = query.scores(rows)
        rows = np.arange(len(cells)) if rows is None else rows
        standing = _Standing(query, rows, scores)
        depth = len(rows) if is_whole else int(len(rows) * _TRUSTED_SHARE)
        # A better cell that an earlier round missed stays missed, which keeps the order stable.
        for batch in _best_first(np.where(scores <= ceiling, scores, np.nan), depth):
            positions = _positions(cells[rows[batch]])
            while room.taken < quota and (free := room.allows(positions)).any():
                batch, positions = batch[free], positions[free]
                room.take(positions[0], spacing_km)
                ceiling = float(scores[batch[0]])
                yield Pick(int(rows[batch[0]]), ceiling, *standing.of(ceiling))
            if room.taken >= quota:
                break


@dataclass
class _Room:
    """Spheres that further sites must stay out of. Each holds at least its own cell."""

    centres: Floats
    radii: Floats

    @property
    def taken(self) -> int:
        return len(self.radii) - 1

    def allows(self, positions: Floats) -> np.ndarray:
        return (cdist(positions, self.centres) >= np.maximum(self.radii, 1e-3)).all(axis=1)

    def take(self, position: Floats, radius: float) -> None:
        self.centres, self.radii = np.vstack([self.centres, position]), np.r_[self.radii, radius]


class _Standing:
    """Where a score stands in the region: counted among candidates, and sampled among the rest."""

    def __init__(self, query: Query, rows: Ints, scores: Floats) -> None:
        cells = len(query.atlas.cells)
        others = np.setdiff1d(even_sample(cells), rows, assume_unique=True)
        self.counted = np.sort(scores[~np.isnan(scores)])
        self.sampled = query.scores(others)
        self.stands_for = (cells - len(rows)) / max(len(others), 1)
        self.total = len(self.counted) + self.stands_for * (~np.isnan(self.sampled)).sum()

    def of(self, score: float) -> tuple[float, int]:
        lower, not_higher = (self.counted.searchsorted(score, side) for side in ("left", "right"))
        below = lower + self.stands_for * (self.sampled < score).sum()
        ties = not_higher - lower + self.stands_for * (self.sampled == score).sum()
        return float(100 * below / self.total), round(ties)


def _rounds(query: Query, index: Index | None) -> Iterator[tuple[Ints | None, float]]:
    """Candidate rows (None for all), and the number of sites that each round may reach."""
    count, sites = _FIRST_CANDIDATES, _FIRST_SITES
    while index and count < len(query.atlas.cells) / 2:
        yield index.candidates(query, count), sites
        count, sites = count * _WIDENING, sites * _WIDENING
    yield None, np.inf


def _best_first(scores: Floats, depth: int) -> Iterator[Ints]:
    """About `depth` positions by falling score, in batches, sorting only as far as is asked."""
    left, size = np.flatnonzero(~np.isnan(scores)), 4 * _BATCH
    while len(left) and depth > 0:
        size, values = min(size, depth, len(left)), scores[left]
        is_top = values >= np.partition(values, -size)[-size]
        top = left[is_top][np.argsort(-values[is_top], kind="stable")]
        yield from np.array_split(top, -(-len(top) // _BATCH))
        left, depth, size = left[~is_top], depth - len(top), size * _WIDENING


def _positions(ids: CellIds) -> Floats:
    lat, lon = s2.cell_centres(ids)
    return earth_centred_km(lat=lat, lon=lon)
