"""The cells that a matching may take its controls from."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from sitekin.analysis.spec import Matching
from sitekin.atlas.reader import AtlasData
from sitekin.geo import s2
from sitekin.geo.globe import earth_centred_km
from sitekin.geo.grid import DEGREES, transformer
from sitekin.io.vector.wkt import from_wkt
from sitekin.search.distances import Footprint
from sitekin.search.engine import SearchEngine
from sitekin.search.filters import FilterMask, buffered, cells_in
from sitekin.search.prepared import PreparedSearch
from sitekin.types import Floats, Ints, Mask

_GRID_ERROR = 0.02
"""More than the grid and a buffer's straight edges get a distance wrong by."""


def allowed_land(
    engine: SearchEngine, asked: Matching, prepared: Sequence[PreparedSearch], least_km: float
) -> FilterMask:
    """What passes the filters, gets a score from some site, and is clear of every treated site.

    That holds for one just outside the atlas too.
    """
    atlas, mask = engine.atlas, np.zeros(len(engine.atlas.cells), bool)
    for names, is_water in {(tuple(each.scorer.shares), each.target.is_water) for each in prepared}:
        mask |= engine.comparable(names, with_water=is_water)
    if passing := engine.passing(asked.filters, atlas):
        mask &= passing.mask
    on_earth = [site for site in asked.sites if abs(site.lat) <= 90 and abs(site.lon) <= 180]
    lats, lons = np.array([(site.lat, site.lon) for site in on_earth]).T
    mask[_near_points(atlas, np.flatnonzero(mask), lats, lons, least_km)] = False
    if shapes := [from_wkt(site.shape) for site in asked.sites if site.shape]:
        mask &= ~_near_shapes(atlas, shapes, least_km)
    own = atlas.rows_of(s2.cell_ids(lat=lats, lon=lons))
    mask[own[own >= 0]] = False
    return FilterMask(mask)


def _near_points(atlas: AtlasData, rows: Ints, lats: Floats, lons: Floats, km: float) -> Ints:
    points = np.column_stack(transformer(DEGREES, atlas.manifest.grid.crs).transform(lons, lats))
    flat = KDTree(points[np.isfinite(points).all(axis=1)])
    cells = np.column_stack([axis[rows] for axis in atlas.metres])
    reach_m = 1000 * km * (1 + _GRID_ERROR)
    rows = rows[np.isfinite(flat.query(cells, distance_upper_bound=reach_m)[0])]
    lat, lon = s2.cell_centres(atlas.cells[rows])
    in_space = KDTree(earth_centred_km(lat=lats, lon=lons))
    return rows[in_space.query(earth_centred_km(lat=lat, lon=lon))[0] < km]


def _near_shapes(atlas: AtlasData, shapes: Sequence[shapely.Geometry], km: float) -> Mask:
    """Buffers settle all but a thin rim, whose cells are then measured."""
    surely, perhaps = (
        cells_in(atlas, buffered(atlas, shapes, km * (1 + error)))
        for error in (-_GRID_ERROR, _GRID_ERROR)
    )
    if len(rim := np.flatnonzero(perhaps & ~surely)):
        lat, lon = s2.cell_centres(atlas.cells[rim])
        footprint = Footprint.of_shape(atlas, shapely.union_all(shapes))
        surely[rim] = footprint.km_to(lat=lat, lon=lon) < km
    return surely
