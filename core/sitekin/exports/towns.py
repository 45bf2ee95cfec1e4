"""A ranking of towns as a table, and as CSV and GeoPackage."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from sitekin.analysis.towns.results import Peer, RankedTowns, Town
from sitekin.exports.files import Format, Layers, column_name, csv_bytes, save_as
from sitekin.exports.geopackage import package_bytes
from sitekin.geo.grid import DEGREES

_LAYER = "sitekin_towns"  # saving replaces a layer of this name, so it must not be the user's own


def to_dict(ranking: RankedTowns) -> dict[str, Any]:
    """Plain data, with the credits."""
    return {
        "query": asdict(ranking.query),
        "results": [asdict(peer) for peer in ranking.results],
        "weights": ranking.weights,
        "preset": ranking.survey.preset,
        "whole_area": ranking.whole_area,
        "compared": ranking.compared,
        "too_small": list(ranking.too_small),
        "notes": list(ranking.notes),
        "credits": ranking.survey.towns.atlas.manifest.credits,
    }


def to_table(ranking: RankedTowns) -> gpd.GeoDataFrame:
    """A row and an outline for each town. The query is rank 0."""
    towns, atlas = ranking.survey.towns, ranking.survey.towns.atlas

    def row(town: Town) -> dict[str, object]:
        peer = town if isinstance(town, Peer) else None
        low, high = (peer and peer.interval) or (None, None)
        return {
            "rank": peer.rank if peer else 0,
            "name": town.name,
            "similarity": peer and peer.similarity,
            "similarity_low": low,
            "similarity_high": high,
            "ahead_of_next": peer and peer.ahead_of_next,
            **{f"score_{name}": peer and peer.scores[name] for name in atlas.features},
            "area_km2" if ranking.whole_area else "settled_km2": town.km2,
            **{column_name("mean", m): town.values[m.name] for m in atlas.profile},
            "lat": town.lat,
            "lon": town.lon,
        }

    listed = [ranking.query, *ranking.results]
    table = pd.DataFrame(map(row, listed))
    kinds = {"rank": "int64", "name": "string", "ahead_of_next": "boolean"}
    table = table.astype({name: kinds.get(name, "float64") for name in table})
    shares = (f"{name}={share:.3g}" for name, share in (ranking.weights or {}).items())
    table["weights"] = ",".join(shares) or "learned blend"
    table["preset"] = ranking.survey.preset
    table["credit"] = "; ".join(atlas.manifest.credits)
    outlines = towns.outlines[[town.id for town in listed]]
    return gpd.GeoDataFrame(table, geometry=outlines, crs=DEGREES)


FORMATS: dict[str, Format[RankedTowns]] = {
    ".csv": Format("Spreadsheet (CSV)", "text/csv", lambda ranking: csv_bytes(to_table(ranking))),
    ".gpkg": Format(
        "GeoPackage",
        "application/geopackage+sqlite3",
        lambda ranking: package_bytes(_layers(ranking)),
    ),
}


def save(ranking: RankedTowns, path: Path) -> None:
    """Writes the table in the format of the path's suffix."""
    save_as(FORMATS, _layers, ranking, path)


def _layers(ranking: RankedTowns) -> Layers:
    return {_LAYER: to_table(ranking)}
