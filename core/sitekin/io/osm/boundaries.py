"""Where an extract is complete and which areas are its towns, from its administrative areas.

An extract's header gives a box, although most are cut to a polygon within it.
"""

import geopandas as gpd
import numpy as np
import shapely

from sitekin.types import Floats

_COUNTRY = 2
_TOWN_LEVELS = (8, 7, 6)
"""Municipalities are level 8 in most countries, and cities outside any district 7 or 6."""
_RIM_DEG = 0.005


def outline_of(
    areas: gpd.GeoDataFrame, contents: Floats, box: shapely.Geometry
) -> shapely.Geometry | None:
    """The countries, or else the lesser areas, that the extract is of, and not merely holds.

    Args:
        areas: Whole administrative areas, with their `level`.
        contents: Shape (n, 2): a sample of the places where something is mapped.
        box: The extract's box.
    """
    for chosen, least_share in [(areas[areas["level"] == _COUNTRY], 0.5), (areas, 0.9)]:
        outline = chosen.union_all()
        if shapely.contains_xy(outline, *contents.T).mean() > least_share:
            return outline & box.buffer(0.001, join_style="mitre")
    return None


def coverage_of(mapped: shapely.Geometry, box: shapely.Geometry) -> shapely.Geometry:
    """What is mapped with all that it encloses, or the box itself if only a thin rim is left."""
    parts = shapely.get_parts(mapped.buffer(0))
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts))) & box
    return filled if (box - filled.buffer(_RIM_DEG)).area > box.area / 1000 else box


def municipalities(areas: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The areas of the likeliest level, and those of the levels above that hold none of them."""
    towns = areas[:0]
    for level in _TOWN_LEVELS:
        larger = areas[areas["level"] == level]
        _, holding = larger.sindex.query(towns.representative_point(), predicate="within")
        towns = gpd.pd.concat([towns, larger.iloc[np.setdiff1d(np.arange(len(larger)), holding)]])
    return (towns if len(towns) else areas[areas["level"] == 9])[["name", "geometry"]]
