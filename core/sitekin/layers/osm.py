"""Streaming an OpenStreetMap extract into plain vector files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import pyogrio
import shapely

from sitekin.errors import InputError
from sitekin.grid.pixels import DEGREES
from sitekin.layers.boundaries import mapped_part, municipalities, outline_of
from sitekin.layers.coast import sea_within
from sitekin.layers.osm_objects import Row, read_rows
from sitekin.layers.shapes import append_shapes
from sitekin.layers.vectors import Kind, tidy
from sitekin.types import Floats, Geometries, Note

CREDIT = "© OpenStreetMap contributors (ODbL)"

_BATCH = 20_000
_THEMES = ("roads", "water", "vegetation", "places", "towns")
_COLUMNS = ["class", "name", "population"]


@dataclass(frozen=True)
class Extract:
    """An extract, split into one file per theme."""

    files: dict[str, Path]
    """Those of roads, water, vegetation, places and towns that it has."""
    coverage: shapely.Geometry
    """Where it is complete, in degrees. Beyond this, land would look roadless and treeless."""
    sea: shapely.Geometry

    @property
    def land(self) -> shapely.Geometry:
        """The coverage without the sea."""
        return self.coverage - self.sea


def stated_box(path: Path) -> shapely.Geometry | None:
    """The bounds in an extract's header, if it has any."""
    with _reading(path), osmium.io.Reader(path, osmium.osm.NOTHING) as reader:
        box = reader.header().box()
    low, high = box.bottom_left, box.top_right
    return shapely.box(low.lon, low.lat, high.lon, high.lat) if box.valid() else None


def read_part(
    paths: Sequence[Path], folder: Path, near: shapely.Geometry, coverage: shapely.Geometry
) -> Extract:
    """Splits what lies near an area in several extracts, taking once what they share."""
    _split(paths, folder, near.envelope)
    return _finish(folder, _areas_by_level(folder / "boundaries.gpkg"), coverage)


def read_extract(path: Path, folder: Path, note: Note) -> Extract:
    """Splits an .osm.pbf or .osm file into GeoPackages in a folder."""
    box, sample = stated_box(path), _split([path], folder, None)
    if not len(sample):
        raise InputError(f"{path.name} has no roads, water or forest. Check the extract.")
    if box is None:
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
    return _finish(folder, areas, coverage)


def _finish(folder: Path, areas: gpd.GeoDataFrame, coverage: shapely.Geometry) -> Extract:
    sea = _sea(folder, coverage)
    _write(_frame([(0, "sea", None, None, part.wkb) for part in sea]), folder / "water.gpkg")
    append_shapes(municipalities(areas), folder / "towns.gpkg")
    files = {theme: file for theme in _THEMES if (file := folder / f"{theme}.gpkg").exists()}
    return Extract(files, coverage, shapely.union_all(sea))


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


def _split(paths: Sequence[Path], folder: Path, box: shapely.Geometry | None) -> Floats:
    """Writes the themes' files. Returns the bounds of a sample of the ways and areas."""
    sample: list[Floats] = [np.empty((0, 4))]
    written: defaultdict[str, list[pd.Index]] = defaultdict(list)
    for path in paths:
        earlier = {theme: ids[0].append(ids[1:]).unique() for theme, ids in written.items()}
        for theme, rows in _batches(path, folder / "nodes.bin"):
            frame = _frame(rows)
            if box:
                frame = frame[shapely.intersects(box, frame.geometry.values.envelope)]
            if theme in earlier:
                frame = frame[earlier[theme].get_indexer(frame.index) < 0]
            written[theme].append(frame.index)
            bounds = _write(frame, folder / f"{theme}.gpkg")
            if theme in ("roads", "water", "vegetation"):
                sample.append(bounds[:: len(bounds) // 2000 + 1])
        (folder / "nodes.bin").unlink(missing_ok=True)
    return np.concatenate(sample)


def _batches(path: Path, node_cache: Path) -> Iterator[tuple[str, list[Row]]]:
    pending: defaultdict[str, list[Row]] = defaultdict(list)
    with _reading(path):
        for theme, row in read_rows(path, node_cache):
            pending[theme].append(row)
            if len(pending[theme]) == _BATCH:
                yield theme, pending.pop(theme)
    yield from pending.items()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"{path.name} cannot be read as an OpenStreetMap extract ({error}). "
            "It must be a complete .osm.pbf or .osm file."
        ) from None


def _frame(rows: list[Row]) -> gpd.GeoDataFrame:
    table = np.array(rows, dtype=object).reshape(-1, 5)
    columns = pd.DataFrame(table[:, 1:4], table[:, 0].astype("i8"), _COLUMNS, dtype="string")
    return gpd.GeoDataFrame(columns, geometry=shapely.from_wkb(table[:, 4]), crs=DEGREES)


def _write(frame: gpd.GeoDataFrame, path: Path) -> Floats:
    append_shapes(frame := tidy(frame.reset_index(drop=True), list(Kind)), path)
    return frame.bounds.to_numpy()
