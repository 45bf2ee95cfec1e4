"""Vector files of any format and CRS, read in batches."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from sitekin.errors import InputError
from sitekin.grid.pixels import DEGREES, reproject
from sitekin.layers.crs import bounds_in_degrees, file_crs
from sitekin.types import Bounds

_BATCH = 50_000
WHOLE_NUMBERS = {
    pa.int16(): pd.Int16Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
}


class Kind(IntEnum):
    """Kinds of geometry, numbered by their dimension."""

    POINTS = 0
    LINES = 1
    POLYGONS = 2


@dataclass(frozen=True)
class VectorFile:
    """The layers of a file that hold the wanted kinds of geometry."""

    path: Path
    layers: tuple[str, ...]
    kinds: tuple[Kind, ...]
    crs: str
    footprint: shapely.Geometry
    """The box around its contents, in degrees."""

    def batches(self, near: shapely.Geometry | None = None) -> Iterator[gpd.GeoDataFrame]:
        """Valid, flat shapes of the wanted kinds, in degrees, with lower-case column names.

        Args:
            near: An area in degrees. Shapes far from it are left out.
        """
        box = None if near is None else reproject(near, DEGREES, self.crs).bounds
        for layer in self.layers:
            for frame in _read(self.path, layer, box):
                frame = frame.set_crs(self.crs, allow_override=True).to_crs(DEGREES)
                if len(frame := tidy(frame, self.kinds)):
                    yield frame

    def read(self, near: shapely.Geometry | None = None) -> gpd.GeoDataFrame:
        """All batches as one frame."""
        empty = gpd.GeoDataFrame(geometry=[], crs=DEGREES)
        return pd.concat([empty, *self.batches(near)], ignore_index=True)

    def as_stored(self) -> gpd.GeoDataFrame:
        """Every row, with its own columns, shape and CRS. A GeoPackage's key is a column too."""
        frames = [frame for layer in self.layers for frame in _read(self.path, layer, None, True)]
        return pd.concat(frames, ignore_index=True).set_crs(self.crs)


def is_vector(path: Path) -> bool:
    """Whether GDAL finds a layer with geometry in the file."""
    try:
        return any(kind for _, kind in pyogrio.list_layers(_address(path)))
    except (DataSourceError, DataLayerError):
        return False


def inspect_vector(
    path: Path, kinds: Sequence[Kind], fallback_crs: str | None, layer_name: str | None = None
) -> VectorFile:
    """Picks the file's layer, and refuses a file where that or its CRS is in doubt."""
    wanted = " or ".join(kind.name.lower() for kind in kinds)
    address = _address(path)
    try:
        layers = [
            pyogrio.read_info(address, name, force_feature_count=True, force_total_bounds=True)
            for name, geometry_type in pyogrio.list_layers(address)
            if geometry_type and _may_hold(geometry_type, kinds)
        ]
    except (DataSourceError, DataLayerError):
        raise _unreadable(path) from None
    layers = [layer for layer in layers if layer["features"] and layer["total_bounds"]]
    if not layers:
        raise InputError(f"{path.name} holds no {wanted}. Check that it is the right file.")
    if layer_name is not None:
        known = ", ".join(layer["layer_name"] for layer in layers)
        layers = [each for each in layers if each["layer_name"].lower() == layer_name.lower()]
        if not layers:
            raise InputError(f"{path.name} has no {wanted} in {layer_name!r}, but in: {known}.")
    names = tuple(layer["layer_name"] for layer in layers)
    if len(layers) > 1 and "KML" not in layers[0]["driver"]:  # KML's layers are only folders
        raise InputError(
            f"{path.name} has several layers of {wanted}: {', '.join(names)}. "
            "Save the one that you mean as a file of its own or, to pool, name it with --layer."
        )
    bounds = shapely.box(*np.transpose([layer["total_bounds"] for layer in layers]))
    extent: Bounds = tuple(shapely.total_bounds(bounds).tolist())
    crs = file_crs(path, layers[0]["crs"], extent, fallback_crs)
    return VectorFile(path, names, tuple(kinds), crs, bounds_in_degrees(path, crs, extent))


def tidy(frame: gpd.GeoDataFrame, kinds: Sequence[Kind]) -> gpd.GeoDataFrame:
    """Repairs shapes, and drops those that are missing or of another kind."""
    frame = frame[np.isfinite(frame.bounds).all(axis=1)]
    is_mixed = frame.geom_type == "GeometryCollection"
    if is_mixed.any():
        frame = pd.concat([frame[~is_mixed], _regroup(frame[is_mixed])])
    shapes = shapely.force_2d(frame.geometry.to_numpy())
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    columns = frame.drop(columns=frame.geometry.name).rename(columns=lambda c: c.strip().lower())
    columns = columns.loc[:, ~columns.columns.duplicated()].reset_index(drop=True)
    keep = np.isin(shapely.get_dimensions(shapes), kinds) & ~shapely.is_empty(shapes)
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=frame.crs)[keep]


def _regroup(collections: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A row for each kind of shape in each collection, so that a town's parts stay one town."""
    parts = collections.reset_index(drop=True).explode()
    shapes = parts.geometry.make_valid(method="structure", keep_collapsed=False)
    parts = parts.set_geometry(shapes)
    return parts.dissolve([parts.index, shapely.get_dimensions(shapes.to_numpy())])


def _address(path: Path) -> Path | str:
    """What GDAL must open. It looks for shapefiles only at the top of a zip, not in its folder."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return path
    with zipfile.ZipFile(path) as archive:
        members = map(PurePosixPath, archive.namelist())
    folders = {m.parent for m in members if m.suffix.lower() == ".shp" and m.name[0] != "."}
    if len(folders) != 1 or not (folder := folders.pop()).name:
        return path
    return f"/vsizip/{path.resolve()}/{folder}"


def _read(
    path: Path, layer: str, box: Bounds | None, verbatim: bool = False
) -> Iterator[gpd.GeoDataFrame]:
    options: dict[str, Any] = {"layer": layer, "bbox": box, "batch_size": _BATCH}
    options["return_fids"] = verbatim and path.suffix.lower() == ".gpkg"
    # One empty value would turn a column of long ids into rounded floats.
    types = WHOLE_NUMBERS.get if verbatim else None
    try:
        with pyogrio.open_arrow(_address(path), use_pyarrow=True, **options) as (meta, reader):
            column = meta["geometry_name"] or "wkb_geometry"
            for batch in reader:
                wkb = batch[column].to_numpy(zero_copy_only=False)
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                    shapes = shapely.from_wkb(wkb, on_invalid="fix")
                columns = batch.drop_columns(column).to_pandas(types_mapper=types)
                yield gpd.GeoDataFrame(columns, geometry=shapes)
    except (DataSourceError, DataLayerError, OSError, ValueError):
        raise _unreadable(path) from None


def _may_hold(geometry_type: str, kinds: Sequence[Kind]) -> bool:
    words = {Kind.POINTS: "Point", Kind.LINES: "Line", Kind.POLYGONS: "Polygon"}
    return all(kind in kinds for kind, word in words.items() if word in geometry_type)


def _unreadable(path: Path) -> InputError:
    if path.suffix.lower().endswith("parquet"):
        return InputError(f"{path.name}: GeoParquet cannot be read. Save it as a GeoPackage.")
    return InputError(
        f"{path.name} cannot be read as a vector file. Check that it is complete (a shapefile "
        "needs its .shx and .dbf beside it) and in a format such as GeoPackage or GeoJSON."
    )
