"""The cells by which each town is judged."""

from dataclasses import dataclass

import numpy as np

from sitekin.analysis.towns.outlines import Towns
from sitekin.atlas.reader import AtlasData
from sitekin.geo import s2
from sitekin.geo.grid import DEGREES, transformer
from sitekin.search.scorer import even_sample
from sitekin.types import Floats, Ints

LEAST_CELLS = 10
SAMPLE_CELLS = 512
"""Neighbouring cells share most of their window, so this many stand for a town of any size."""
_BLOCK_LEVEL, _MOST_BLOCKS = s2.LEVEL - 3, 32


@dataclass(frozen=True, eq=False)
class TownLand:
    """Each town's settled land, or all of its land."""

    settled: bool
    km2: Floats
    samples: list[Ints]
    """An even sample of each town's rows."""

    @classmethod
    def of(cls, towns: Towns, *, settled: bool) -> "TownLand":
        """Samples every town."""
        rows = [rows_of(towns, town, settled=settled) for town in range(len(towns))]
        cells = towns.atlas.cells
        km2, samples = np.zeros(len(towns)), list(rows)
        for town, own in enumerate(rows):
            if len(own):
                km2[town] = len(own) * s2.cell_km2(cells[own[len(own) // 2]])
                samples[town] = own[even_sample(len(own), SAMPLE_CELLS)]
        return cls(settled, km2, samples)

    @property
    def name(self) -> str:
        """What to call it."""
        return "settled land" if self.settled else "land"

    def large_enough(self) -> Ints:
        """The towns that can be judged."""
        return np.flatnonzero([len(rows) >= LEAST_CELLS for rows in self.samples])


def rows_of(towns: Towns, town: int, *, settled: bool) -> Ints:
    """All of a town's rows, or its settled ones."""
    rows, is_settled = towns.members[town], towns.atlas.settled
    return rows[is_settled[rows] == 1] if settled and is_settled is not None else rows


def on_lattice(atlas: AtlasData, rows: Ints, step_m: float) -> Ints:
    """Of these rows, the one under each point of a square lattice on the atlas's grid."""
    crs = atlas.manifest.grid.crs
    lat, lon = s2.cell_centres(atlas.cells[rows])
    centres = np.column_stack(transformer(DEGREES, crs).transform(lon, lat))
    # A cell reaches less than a step from its centre, so only the four points around that count.
    corners = np.floor(centres / step_m)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    points = np.unique(corners.reshape(-1, 2), axis=0) * step_m
    lon, lat = transformer(crs, DEGREES).transform(*points.T)
    under = atlas.rows_of(s2.cell_ids(lat=lat, lon=lon))
    return np.sort(under[np.isin(under, rows)])


def blocks_of(atlas: AtlasData, rows: Ints) -> Ints:
    """A number from 0 up for each row's block: about 1 km square, or larger in a large town."""
    distinct, block = np.unique(s2.parents(atlas.cells[rows], _BLOCK_LEVEL), return_inverse=True)
    # Ids follow a Hilbert curve, so a run of blocks is a compact patch.
    return block * min(len(distinct), _MOST_BLOCKS) // len(distinct)
