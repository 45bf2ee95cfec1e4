"""The general-purpose baselines' inputs: an RGB image, and any embedding of the cells."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
from pyarrow.parquet import ParquetFile
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.vrt import WarpedVRT

from sitekin.errors import InputError
from sitekin.geo import s2
from sitekin.geo.grid import Grid
from sitekin.types import CellIds, Floats

_NOT_DIMENSIONS = ("cell", "lat", "lon")
_BATCH = 10_000


def warp_image(path: Path, grid: Grid, target: Path) -> float:
    """Brings an image onto the grid. Returns the brightness that counts as white."""
    try:
        with rasterio.open(path) as image:
            if image.count < 3 or not image.crs:
                raise InputError(f"{path.name} must have three bands and a coordinate system.")
            with WarpedVRT(
                image,
                crs=grid.crs,
                transform=grid.transform(grid.whole),
                width=grid.width,
                height=grid.height,
                resampling=Resampling.average,
                dtype="float32",
                nodata=np.nan,
            ) as warped:
                rasterio.shutil.copy(warped, target, tiled=True, compress="deflate", bigtiff="yes")
        with rasterio.open(target) as copy:
            thinned = copy.read([1, 2, 3], out_shape=(3, 512, 512))
    except RasterioError:
        raise InputError(
            f"{path} cannot be read as a raster. Check the path and the file."
        ) from None
    if not (thinned > 0).any():
        raise InputError(f"{path.name} does not cover any of the atlas.")
    return float(np.nanpercentile(thinned[thinned > 0], 99))


def read_embedding(path: Path, cells: CellIds) -> Floats:
    """These cells' rows from a Parquet or CSV table of `cell` tokens and numbered dimensions."""
    tokens = [s2.token(cell) for cell in cells]
    try:
        table = pd.concat([_rows_of(part, tokens, path) for part in _parts(path)])
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as Parquet or UTF-8 CSV: {error}") from None
    if table.index.has_duplicates:
        raise InputError(f"{path.name} has cell {table.index[table.index.duplicated()][0]} twice.")
    if missing := set(tokens).difference(table.index):
        raise InputError(
            f"{path.name} lacks {len(missing):,} of the cells that are judged, such as "
            f"{min(missing)}. Give a row for each cell of `sitekin cells`."
        )
    vectors = table.loc[tokens].apply(pd.to_numeric, errors="coerce").to_numpy("f8")
    for row, column in np.argwhere(~np.isfinite(vectors))[:1]:
        raise InputError(
            f"{path.name}: cell {tokens[row]} has no number in {table.columns[column]}."
        )
    return vectors


def _parts(path: Path) -> Iterator[pd.DataFrame]:
    if path.suffix.lower() == ".parquet":
        yield from (batch.to_pandas() for batch in ParquetFile(path).iter_batches(_BATCH))
    else:
        yield from pd.read_csv(path, dtype=str, chunksize=_BATCH)  # 479e12345 is not a number


def _rows_of(part: pd.DataFrame, tokens: list[str], path: Path) -> pd.DataFrame:
    part = part.rename(columns=lambda name: str(name).strip().lower())
    if part.index.name == "cell":
        part = part.reset_index()
    # "Unnamed" is pandas' own row numbers.
    rest = [
        name for name in part if name not in _NOT_DIMENSIONS and not name.startswith("unnamed:")
    ]
    if "cell" not in part or not rest:
        raise InputError(
            f"{path.name} needs a comma-separated header with `cell`, as `sitekin cells` writes "
            "it, and a column for each dimension."
        )
    if stray := [name for name in rest if not name[-1:].isdigit()]:
        raise InputError(
            f"{path.name} has columns that are not numbered as dimensions are (d0, d1 and so on): "
            f"{', '.join(stray[:10])}. Remove or rename them."
        )
    part.index = part["cell"].astype(str).str.strip().str.lower()
    return part.loc[part.index.isin(tokens), rest]
