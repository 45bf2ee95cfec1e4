"""Writing tables and files so that nothing is misread or lost."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, ParamSpec

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from sitekin.errors import InputError
from sitekin.features import Measure

_FORMULA = r"^(?=\s*[=+\-@])"
_UNIT_SUFFIXES = {
    "m": "_m",
    "km": "_km",
    "%": "_pct",
    "°": "_deg",
    "bearing": "_deg",
    "km/km²": "_km_per_km2",
}

Content = ParamSpec("Content")


@dataclass(frozen=True)
class Format(Generic[Content]):
    """A kind of file, and how to write it."""

    label: str
    media_type: str
    write: Callable[Content, bytes]


def column_name(prefix: str, measure: Measure) -> str:
    """A value's column, with its unit."""
    return f"{prefix}_{measure.name}{_UNIT_SUFFIXES.get(measure.unit, '')}"


def write_csv(table: pd.DataFrame, target: Path | io.BytesIO, encoding: str = "utf-8-sig") -> None:
    """UTF-8 with the mark that spreadsheets look for. No text can turn into a formula."""
    plain = pd.DataFrame(table.drop(columns=table.select_dtypes("geometry").columns))
    for column in plain.select_dtypes(["object", "string", "category"]):
        plain[column] = plain[column].astype("string").str.replace(_FORMULA, "'", regex=True)
    plain.columns = plain.columns.astype(str).str.replace(_FORMULA, "'", regex=True)
    plain.to_csv(target, index=False, encoding=encoding)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """What `write_csv` writes."""
    write_csv(table, buffer := io.BytesIO())
    return buffer.getvalue()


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
    with replacing(path) as staged:
        staged.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file that takes this one's place once it is whole."""
    staged = path.with_name(f".{path.name}.part")
    try:
        yield staged
        staged.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        if staged.is_file():
            staged.unlink()


def check_output(path: Path, suffixes: Collection[str]) -> None:
    """Refuses a name that would fail only after the work is done."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path.name} must end in one of {', '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
