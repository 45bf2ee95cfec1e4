"""Choosing distinct sites: the best cell, then the best far enough from it, and so on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sitekin.grid import s2
from sitekin.grid.globe import earth_centred_km
from sitekin.search.filters import Passing
from sitekin.search.index import Index
from sitekin.search.scoring import Query, even_sample
from sitekin.types import CellIds, Floats, Ints, Mask

SCANNED_UP_TO = 100_000
"""No more cells than this are scored one by one, which takes about as long as asking an index."""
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


@dataclass(frozen=True, eq=False)
class Room:
    """Spheres that sites must stay out of. Each holds at least its own cell."""

    centres: Floats
    radii_km: Floats

    @classmethod
    def around(cls, cells: CellIds, radius_km: float) -> "Room":
        """All but the ground around some cells."""
        return cls(np.empty((0, 3)), np.empty(0)).without(cells, radius_km)

    def without(self, cells: CellIds, radius_km: float) -> "Room":
        """Less the ground around some more cells."""
        return self.less(_positions(cells), radius_km)

    def less(self, positions: Floats, radius_km: float) -> "Room":
        """The same for points in space."""
        radii = np.r_[self.radii_km, [max(radius_km, 1e-3)] * len(positions)]
        return Room(np.vstack([self.centres, positions]), radii)

    def allows(self, positions: Floats) -> Mask:
        """Which points in space lie in none of the spheres."""
        return (cdist(positions, self.centres) >= self.radii_km).all(axis=1)


def distinct_sites(
    query: Query, room: Room, index: Index | None, spacing_km: float, passing: Passing | None = None
) -> Iterator[Pick]:
    """Yields sites best first, with ties in order of cell id, until none are left.

    The candidates widen in fixed steps, so the first sites never depend on how many are taken.

    Args:
        query: What to match.
        room: Where sites may be.
        index: Proposes candidates. With None, every cell that passes is scored.
        spacing_km: The least distance between any two sites.
        passing: The cells that may be sites, if not all.
    """
    cells, ceiling, taken = query.atlas.cells, np.inf, 0
    for rows, quota in _rounds(query, index, passing):
        scores = query.scores(rows)
        rows = np.arange(len(cells)) if rows is None else rows
        standing = _Standing(query, rows, scores)
        depth = len(rows) if np.isinf(quota) else int(len(rows) * _TRUSTED_SHARE)
        # A better cell that an earlier round missed stays missed, which keeps the order stable.
        for batch in _best_first(np.where(scores <= ceiling, scores, np.nan), depth):
            positions = _positions(cells[rows[batch]])
            while taken < quota and (free := room.allows(positions)).any():
                batch, positions = batch[free], positions[free]
                room, taken = room.less(positions[:1], spacing_km), taken + 1
                ceiling = float(scores[batch[0]])
                yield Pick(int(rows[batch[0]]), ceiling, *standing.of(ceiling))
            if taken >= quota:
                break


def picks_at(query: Query, rows: Ints) -> list[Pick]:
    """Cells that were chosen by hand. One that lacks a weighted feature has the score NaN."""
    if not len(rows):
        return []
    standing = _Standing(query, np.unique(rows), query.scores(np.unique(rows)))
    pairs = zip(rows.tolist(), query.scores(rows).tolist(), strict=True)
    return [
        Pick(row, score, *standing.of(np.nan_to_num(score, nan=-np.inf))) for row, score in pairs
    ]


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
        return float(100 * below / max(self.total, 1)), round(ties)


def _rounds(
    query: Query, index: Index | None, passing: Passing | None
) -> Iterator[tuple[Ints | None, float]]:
    """Candidate rows (None for all), and the number of sites that each round may reach."""
    count, sites = _FIRST_CANDIDATES, _FIRST_SITES
    total = len(passing.rows) if passing else len(query.atlas.cells)
    is_narrow = passing and total <= SCANNED_UP_TO
    while index and not is_narrow and count < total / 2:
        yield index.candidates(query, count, passing), sites
        count, sites = count * _WIDENING, sites * _WIDENING
    yield passing.rows if passing else None, np.inf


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
