"""AlphaEarth's yearly embeddings, whose files are found through its index."""

from pathlib import Path

import pandas as pd
import shapely

from sitekin.errors import InputError
from sitekin.opendata.files import Order, read_file
from sitekin.opendata.services import ALPHAEARTH
from sitekin.opendata.windows import Remote

_EDGES = [f"wgs84_{edge}" for edge in ("west", "south", "east", "north")]
_WINDOW_PX = 1024


def order(area: shapely.Geometry, year: int, refresh: bool) -> list[Order]:
    """The windows of each UTM zone's files."""
    index = read_file(ALPHAEARTH, f"{ALPHAEARTH.url}/aef_index.parquet", _read_index, refresh)
    index = index[shapely.intersects(area, shapely.box(*index[_EDGES].to_numpy().T))]
    if year not in (years := sorted(set(index["year"]))):
        has = f"It has {', '.join(map(str, years))}" if years else "It covers land only"
        raise InputError(f"AlphaEarth has no embeddings of {year} for this region. {has}.")
    return [
        Remote(ALPHAEARTH, f"{ALPHAEARTH.url}/{path.partition('/annual/')[2]}", _WINDOW_PX).order(
            area & shapely.box(*edges)
        )
        for path, *edges in sorted(index[index["year"] == year][["path", *_EDGES]].values.tolist())
    ]


def _read_index(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path, columns=["path", "year", *_EDGES]).astype({"year": int})
