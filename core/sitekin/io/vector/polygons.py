"""The user's polygons as they are stored, since results are joined to them."""

from pathlib import Path

import geopandas as gpd
import numpy as np

from sitekin.errors import InputError
from sitekin.io.crs import file_crs
from sitekin.io.source import ReadOptions, options_after
from sitekin.io.vector.files import GeometryKind, inspect_vector


def read_parcels(path: Path, layer: str | None, crs: str | None) -> gpd.GeoDataFrame:
    """Every row of a vector file or a GeoParquet file."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    with options_after("--"):
        return inspect_vector(
            path, [GeometryKind.POLYGONS], crs, ReadOptions(layer=layer)
        ).as_stored()


def placed(frame: gpd.GeoDataFrame, path: Path, crs: str | None) -> gpd.GeoDataFrame:
    """A frame in its own CRS if that can be right, else in the one that the user gave."""
    if not len(frame) or not np.isfinite(bounds := tuple(frame.total_bounds.tolist())).all():
        raise InputError(f"{path.name} holds no shapes. Check that it is the right file.")
    declared = frame.crs.to_wkt() if frame.crs else None
    return frame.set_crs(file_crs(path, declared, bounds, crs), allow_override=True)
