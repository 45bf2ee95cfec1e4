"""The file formats that search results can be saved in."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sitekin.atlas.reader import AtlasData
from sitekin.errors import InputError
from sitekin.exports import tables
from sitekin.exports.files import Format, save_bytes
from sitekin.search.results import Findings


def to_dict(found: Findings, atlas: AtlasData) -> dict[str, Any]:
    """Plain data, with the credits."""
    return asdict(found) | {"credits": atlas.manifest.credits}


def _to_json(found: Findings, atlas: AtlasData) -> bytes:
    return json.dumps(to_dict(found, atlas), indent=2, ensure_ascii=False).encode()


def _to_html(found: Findings, atlas: AtlasData) -> bytes:
    from sitekin.exports.web_map import to_html  # folium takes a second to import

    return to_html(found, atlas)


FORMATS: dict[str, Format[Findings, AtlasData]] = {
    ".csv": Format("Spreadsheet (CSV)", "text/csv", tables.to_csv),
    ".gpkg": Format("GeoPackage", "application/geopackage+sqlite3", tables.to_geopackage),
    ".geojson": Format("GeoJSON", "application/geo+json", tables.to_geojson),
    ".html": Format("Web map (HTML)", "text/html", _to_html),
    ".json": Format("JSON", "application/json", _to_json),
}


def save(found: Findings, atlas: AtlasData, path: Path) -> None:
    """Writes the results in the format of the path's suffix."""
    if (kind := FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"{path.name} must end in one of {', '.join(FORMATS)}.")
    if kind.write is tables.to_geopackage:
        tables.add_to_geopackage(found, atlas, path)
    else:
        save_bytes(kind.write(found, atlas), path)
