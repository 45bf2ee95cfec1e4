"""The sea, from OpenStreetMap's coastlines, which run with the land on their left."""

import numpy as np
import shapely

from sitekin.types import Geometries, Ints

_ASIDE_DEG = 1e-6
_AGREEMENT = 0.9


def sea_within(area: shapely.Geometry, coastlines: Geometries) -> Geometries:
    """The parts of an area that lie on the sea side of the coastlines.

    A coastline that stops short of the area's edge parts nothing, and makes no sea.
    """
    if not len(coastlines):
        return np.array([], dtype=object)
    edges = shapely.union_all([area.boundary, *shapely.intersection(coastlines, area.envelope)])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(edges)))
    faces = faces[shapely.intersects(area, shapely.point_on_surface(faces))]

    within = shapely.get_parts(shapely.intersection(coastlines, area))
    points, line = shapely.get_coordinates(within, return_index=True)
    joined = (line[1:] == line[:-1]) & (points[1:] != points[:-1]).any(axis=1)
    start, end = points[:-1][joined], points[1:][joined]
    along = (end - start) / np.hypot(*(end - start).T)[:, None]
    to_right = along[:, ::-1] * [_ASIDE_DEG, -_ASIDE_DEG]

    def votes(side: int) -> Ints:
        probes = shapely.STRtree(shapely.points((start + end) / 2 + side * to_right))
        return np.bincount(probes.query(faces, predicate="contains")[0], minlength=len(faces))

    sea, land = votes(+1), votes(-1)
    return faces[sea > _AGREEMENT * (sea + land)]
