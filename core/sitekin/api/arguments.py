"""From the arguments that Python users pass to the plain values that a question holds."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import shapely

from sitekin.atlas.reader import AtlasData
from sitekin.errors import InputError, SearchError
from sitekin.geo.grid import DEGREES
from sitekin.io.crs import parse_crs
from sitekin.io.vector.files import GeometryKind
from sitekin.io.vector.wkt import as_wkt, from_wkt, read_shapes
from sitekin.search.filters import read_conditions
from sitekin.search.options import quoted
from sitekin.search.spec import Filters, Zone

Shapes: TypeAlias = str | Path | shapely.Geometry | gpd.GeoDataFrame | gpd.GeoSeries
"""A file, a shape in degrees, or a frame."""
AreaLike: TypeAlias = Shapes | Sequence[Shapes]
"""Some of those, or towns' names."""
Conditions = Mapping[str, str | Sequence[float | None]]


def shapes_as_wkt(given: Shapes, kinds: list[GeometryKind], crs: str | None) -> str:
    """All of them as one."""
    if isinstance(given, str | Path):
        return read_shapes(Path(given).expanduser(), kinds, crs and parse_crs(crs))
    if isinstance(given, gpd.GeoDataFrame | gpd.GeoSeries):
        if not (given.crs or crs):
            raise InputError("The frame has no CRS. Set it, or give crs.")
        placed = given if given.crs else given.set_crs(parse_crs(str(crs)))
        return as_wkt(placed.to_crs(DEGREES).make_valid().union_all())
    if not isinstance(given, shapely.Geometry):
        raise SearchError(
            f"Give a file, a shapely geometry or a GeoDataFrame, not {quoted(given)}."
        )
    return as_wkt(given)


def make_filters(
    atlas: AtlasData,
    conditions: Conditions | None,
    settled: bool,
    zones: Sequence[tuple[AreaLike | None, float]],
    crs: str | None,
) -> Filters:
    """`zones` are the ground and the buffer to stay inside of, and then outside of."""
    if not isinstance(conditions or {}, Mapping):
        raise SearchError('Give the filters by name, such as {"slope": (10, 25)}.')
    inside, outside = (_zone(ground, buffer_km, crs) for ground, buffer_km in zones)
    return Filters(*read_conditions(atlas, conditions or {}), bool(settled), inside, outside)


def _zone(ground: AreaLike | None, buffer_km: float, crs: str | None) -> Zone:
    parts = [] if ground is None else ground if isinstance(ground, list | tuple) else [ground]
    if buffer_km and not parts:
        raise SearchError("A buffer needs towns or shapes to lie around.")
    towns = [str(part) for part in parts if _is_name(part)]
    shapes = [
        from_wkt(shapes_as_wkt(part, list(GeometryKind), crs))
        for part in parts
        if not _is_name(part)
    ]
    return Zone(tuple(towns), as_wkt(shapely.union_all(shapes)) if shapes else None, buffer_km)


def _is_name(part: Shapes) -> bool:
    """Towns have points and slashes in their names too, but do not end as files do."""
    return isinstance(part, str) and not re.search(r"\.[a-z]\w{1,9}/?$", part, re.IGNORECASE)
