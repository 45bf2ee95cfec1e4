"""A ranking of towns as a table, and as CSV and GeoPackage."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from sitekin.analysis.towns.outlines import Towns
from sitekin.analysis.towns.results import Peer, RankedTowns, Town
from sitekin.errors import InputError
from sitekin.exports.files import column_name, csv_bytes, save_bytes, save_layer
from sitekin.geo.grid import DEGREES

LAYER = "sitekin_towns"  # saving replaces a layer of this name, so it must not be the user's own


def to_table(ranking: RankedTowns, towns: Towns) -> gpd.GeoDataFrame:
    """A row and an outline for each town. The query is rank 0."""
    atlas = towns.atlas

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
    table["preset"] = ranking.preset
    table["credit"] = "; ".join(atlas.manifest.credits)
    outlines = towns.outlines[[town.id for town in listed]]
    return gpd.GeoDataFrame(table, geometry=outlines, crs=DEGREES)


def save(table: gpd.GeoDataFrame, path: Path) -> None:
    """Writes that table in the format of the path's suffix."""
    match path.suffix.lower():
        case ".csv":
            save_bytes(csv_bytes(table), path)
        case ".gpkg":
            save_layer(table, LAYER, path)
        case _:
            raise InputError(f"{path.name} must end in .csv or .gpkg.")
