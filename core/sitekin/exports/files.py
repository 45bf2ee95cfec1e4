"""Writing tables and files so that nothing is misread or lost."""

import io
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from sitekin.errors import InputError
from sitekin.features import Measure

_UNIT_SUFFIXES = {
    "m": "_m",
    "km": "_km",
    "%": "_pct",
    "°": "_deg",
    "bearing": "_deg",
    "km/km²": "_km_per_km2",
}


def column_name(prefix: str, measure: Measure) -> str:
    """A value's column, with its unit."""
    return f"{prefix}_{measure.name}{_UNIT_SUFFIXES.get(measure.unit, '')}"


def csv_bytes(table: gpd.GeoDataFrame) -> bytes:
    """UTF-8 with the mark that spreadsheets look for. No text can turn into a formula."""
    plain = table.drop(columns="geometry")
    for column in filter(lambda name: pd.api.types.is_string_dtype(plain[name]), list(plain)):
        plain[column] = plain[column].str.replace(r"^(?=\s*[=+\-@])", "'", regex=True)
    return plain.to_csv(index=False).encode("utf-8-sig")


def geopackage_bytes(table: gpd.GeoDataFrame, layer: str) -> bytes:
    """A GeoPackage of one layer."""
    buffer = io.BytesIO()
    table.to_file(buffer, driver="GPKG", layer=layer)
    return buffer.getvalue()


def save_layer(table: gpd.GeoDataFrame, layer: str, path: Path) -> None:
    """Adds a layer to a GeoPackage, or replaces it there. People keep whole projects in one."""
    if not (path.is_file() and path.stat().st_size):
        save_bytes(geopackage_bytes(table, layer), path)
        return
    try:
        # pyogrio would replace a file that it cannot open for writing.
        pyogrio.list_layers(path)
        path.open("r+b").close()
        table.to_file(path, driver="GPKG", layer=layer)
    except (DataSourceError, DataLayerError, OSError):
        raise InputError(
            f"{path} exists, and a layer cannot be added to it. Choose another name."
        ) from None


def save_bytes(content: bytes, path: Path) -> None:
    """Replaces a file only once the new one is whole."""
    staged = path.with_name(f".{path.name}.part")
    try:
        staged.write_bytes(content)
        staged.replace(path)
    except OSError as error:
        if staged.is_file():
            staged.unlink()
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
