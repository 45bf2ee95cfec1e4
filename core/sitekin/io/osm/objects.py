"""Which of OpenStreetMap's objects are roads, water, forest, places and boundaries."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import osmium
import shapely
from osmium.osm import Area, Node, Relation, TagList, Way

from sitekin.io.vector.classes import ROADS, TREES, WATER, WATERCOURSES
from sitekin.io.vector.names import PLACE_KINDS

Row = tuple[int, str, str | None, str | None, str | bytes]
"""An id that is unique within its theme, the class, name and population, and the shape as WKB."""

_KEYS = (*ROADS.keys, *WATER.keys, *TREES.keys, "place", "boundary")
_LEVELS = tuple("23456789")


@dataclass
class CutArea:
    """A lake or a forest of whose outline the extract has only a part."""

    classes: dict[str, str]
    """By theme."""
    outer: list[shapely.Geometry] = field(default_factory=list)
    inner: list[shapely.Geometry] = field(default_factory=list)


def read_rows(path: Path, node_cache: Path, cut: dict[int, CutArea]) -> Iterator[tuple[str, Row]]:
    """Each object that matters, with its theme. `cut` gets the areas that are not whole, by id."""
    wkb = osmium.geom.WKBFactory()
    objects = (
        osmium.FileProcessor(path)
        # On disk, since a country has tens of millions of nodes. Osmium splits its name at commas.
        .with_locations("flex_mem" if "," in str(node_cache) else f"sparse_file_array,{node_cache}")
        .with_areas(osmium.filter.KeyFilter(*_KEYS))
        .with_filter(osmium.filter.KeyFilter(*_KEYS))
    )
    multipolygons: dict[int, tuple[CutArea, dict[int, str]]] = {}
    assembled = set()
    for item in objects:
        tags = item.tags
        if isinstance(item, Node):
            if tags.get("place") in PLACE_KINDS and "name" in tags:
                point = wkb.create_point(item)
                yield (
                    "places",
                    (item.id, tags["place"], tags["name"], tags.get("population"), point),
                )
        elif isinstance(item, Way):
            for theme, name in _line_classes(tags).items():
                try:
                    lines = [wkb.create_linestring(item)]
                except (osmium.InvalidLocationError, RuntimeError):
                    lines = [run.wkb_hex for run in _runs_with_locations(item)]
                yield from ((theme, (item.id, name, None, None, line)) for line in lines)
            if item.is_closed() and (classes := _area_classes(tags)) and _lacks_nodes(item):
                cut[_area_id(item)] = CutArea(classes, _runs_with_locations(item))
        elif isinstance(item, Relation):
            if tags.get("type") == "multipolygon" and (classes := _area_classes(tags)):
                roles = {member.ref: member.role for member in item.members if member.type == "w"}
                multipolygons[_area_id(item)] = CutArea(classes), roles
        elif isinstance(item, Area) and item.num_rings()[0]:
            if not item.from_way():
                assembled.add(-item.id)
            for theme, name in (_area_classes(tags) | _boundary_class(tags)).items():
                yield theme, (-item.id, name, tags.get("name"), None, wkb.create_multipolygon(item))

    if unassembled := {n: each for n, each in multipolygons.items() if n not in assembled}:
        ways = _ways(path, objects, {way for _, roles in unassembled.values() for way in roles})
        for number, (area, roles) in unassembled.items():
            for way, role in roles.items():
                (area.inner if role == "inner" else area.outer).extend(ways.get(way, []))
            cut[number] = area


def _area_id(item: Way | Relation) -> int:
    """That of its row: osmium's for areas, negated to tell it from a way's."""
    return -(2 * item.id + isinstance(item, Relation))


def _ways(
    path: Path, first_pass: osmium.FileProcessor, ids: set[int]
) -> dict[int, list[shapely.Geometry]]:
    """Some ways, which need have no tags, placed by the nodes that an earlier pass has read."""
    assert first_pass.node_location_storage is not None
    locations = osmium.NodeLocationsForWays(first_pass.node_location_storage)
    locations.ignore_errors()
    ways = osmium.FileProcessor(path, osmium.osm.WAY).with_filter(osmium.filter.IdFilter(ids))
    return {
        way.id: _runs_with_locations(way)
        for way in ways.with_filter(locations)
        if isinstance(way, Way)
    }


def _lacks_nodes(way: Way) -> bool:
    return not all(node.location.valid() for node in way.nodes)


def _runs_with_locations(way: Way) -> list[shapely.Geometry]:
    """The pieces of a way that an extract cut at its edge without keeping all of its nodes."""
    runs: list[list[tuple[float, float]]] = [[]]
    for node in way.nodes:
        if node.location.valid():
            runs[-1].append((node.lon, node.lat))
        else:
            runs.append([])
    return [shapely.LineString(run) for run in runs if len(set(run)) > 1]


def _line_classes(tags: TagList) -> dict[str, str]:
    classes = {}
    if ROADS.weight_of(road := ROADS.class_of(tags.get)) and not ROADS.why_not(tags.get):
        classes["roads"] = road
    if (water := WATER.class_of(tags.get)) in WATERCOURSES and not WATER.why_not(tags.get):
        classes["water"] = water
    return classes


def _area_classes(tags: TagList) -> dict[str, str]:
    classes = {}
    if TREES.weight_of(TREES.class_of(tags.get)):
        classes["vegetation"] = "forest"
    # A river's area may bear its line's tag too, which says nothing of an area.
    waters = (WATER.class_of(tags.get, [key]) for key in WATER.keys)
    is_water = any(WATER.weight_of(name) and name not in WATERCOURSES for name in waters)
    if is_water and not WATER.why_not(tags.get):
        classes["water"] = "water"
    return classes


def _boundary_class(tags: TagList) -> dict[str, str]:
    level = tags.get("admin_level")
    if tags.get("boundary") == "administrative" and level in _LEVELS and "name" in tags:
        return {"boundaries": str(level)}
    return {}
