"""OpenStreetMap, from the fewest and smallest of Geofabrik's extracts that cover an area."""

from pathlib import Path

import geopandas as gpd
import shapely
from shapely.geometry import shape

from sitekin.errors import InputError
from sitekin.layers.osm import stated_box
from sitekin.opendata.files import Order, order_file, read_file, read_json
from sitekin.opendata.services import GEOFABRIK

_MOST_ENCLAVES = 2
"""An extract that holds more of the others is made of them, as a continent or the Alps are."""
_SLIVER = 1e-4


def order(area: shapely.Geometry, refresh: bool) -> tuple[list[Order], shapely.Geometry]:
    """The extracts, and the part of the area in which they are complete."""
    index = read_file(GEOFABRIK, f"{GEOFABRIK.url}/index-v1.json", _read_index, refresh)
    chosen = choose_extracts(index, area)
    if chosen.empty:
        raise InputError(f"Geofabrik has no extract of this region. Give {GEOFABRIK.instead}.")
    urls = [url.replace(GEOFABRIK.usual_url, GEOFABRIK.url) for url in chosen["url"]]
    orders = [order_file(GEOFABRIK, url, stated_box, refresh) for url in urls]
    return orders, chosen.union_all() & area


def choose_extracts(index: gpd.GeoDataFrame, area: shapely.Geometry) -> gpd.GeoDataFrame:
    """A continent is never fetched for the strip of sea that lies between its countries."""
    index = index.iloc[shapely.area(index.geometry.values).argsort()].reset_index(drop=True)
    middles, near = index.representative_point(), index[index.intersects(area)]
    is_simple = [middles[:n].within(at).sum() <= _MOST_ENCLAVES for n, at in near.geometry.items()]
    chosen = near[is_simple] if any(is_simple) else near[:1]
    for n in chosen.index[::-1]:  # the largest is the first to be spared
        own = (chosen.geometry[n] & area) - chosen.drop(n).union_all()
        if len(chosen) > 1 and own.area < _SLIVER * area.area:
            chosen = chosen.drop(n)
    return chosen


def _read_index(path: Path) -> gpd.GeoDataFrame:
    extracts = [each for each in read_json(path)["features"] if "pbf" in each["properties"]["urls"]]
    outlines = shapely.make_valid([shape(each["geometry"]) for each in extracts])
    urls = [each["properties"]["urls"]["pbf"] for each in extracts]
    return gpd.GeoDataFrame({"url": urls}, geometry=outlines)
