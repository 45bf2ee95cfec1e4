"""Streaming an OpenStreetMap extract into plain vector files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pyogrio
import shapely
from osmium.osm import Area, Node, TagList, Way

from sitekin.errors import InputError
from sitekin.grid.pixels import DEGREES
from sitekin.layers import classes
from sitekin.layers.boundaries import mapped_part, municipalities, outline_of
from sitekin.layers.coast import sea_within
from sitekin.layers.names import PLACE_KINDS
from sitekin.layers.shapes import append_shapes
from sitekin.layers.vectors import Kind, tidy
from sitekin.types import Floats, Geometries, Note

CREDIT = "© OpenStreetMap contributors (ODbL)"

_BATCH = 20_000
_KEYS = ("highway", "waterway", "natural", "landuse", "landcover", "place", "boundary")
_WATERWAYS = ("river", "stream", "canal", "tidal_channel")
_LEVELS = tuple("23456789")
_COLUMNS = ["class", "name", "population"]


@dataclass(frozen=True)
class Extract:
    """An extract, split into one file per theme."""

    files: dict[str, Path]
    """Those of roads, water, vegetation, places and towns that it has."""
    coverage: shapely.Geometry
    """Where it is complete, in degrees. Beyond this, land would look roadless and treeless."""
    land: shapely.Geometry
    """The coverage without the sea."""


def read_extract(path: Path, folder: Path, note: Note) -> Extract:
    """Splits an .osm.pbf or .osm file into GeoPackages in a folder."""
    try:
        with osmium.io.Reader(path, osmium.osm.NOTHING) as reader:
            header = reader.header().box()
        sample = _split(path, folder)
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"{path.name} cannot be read as an OpenStreetMap extract ({error}). "
            "It must be a complete .osm.pbf or .osm file."
        ) from None
    if not len(sample):
        raise InputError(f"{path.name} has no roads, water or forest. Check the extract.")

    if header.valid():
        low, high = header.bottom_left, header.top_right
        box = shapely.box(low.lon, low.lat, high.lon, high.lat)
    else:
        # Ways that cross the edge of an extract are kept whole, and some run far beyond it.
        low_high = np.quantile(sample, [0.002, 0.998], axis=0, method="nearest")
        box = shapely.box(*low_high[0, :2], *low_high[1, 2:])
        note(f"{path.name} does not state its bounds, so they were taken from its contents.")
    areas = _areas_by_level(folder / "boundaries.gpkg")
    middles = (sample[:, :2] + sample[:, 2:]) / 2
    coverage = outline_of(areas, middles, box)
    if coverage is None:
        coverage = mapped_part(middles, box, shapely.union_all(_sea(folder, box)))
        part = "the box" if coverage is box else "the part of its box that has anything mapped"
        note(f"{path.name} has no outline, so it counts as complete in {part}. See --boundary.")
    sea = _sea(folder, coverage)
    _write([("sea", None, None, part.wkb) for part in sea], folder / "water.gpkg")
    append_shapes(municipalities(areas), folder / "towns.gpkg")

    themes = ("roads", "water", "vegetation", "places", "towns")
    files = {theme: file for theme in themes if (file := folder / f"{theme}.gpkg").exists()}
    return Extract(files, coverage, coverage - shapely.union_all(sea))


def _sea(folder: Path, area: shapely.Geometry) -> Geometries:
    if not (folder / "water.gpkg").exists():
        return np.array([], dtype=object)
    coast = pyogrio.read_dataframe(folder / "water.gpkg", where="class = 'coastline'")
    return sea_within(area, coast.geometry.to_numpy())


def _areas_by_level(path: Path) -> gpd.GeoDataFrame:
    if not path.exists():
        return gpd.GeoDataFrame({"level": [], "name": []}, geometry=[], crs=DEGREES)
    areas = pyogrio.read_dataframe(path)
    return areas.assign(level=areas["class"].astype(int))


_Row = tuple[str, str | None, str | None, str | bytes]


def _split(path: Path, folder: Path) -> Floats:
    """Writes the themes' files. Returns the bounds of a sample of the ways and areas."""
    pending: defaultdict[str, list[_Row]] = defaultdict(list)
    sample: list[Floats] = [np.empty((0, 4))]

    def flush(theme: str) -> None:
        bounds = _write(pending.pop(theme), folder / f"{theme}.gpkg")
        if theme in ("roads", "water", "vegetation"):
            sample.append(bounds[:: len(bounds) // 2000 + 1])

    for theme, row in _rows(path, folder / "nodes.bin"):
        pending[theme].append(row)
        if len(pending[theme]) == _BATCH:
            flush(theme)
    for theme in list(pending):
        flush(theme)
    return np.concatenate(sample)


def _rows(path: Path, node_cache: Path) -> Iterator[tuple[str, _Row]]:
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
                yield "places", (tags["place"], tags["name"], tags.get("population"), point)
        elif isinstance(item, Way) and (found := _line_theme(tags)):
            try:
                lines = [wkb.create_linestring(item)]
            except (osmium.InvalidLocationError, RuntimeError):
                lines = list(_runs_with_locations(item))
            for line in lines:
                yield found[0], (found[1], None, None, line)
        elif isinstance(item, Area) and (found := _area_theme(tags)) and item.num_rings()[0]:
            yield found[0], (found[1], tags.get("name"), None, wkb.create_multipolygon(item))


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


def _write(rows: list[_Row], path: Path) -> Floats:
    table = np.array(rows, dtype=object).reshape(-1, 4)
    columns = gpd.pd.DataFrame(table[:, :3], columns=_COLUMNS, dtype="string")
    frame = gpd.GeoDataFrame(columns, geometry=shapely.from_wkb(table[:, 3]), crs=DEGREES)
    frame = tidy(frame, list(Kind))
    append_shapes(frame, path)
    return frame.bounds.to_numpy()
