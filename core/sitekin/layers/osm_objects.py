"""Which of OpenStreetMap's objects are roads, water, forest, places and boundaries."""

from collections.abc import Iterator
from pathlib import Path

import osmium
import shapely
from osmium.osm import Area, Node, TagList, Way

from sitekin.layers import classes
from sitekin.layers.names import PLACE_KINDS

Row = tuple[int, str, str | None, str | None, str | bytes]
"""An id that is unique within its theme, the class, name and population, and the shape as WKB."""

_KEYS = ("highway", "waterway", "natural", "landuse", "landcover", "place", "boundary")
_WATERWAYS = ("river", "stream", "canal", "tidal_channel")
_LEVELS = tuple("23456789")


def read_rows(path: Path, node_cache: Path) -> Iterator[tuple[str, Row]]:
    """Each object that matters, with its theme."""
    wkb = osmium.geom.WKBFactory()
    objects = (
        osmium.FileProcessor(path)
        # On disk, since a country has tens of millions of nodes. Osmium splits its name at commas.
        .with_locations("flex_mem" if "," in str(node_cache) else f"sparse_file_array,{node_cache}")
        .with_areas(osmium.filter.KeyFilter(*_KEYS))
        .with_filter(osmium.filter.KeyFilter(*_KEYS))
    )
    for item in objects:
        tags = item.tags
        if isinstance(item, Node):
            if tags.get("place") in PLACE_KINDS and "name" in tags:
                point = wkb.create_point(item)
                yield (
                    "places",
                    (item.id, tags["place"], tags["name"], tags.get("population"), point),
                )
        elif isinstance(item, Way) and (found := _line_theme(tags)):
            try:
                lines = [wkb.create_linestring(item)]
            except (osmium.InvalidLocationError, RuntimeError):
                lines = list(_runs_with_locations(item))
            for line in lines:
                yield found[0], (item.id, found[1], None, None, line)
        elif isinstance(item, Area) and (found := _area_theme(tags)) and item.num_rings()[0]:
            outline = wkb.create_multipolygon(item)
            yield found[0], (-item.id, found[1], tags.get("name"), None, outline)


def _runs_with_locations(way: Way) -> Iterator[str]:
    """The pieces of a way that an extract cut at its edge without keeping all of its nodes."""
    runs: list[list[tuple[float, float]]] = [[]]
    for node in way.nodes:
        if node.location.valid():
            runs[-1].append((node.lon, node.lat))
        else:
            runs.append([])
    return (shapely.LineString(run).wkb_hex for run in runs if len(run) > 1)


def _line_theme(tags: TagList) -> tuple[str, str] | None:
    if tags.get("natural") == "coastline":
        return "water", "coastline"
    if tags.get("tunnel") in ("yes", "flooded"):  # neither a road nor a river of the land above
        return None
    road = tags.get("highway", "").removesuffix("_link")  # type: ignore[union-attr]
    if classes.ROADS.weights.get(road) and tags.get("area") != "yes":
        return "roads", road
    if tags.get("waterway") in _WATERWAYS:
        return "water", tags["waterway"]
    return None


def _area_theme(tags: TagList) -> tuple[str, str] | None:
    natural, landuse = tags.get("natural"), tags.get("landuse")
    if natural == "wood" or landuse == "forest" or tags.get("landcover") == "trees":
        return "vegetation", "forest"
    if natural == "water" or landuse == "reservoir" or tags.get("waterway") == "riverbank":
        return "water", "water"
    level = tags.get("admin_level")
    if tags.get("boundary") == "administrative" and level in _LEVELS:
        return ("boundaries", str(level)) if "name" in tags else None
    return None
