"""The straight edges along which a vector file's shapes were cut off, as by a clip to a box."""

import math
from itertools import product

import numpy as np
import shapely

from sitekin.geo.globe import area_km2
from sitekin.geo.grid import DEGREES, reproject
from sitekin.io.vector.files import GeometryKind, VectorFile
from sitekin.types import Floats

_LEAST_SHAPES, _WITHIN_M = 3, 0.5
_SIDES = ((0, -1), (1, -1), (0, 1), (1, 1))
"""West, south, east and north: the axis, and which way on it is outwards."""


def within_cuts(file: VectorFile, area: shapely.Geometry) -> shapely.Geometry:
    """An area in degrees, less the ground beyond such edges."""
    if file.footprint.contains(area):
        return area
    # The box may have been in the file's own coordinates or in degrees.
    boxes = {crs: reproject(area, DEGREES, crs).envelope for crs in (DEGREES, file.crs)}
    metres = {crs: 1000 * math.sqrt(area_km2(area) / box.area) for crs, box in boxes.items()}
    corners: dict[tuple[str, tuple[int, int]], Floats] = {
        key: np.empty((0, 3)) for key in product(boxes, _SIDES)
    }
    counted = 0
    for frame in file.batches(area):
        parts = frame.geometry.explode()
        parts = parts[shapely.get_dimensions(parts.to_numpy()) != GeometryKind.POINTS]
        for crs in boxes:
            points, part = shapely.get_coordinates(parts.to_crs(crs), return_index=True)
            found = np.column_stack([points * metres[crs], counted + part])
            for side in _SIDES:
                both = np.vstack([corners[crs, side], _outermost(found, side)])
                corners[crs, side] = _outermost(both, side)
        counted += len(parts)

    for crs, box in boxes.items():
        edges = list(box.bounds)
        for n, side in enumerate(_SIDES):
            if _is_cut(corners[crs, side], side):
                edges[n] = corners[crs, side][0, side[0]] / metres[crs]
        if tuple(edges) != box.bounds:
            area &= reproject(shapely.box(*edges), crs, DEGREES)
    return area


def _outermost(corners: Floats, side: tuple[int, int]) -> Floats:
    """Of rows of x, y and a shape's number, those at one side of their box."""
    outwards = corners[:, side[0]] * side[1]
    return corners[outwards >= outwards.max(initial=-np.inf) - _WITHIN_M]


def _is_cut(corners: Floats, side: tuple[int, int]) -> bool:
    """Several shapes at several places, which routes that share a terminus are not."""
    places = np.unique(corners[:, 1 - side[0]].round(-1))
    return min(len(places), len(np.unique(corners[:, 2]))) >= _LEAST_SHAPES
