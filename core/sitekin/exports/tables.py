"""Search results as a table, and that table as CSV, GeoJSON and GeoPackage."""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from sitekin.atlas.reader import AtlasData
from sitekin.exports.files import column_name, csv_bytes, geopackage_bytes, save_layer
from sitekin.grid import s2
from sitekin.grid.pixels import DEGREES
from sitekin.search.results import Findings, Match, Site

LAYER = "sitekin_sites"  # saving replaces a layer of this name, so it must not be the user's own
_TEXT = ["cell", "place", "town"]
_LEADING = ["rank", "cell", "lat", "lon", "place", "town", "score", "percentile", "distance_km"]


def to_table(found: Findings, atlas: AtlasData, *, with_query: bool = False) -> gpd.GeoDataFrame:
    """A row for each site, with units in the columns' names. The query, if wanted, is rank 0."""
    features = [stored.feature for stored in atlas.manifest.features]

    def row(site: Site) -> dict[str, object]:
        fields = {name: getattr(site, name, None) for name in _LEADING}
        scores = site.scores if isinstance(site, Match) else {}
        fields |= {f"score_{feature.name}": scores.get(feature.name) for feature in features}
        for feature in features:
            fields[column_name("window", feature.window)] = site.values[feature.name]
        for measure in (measure for feature in features for measure in feature.own):
            fields[column_name("cell", measure)] = site.cell_values[measure.name]
        return fields

    table = pd.DataFrame([row(site) for site in (found.query, *found.results)])
    table = table.astype({name: "string" if name in _TEXT else float for name in table})
    table["rank"] = table["rank"].fillna(0).astype(int)
    table = table.iloc[0 if with_query else 1 :].reset_index(drop=True)
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.lon, table.lat), crs=DEGREES)


def to_csv(found: Findings, atlas: AtlasData) -> bytes:
    """For a spreadsheet."""
    return csv_bytes(_credited(found, atlas))


def to_geojson(found: Findings, atlas: AtlasData) -> bytes:
    """Points in degrees."""
    return _credited(found, atlas).to_json(drop_id=True, ensure_ascii=False).encode()


def to_geopackage(found: Findings, atlas: AtlasData) -> bytes:
    """One layer of points, called sites."""
    return geopackage_bytes(_credited(found, atlas), LAYER)


def add_to_geopackage(found: Findings, atlas: AtlasData, path: Path) -> None:
    """Writes that layer to a file, and keeps the file's other layers."""
    save_layer(_credited(found, atlas), LAYER, path)


def cell_lines(atlas: AtlasData) -> Iterator[str]:
    """All cells as CSV."""
    yield "cell,lat,lon\n"
    for ids in np.array_split(atlas.cells, len(atlas.cells) // 100_000 + 1):
        for cell, lat, lon in zip(ids, *s2.cell_centres(ids), strict=True):
            yield f"{s2.token(cell)},{lat:.6f},{lon:.6f}\n"


def _credited(found: Findings, atlas: AtlasData) -> gpd.GeoDataFrame:
    return to_table(found, atlas, with_query=True).assign(credit="; ".join(atlas.manifest.credits))
