"""AlphaEarth's yearly embeddings, whose files are found through its index."""

from pathlib import Path

import pandas as pd
import shapely

from sitekin.errors import InputError
from sitekin.geo.grid import DEGREES, Grid, reproject
from sitekin.sources.services import ALPHAEARTH
from sitekin.sources.transfers import Advance, DownloadPlan, cache_path, plan_file, read_file
from sitekin.sources.windows import Remote

_EDGES = [f"wgs84_{edge}" for edge in ("west", "south", "east", "north")]
_BLOCK_PX, _PIXEL_M, _BYTES_PER_KM2 = 1024, 10, 600_000


def plan(area: shapely.Geometry, year: int, refresh: bool) -> list[DownloadPlan]:
    """The windows of each UTM zone's files.

    The index is itself a large download. Until it is there, one plan stands for it and for the
    windows, whose size is judged by the area and whose files are listed once they are fetched.
    """
    url = f"{ALPHAEARTH.url}/aef_index.parquet"
    if cache_path(ALPHAEARTH, url).exists() and not refresh:
        return _windows(url, area, year)
    index, files = plan_file(ALPHAEARTH, url, _read_index, refresh), list[Path]()

    def fetch(advance: Advance) -> None:
        index.fetch(advance)
        plans = _windows(url, area, year)
        for each in plans:
            each.fetch(advance)
        files[:] = [file for each in plans for file in each.files]

    size = _likely_bytes(area)
    missing, whole = index.missing_bytes + size, index.whole_bytes + size
    return [DownloadPlan(ALPHAEARTH, files, missing, whole, fetch)]


def _windows(index_url: str, area: shapely.Geometry, year: int) -> list[DownloadPlan]:
    index = read_file(ALPHAEARTH, index_url, _read_index)
    index = index[shapely.intersects(area, shapely.box(*index[_EDGES].to_numpy().T))]
    if year not in (years := sorted(set(index["year"]))):
        has = f"It has {', '.join(map(str, years))}" if years else "It covers land only"
        raise InputError(f"AlphaEarth has no embeddings of {year} for this region. {has}.")
    return [
        Remote(ALPHAEARTH, f"{ALPHAEARTH.url}/{path.partition('/annual/')[2]}", _BLOCK_PX).plan(
            area & shapely.box(*edges)
        )
        for path, *edges in sorted(index[index["year"] == year][["path", *_EDGES]].values.tolist())
    ]


def _likely_bytes(area: shapely.Geometry) -> int:
    """Whole windows are fetched, which on average reach half their side beyond the area."""
    flat = reproject(area, DEGREES, Grid.around(area, _PIXEL_M).crs)
    reached = flat.buffer(_BLOCK_PX * _PIXEL_M / 2, join_style="mitre")
    return round(reached.area / 1e6 * _BYTES_PER_KM2)


def _read_index(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path, columns=["path", "year", *_EDGES]).astype({"year": int})
