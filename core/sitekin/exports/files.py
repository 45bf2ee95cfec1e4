"""Writing tables and files so that nothing is misread or lost."""

import base64
import io
import json
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, ParamSpec, TypeVar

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
Subject = TypeVar("Subject")
Layers = dict[str, gpd.GeoDataFrame]
"""The same rows with other shapes, by names that end in what those are. The first has points."""


@dataclass(frozen=True)
class Format(Generic[Content]):
    """A kind of file, and how to write it."""

    label: str
    media_type: str
    write: Callable[Content, bytes]


def column_name(prefix: str, measure: Measure) -> str:
    """A value's column, with its unit."""
    return f"{prefix}_{measure.name}{_UNIT_SUFFIXES.get(measure.unit, '')}"


def write_csv(
    table: pd.DataFrame, target: Path | io.BytesIO, encoding: str = "utf-8-sig", **dialect: str
) -> None:
    """UTF-8 with the mark that spreadsheets look for. No text can turn into a formula."""
    plain = pd.DataFrame(table.drop(columns=table.select_dtypes("geometry").columns))
    for column in plain.select_dtypes(["object", "string", "category"]):
        plain[column] = plain[column].astype("string").str.replace(_FORMULA, "'", regex=True)
    plain.columns = plain.columns.astype(str).str.replace(_FORMULA, "'", regex=True)
    plain.to_csv(target, index=False, encoding=encoding, **dialect)


def csv_bytes(table: pd.DataFrame, **dialect: str) -> bytes:
    """What `write_csv` writes."""
    write_csv(table, buffer := io.BytesIO(), **dialect)
    return buffer.getvalue()


def geopackage_bytes(table: gpd.GeoDataFrame, layer: str) -> bytes:
    """A GeoPackage of one layer."""
    buffer = io.BytesIO()
    table.to_file(buffer, driver="GPKG", layer=layer)
    return buffer.getvalue()


def json_bytes(document: Mapping[str, object]) -> bytes:
    """As UTF-8, for people to read too."""
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False).encode()


def data_url(media_type: str, content: bytes) -> str:
    """A file inside a page."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def layer_formats(layers_of: Callable[[Subject], Layers]) -> dict[str, Format[Subject]]:
    """Spreadsheets and GIS files, by suffix."""

    def csv(subject: Subject, **dialect: str) -> bytes:
        return csv_bytes(next(iter(layers_of(subject).values())), **dialect)

    def geopackage(subject: Subject) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            for name, table in layers_of(subject).items():
                save_layer(table, name, path := Path(folder, "sites.gpkg"))
            return path.read_bytes()

    def geojson(subject: Subject) -> bytes:
        layers = layers_of(subject).items()
        joined = pd.concat(
            table.assign(shape=name.rpartition("_")[2][:-1]) for name, table in layers
        )
        return joined.to_json(drop_id=True, ensure_ascii=False).encode()

    return {
        ".csv": Format("Spreadsheet (CSV)", "text/csv", csv),
        ".semicolon.csv": Format(
            "Spreadsheet with decimal commas",
            "text/csv",
            lambda each: csv(each, sep=";", decimal=","),
        ),
        ".gpkg": Format("GeoPackage", "application/geopackage+sqlite3", geopackage),
        ".geojson": Format("GeoJSON", "application/geo+json", geojson),
    }


def save_as(
    formats: Mapping[str, Format[Subject]],
    layers_of: Callable[[Subject], Layers],
    subject: Subject,
    path: Path,
) -> None:
    """Writes the format with the longest suffix that the name ends in."""
    if not (suffixes := [suffix for suffix in formats if path.name.lower().endswith(suffix)]):
        raise InputError(f"{path.name} must end in one of {', '.join(formats)}.")
    if suffixes != [".gpkg"]:
        save_bytes(formats[max(suffixes, key=len)].write(subject), path)
        return
    for name, table in layers_of(subject).items():
        save_layer(table, name, path)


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
