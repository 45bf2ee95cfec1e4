"""The files that a search's result can be saved as."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sitekin.exports.files import Format, json_bytes, layer_formats, save_as
from sitekin.exports.rasters import cells_geotiff
from sitekin.exports.site_report import search_report
from sitekin.exports.tables import to_layers
from sitekin.search.prepared import CellLookup
from sitekin.search.results import RankedSites
from sitekin.search.saved import to_document
from sitekin.types import Floats


def to_dict(found: RankedSites) -> dict[str, Any]:
    """Plain data, with the credits and the search itself."""
    options = asdict(found.search.similarity) | {"weights": found.weights}
    if options["window_m"] is None:
        del options["window_m"]
    return {
        **to_document(found.search, found.atlas),
        "query": asdict(found.query),
        "results": [asdict(site) for site in found.results],
        "shortlist": [asdict(site) for site in found.shortlist],
        **options,
        **found.prepared.distances._asdict(),
        "side_km": found.side_km,
        "passing": asdict(found.passing),
        "notes": list(found.notes),
        "credits": found.credits,
    }


def _heat_map(found: RankedSites) -> bytes:
    def bands(lat: Floats, lon: Floats) -> Floats:
        scores, fails = found.prepared.at(CellLookup.of(found.atlas, lat, lon))
        return np.stack([scores, np.where(np.isnan(scores), np.nan, ~fails)], axis=-1)

    title = f"Likeness to {found.query.place}: 1 is identical, and 0 is chance"
    return cells_geotiff(found.atlas, bands, ["score", "passes the filters"], title, found.credits)


def _web_map(found: RankedSites) -> bytes:
    from sitekin.exports.web_map import to_html  # folium takes a second to import

    return to_html(found)


FORMATS: dict[str, Format[RankedSites]] = {
    ".report.html": Format("Report (HTML)", "text/html", search_report),
    **layer_formats(to_layers),
    ".tif": Format("Heat map (GeoTIFF)", "image/tiff", _heat_map),
    ".html": Format("Web map (HTML)", "text/html", _web_map),
    ".json": Format("JSON", "application/json", lambda found: json_bytes(to_dict(found))),
    ".search.json": Format(
        "The search, to load again",
        "application/json",
        lambda found: json_bytes(to_document(found.search, found.atlas)),
    ),
}


def save(found: RankedSites, path: Path) -> None:
    """Writes the format that the path's name ends in."""
    save_as(FORMATS, to_layers, found, path)
