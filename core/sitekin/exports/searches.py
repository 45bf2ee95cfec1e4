"""The files that a search's answer can be saved as."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sitekin.exports.files import Format, json_bytes, layer_formats, save_as
from sitekin.exports.rasters import cells_geotiff
from sitekin.exports.site_report import search_report
from sitekin.exports.tables import to_layers
from sitekin.search.prepared import CellLookup, RankedSites
from sitekin.search.saved import to_document
from sitekin.types import Floats


def to_dict(answer: RankedSites) -> dict[str, Any]:
    """Plain data, with the credits and the search itself."""
    saved = to_document(answer.prepared.search, answer.atlas)
    return saved | asdict(answer.found) | {"credits": answer.credits}


def _heat_map(answer: RankedSites) -> bytes:
    def bands(lat: Floats, lon: Floats) -> Floats:
        scores, fails = answer.prepared.at(CellLookup.of(answer.atlas, lat, lon))
        return np.stack([scores, np.where(np.isnan(scores), np.nan, ~fails)], axis=-1)

    title = f"Likeness to {answer.found.query.place}: 1 is identical, and 0 is chance"
    return cells_geotiff(
        answer.atlas, bands, ["score", "passes the filters"], title, answer.credits
    )


def _web_map(answer: RankedSites) -> bytes:
    from sitekin.exports.web_map import to_html  # folium takes a second to import

    return to_html(answer)


FORMATS: dict[str, Format[RankedSites]] = {
    ".report.html": Format("Report (HTML)", "text/html", search_report),
    **layer_formats(to_layers),
    ".tif": Format("Heat map (GeoTIFF)", "image/tiff", _heat_map),
    ".html": Format("Web map (HTML)", "text/html", _web_map),
    ".json": Format("JSON", "application/json", lambda answer: json_bytes(to_dict(answer))),
    ".search.json": Format(
        "The search, to load again",
        "application/json",
        lambda answer: json_bytes(to_document(answer.prepared.search, answer.atlas)),
    ),
}


def save(answer: RankedSites, path: Path) -> None:
    """Writes the format that the path's name ends in."""
    save_as(FORMATS, to_layers, answer, path)
