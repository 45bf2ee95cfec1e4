"""How far cells lie from the very point, line or outline that the user gave."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from sitekin.atlas.reader import AtlasData
from sitekin.errors import SearchError
from sitekin.geo.globe import bearing_and_km
from sitekin.geo.grid import DEGREES, reproject, transformer
from sitekin.search.options import is_finite, quoted
from sitekin.types import Floats

FARTHEST_KM = 20_000
_REACH_DEG = 10
"""Parts of a shape that lie farther from the atlas would not survive its projection."""


@dataclass(frozen=True, eq=False)
class Footprint:
    """The ground that distances count from."""

    lat: float
    lon: float
    """The point, or one on the shapes."""
    crs: str
    shapes: tuple[shapely.Geometry, ...] = ()
    """In that CRS's metres, each of one dimension. A point has none."""

    @classmethod
    def of_point(cls, atlas: AtlasData, *, lat: float, lon: float) -> "Footprint":
        """A point."""
        return cls(lat, lon, atlas.manifest.grid.crs)

    @classmethod
    def of_shape(cls, atlas: AtlasData, shape: shapely.Geometry) -> "Footprint":
        """Any geometry in degrees."""
        crs, point = atlas.manifest.grid.crs, shape.representative_point()
        near = shape & atlas.outline.envelope.buffer(_REACH_DEG).envelope
        parts = shapely.get_parts(shapely.get_parts(near))
        groups = (parts[shapely.get_dimensions(parts) == n] for n in range(3))
        whole = (shapely.union_all(group) for group in groups)
        shapes = tuple(reproject(each, DEGREES, crs) for each in whole if each)
        return cls(point.y, point.x, crs, shapes)

    def km_to(self, *, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """The way over the ground to each of some points; 0 for those inside."""
        if not self.shapes:
            return bearing_and_km(lat=self.lat, lon=self.lon, to_lat=lat, to_lon=lon)[1]
        points = shapely.points(*transformer(DEGREES, self.crs).transform(lon, lat))
        distances = []
        for shape in self.shapes:
            # GEOS indexes a prepared shape on first use, so threads must not share one.
            shapely.prepare(own := shapely.from_wkb(shape.wkb))
            ends = shapely.get_coordinates(shapely.shortest_line(own, points))
            x, y = transformer(self.crs, DEGREES).transform(*ends[::2].T)
            distances.append(bearing_and_km(lat=y, lon=x, to_lat=lat, to_lon=lon)[1])
        return np.min(distances, axis=0)

    def surroundings(self, km: float) -> shapely.Geometry:
        """The ground within some distance, in degrees, for a map."""
        centre = shapely.Point(transformer(DEGREES, self.crs).transform(self.lon, self.lat))
        shapes = shapely.simplify(self.shapes or [centre], 5 * km)
        return reproject(
            shapely.union_all(shapely.buffer(shapes, 1000 * km, 16)), self.crs, DEGREES
        )


def check_distances(*distances_km: float | None) -> None:
    """None stands for the default."""
    for km in distances_km:
        if km is not None and not (is_finite(km) and 0 <= km <= FARTHEST_KM):
            raise SearchError(
                f"A distance must be 0 km or more, up to {FARTHEST_KM:,} km, not {quoted(km)}."
            )
