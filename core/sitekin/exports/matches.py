"""The files that a matching can be saved as."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from sitekin.analysis.matching.results import Control, MatchedControls, TreatedCell
from sitekin.exports.files import Format, Layers, csv_bytes, json_bytes, layer_formats, save_as
from sitekin.exports.site_report import matching_report
from sitekin.exports.tables import Row, site_layers, site_table
from sitekin.search.saved import to_document

_LEADING = ["site", "rank", "cell", "lat", "lon", "place", "town", "score", "distance_km"]


def to_dict(found: MatchedControls) -> dict[str, Any]:
    """Plain data, with all that it takes to repeat the matching."""
    lists = ("sites", "matches", "unmatched", "unreadable", "balance")
    return {
        **to_document(found.matching, found.atlas),
        **{name: [asdict(each) for each in getattr(found, name)] for name in lists},
        **found.distances._asdict(),
        "passing": asdict(found.passing),
        "notes": list(found.notes),
        "credits": found.atlas.manifest.credits,
    }


def to_table(found: MatchedControls) -> gpd.GeoDataFrame:
    """Each treated site as rank 0, and then its controls."""
    groups: dict[str, list[Row]] = {site.site: [_row(site)] for site in found.sites}
    for control in found.matches:
        groups[control.site].append(_row(control))
    return site_table(found.atlas, [row for group in groups.values() for row in group])


def _row(site: TreatedCell) -> Row:
    leading = {name: getattr(site, name, None) for name in _LEADING}
    if isinstance(site, Control):
        return site, {"role": "control", **leading}
    return site, {"role": "treated", **leading, "rank": 0}


def _layers(found: MatchedControls) -> Layers:
    table, manifest = to_table(found), found.atlas.manifest
    points = zip(table["lat"], table["lon"], strict=True)
    windows = [
        manifest.grid.outline(manifest.grid.window(lat=y, lon=x)).simplify(1e-6) for y, x in points
    ]
    return site_layers("sitekin_match", table, windows, manifest.credits)


def _balance(found: MatchedControls) -> bytes:
    table = pd.DataFrame(found.balance)
    return csv_bytes(table.assign(credit="; ".join(found.atlas.manifest.credits)))


FORMATS: dict[str, Format[MatchedControls]] = {
    ".html": Format("Report (HTML)", "text/html", matching_report),
    **layer_formats(_layers),
    ".balance.csv": Format("Balance table", "text/csv", _balance),
    ".json": Format(
        "Everything, to repeat it", "application/json", lambda each: json_bytes(to_dict(each))
    ),
}


def save(found: MatchedControls, path: Path) -> None:
    """Writes the format that the path's name ends in."""
    save_as(FORMATS, _layers, found, path)
