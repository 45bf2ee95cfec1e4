"""A search that is checked against an atlas and ready to be ranked, and its answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from sitekin.atlas.reader import AtlasData
from sitekin.atlas.water import open_water
from sitekin.geo import s2
from sitekin.search.filters import FilterMask
from sitekin.search.results import Findings, Site
from sitekin.search.scales import Scale
from sitekin.search.scorer import Scorer
from sitekin.search.spec import Search
from sitekin.search.targets import ResolvedTarget
from sitekin.types import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class CellLookup:
    """Many points by the cells that they lie in, which is the same for every search."""

    rows: Ints
    """Of the distinct cells, with -1 for those that the atlas does not have."""
    cell_of: Ints
    """Each point's place in `rows`."""

    @classmethod
    def of(cls, atlas: AtlasData, lat: Floats, lon: Floats) -> "CellLookup":
        """For arrays of any shape."""
        ids, cell_of = np.unique(s2.cell_ids(lat=lat, lon=lon), return_inverse=True)
        return cls(atlas.rows_of(ids).astype("i4"), cell_of.astype("i4"))


@dataclass(frozen=True, eq=False)
class PreparedSearch:
    """All that decides a cell's score, and whether it may be a result."""

    search: Search
    target: ResolvedTarget
    scale: Scale
    scorer: Scorer
    passing: FilterMask | None
    """None without filters."""
    notes: Sequence[str]

    @property
    def atlas(self) -> AtlasData:
        """The one that is searched."""
        return self.scale.base

    def at(self, points: CellLookup) -> tuple[Floats, Mask]:
        """The scores at points, with NaN for none, and whether the filters rule them out."""
        is_known = points.rows >= 0
        if not self.target.is_water:
            is_known &= ~open_water(self.atlas)[points.rows]
        rows = self.scale.rows_for(points.rows[is_known])
        scores, fails = np.full(len(is_known), np.nan), np.zeros(len(is_known), bool)
        scores[is_known] = self.scorer.scores(rows)
        if self.passing:
            fails[is_known] = ~self.passing.mask[rows]
        return scores[points.cell_of], fails[points.cell_of]


@dataclass(frozen=True, eq=False)
class RankedSites:
    """A search with its findings."""

    prepared: PreparedSearch
    found: Findings
    rank: Callable[[PreparedSearch], "RankedSites"]
    """What gave these findings."""

    def again(self, **changes: Any) -> "RankedSites":  # noqa: ANN401
        """The answer with some fields of `posed` changed."""
        return self.rank(replace(self.prepared, **changes))

    @property
    def credits(self) -> list[str]:
        """Of the atlas, and of the one that the site lies in."""
        return list(
            dict.fromkeys(self.atlas.manifest.credits + self.prepared.target.atlas.manifest.credits)
        )

    @property
    def atlas(self) -> AtlasData:
        """The one that was searched."""
        return self.prepared.atlas

    @property
    def site_ground(self) -> str:
        """What is compared at the site itself, in words."""
        target = self.prepared.target
        if target.outline:
            return f"the area and {target.atlas.manifest.grid.window_km / 2:g} km around it"
        return f"the {self.found.side_km:g} km square"

    def atlas_of(self, site: Site) -> AtlasData:
        """The one that a site lies in."""
        return self.prepared.target.atlas if site is self.found.query else self.atlas

    def ground(self, site: Site) -> shapely.Geometry:
        """The outline in degrees of what is compared at a site, or of the area that was given."""
        target, scale = self.prepared.target, self.prepared.scale
        if site is self.found.query and target.outline:
            return target.outline
        grid = self.atlas_of(site).manifest.grid
        return grid.in_degrees(grid.square(lat=site.lat, lon=site.lon, side_km=scale.side_km))


def default_distances_km(atlas: AtlasData, square_km: float = 0) -> tuple[float, float]:
    """From the query and between sites: such that what is compared hardly overlaps, given room.

    `square_km` is that of an area's `Scale`. No result's ground then reaches into the area.
    """
    window_km = atlas.manifest.grid.window_km
    across_km = math.sqrt(len(atlas.cells)) * s2.CELL_M / 1000
    spacing = round(min(window_km, across_km / 4), 2)
    least = round(1.25 * spacing, 2)
    if not square_km:
        return least, spacing
    to_corner = (square_km + window_km) / math.sqrt(2)
    return max(least, math.ceil(10 * to_corner) / 10), max(spacing, square_km)
