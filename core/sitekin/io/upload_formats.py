"""Making sure that an uploaded file is what its name says, and can name no other file or URL.

GDAL goes by content and not by name, and some of its formats (VRT, WMS and others) are pointers.
It finds those by their text, which it reads up to the first zero byte. So a binary file must
start as its format does, and a text must be one that no such format could hide in.
"""

import json
import re
import sqlite3
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import rasterio
from pyproj.exceptions import CRSError
from rasterio.errors import RasterioError
from shapely.errors import ShapelyError

from sitekin.errors import InputError

_HEAD_BYTES = 2**16
_LARGEST_TEXT_MB = 200
_TIFF = rb"II[*+]\0|MM\0[*+]"
_PLAIN_TEXT = rb"(\xef\xbb\xbf)?[\w\s.,;+-]*\Z"
_STARTS = {
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".gpkg": rb"SQLite format 3\0.{52}GP",
    ".shp": rb"\0\0\x27\x0a",
    ".fgb": rb"fgb\x03fgb.{1,5}\0",
    ".pbf": rb"\0\0\0.\n\tOSMHeader",
    ".asc": _PLAIN_TEXT,
    ".xyz": _PLAIN_TEXT,
    ".hgt": rb"",
    # GDAL never opens these as they came:
    ".geojson": rb"",
    ".json": rb"",
    ".kml": rb"",
    ".parquet": rb"PAR1",
    ".csv": rb"",
    ".xlsx": rb"PK\x03\x04",
}
_SIDECAR_STARTS = {
    ".shx": rb"\0\0\x27\x0a",
    ".dbf": rb".{1,31}\0",
    ".prj": rb"[^<{/\\]*\Z|\s*(PROJ|GEO|COMP|BOUND)\w+\[(?!.*(?i:PROJ4|grids|file))",
    ".cpg": _PLAIN_TEXT,
    ".tfw": _PLAIN_TEXT,
}
_KML_TAGS = {
    *("Document", "Folder", "Placemark", "name", "ExtendedData", "Data", "value", "MultiGeometry"),
    *("Point", "LineString", "Polygon", "outerBoundaryIs", "innerBoundaryIs", "LinearRing"),
    *("coordinates", "SchemaData", "SimpleData"),
}
MAIN_SUFFIXES, SIDECAR_SUFFIXES = tuple(_STARTS), tuple(_SIDECAR_STARTS)


def made_safe(file: Path) -> Path:
    """The file, or a GeoParquet file in place of GeoJSON, whose CRS may be a link."""
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    is_genuine = re.match((_STARTS | _SIDECAR_STARTS)[file.suffix], head, re.DOTALL)
    if not (is_genuine and _STANDS_ALONE.get(file.suffix, lambda _: True)(file)):
        raise InputError(
            f"{file.name} is damaged, is not what its name says, or refers to other files. "
            "Export it again as a file that stands alone."
        )
    if (
        file.suffix in (".kml", ".geojson", ".json")
        and file.stat().st_size > _LARGEST_TEXT_MB * 1e6
    ):
        raise InputError(f"{file.name} is over {_LARGEST_TEXT_MB} MB. Save it as a GeoPackage.")
    if file.suffix == ".kml":
        _strip_kml(file)
    return _converted(file) if file.suffix in (".geojson", ".json") else file


def _has_own_overviews(file: Path) -> bool:
    with (
        suppress(RasterioError),
        warnings.catch_warnings(action="ignore"),
        rasterio.open(file, driver="GTiff") as dataset,
    ):
        return not dataset.tags(ns="OVERVIEWS")
    return False


def _has_own_tables(file: Path) -> bool:
    query = "SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') AND NOT rootpage"
    with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as database:
        index = r'CREATE VIRTUAL TABLE "?[\w .-]+"? USING rtree ?\([\w, ]+\)'
        return all(re.fullmatch(index, sql, re.IGNORECASE) for (sql,) in database.execute(query))
    return False


def _holds_heights(file: Path) -> bool:
    """Two letters in a row would be a height of over 16 km."""
    return bool(np.fromfile(file, ">i2", _HEAD_BYTES).max(initial=0) < 9000)


def _strip_kml(file: Path) -> None:
    """Writes it again with only its shapes and their data, and so without links."""
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError, ValueError):
        raise InputError(f"{file.name} is not well-formed KML. Export it again.") from None
    for element in root.iter():
        element[:] = [child for child in element if child.tag.rpartition("}")[2] in _KML_TAGS]
        element.tag = "kml" if element is root else element.tag.rpartition("}")[2]
        element.attrib = {key: text for key, text in element.items() if key == "name"}
    root.set("xmlns", "http://www.opengis.net/kml/2.2")
    try:
        ElementTree.ElementTree(root).write(file, "utf-8", xml_declaration=True)
    except RecursionError:
        raise InputError(f"{file.name} nests its folders too deeply. Export it again.") from None


def _converted(file: Path) -> Path:
    target = file.with_name(f"{file.name}.parquet")
    try:
        document = json.loads(file.read_bytes())
        system = json.dumps(document.get("crs") or "CRS84")
        code = (
            "4326" if "CRS84" in system else re.findall(r"EPSG:(?:[\d.]*:)?(\d{4,6})\b", system)[0]
        )
        if "features" not in document:
            shape = document.get("geometry", document)
            document = {"features": [{"geometry": shape, "properties": document.get("properties")}]}
        frame = gpd.GeoDataFrame.from_features(document["features"], f"EPSG:{code}")
        frame.astype(dict.fromkeys(frame.select_dtypes(["object", "string"]), "string")).to_parquet(
            target
        )
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        CRSError,
        ShapelyError,
    ):
        raise InputError(
            f"{file.name} is not GeoJSON in degrees or with an EPSG code. Save it as a GeoPackage."
        ) from None
    file.unlink()
    return target


_STANDS_ALONE: dict[str, Callable[[Path], bool]] = {
    ".tif": _has_own_overviews,
    ".tiff": _has_own_overviews,
    ".gpkg": _has_own_tables,
    ".hgt": _holds_heights,
}
