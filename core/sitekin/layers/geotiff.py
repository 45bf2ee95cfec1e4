"""Finished layers as cloud-optimised GeoTIFFs: float32, with NaN for no data."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.io import DatasetReader
from rasterio.windows import Window

from sitekin.grid.pixels import Grid, Tile
from sitekin.types import Floats

_BLOCK_PX = 256


def write_layer(
    path: Path,
    grid: Grid,
    bands: int,
    tiles: Iterable[tuple[Tile, Floats]],
    scratch: Path,
    *,
    is_classes: bool = False,
) -> None:
    """Joins tiles of shape (bands, height, width). GDAL needs a plain copy first, at `scratch`."""
    with rasterio.open(
        scratch,
        "w",
        driver="GTiff",
        count=bands,
        height=grid.height,
        width=grid.width,
        dtype="float32",
        nodata=np.nan,
        crs=grid.crs,
        transform=grid.transform(grid.whole),
        tiled=True,
        sparse_ok=True,
        bigtiff="if_safer",
    ) as plain:
        for tile, pixels in tiles:
            plain.write(pixels, window=Window(tile.col, tile.row, tile.width, tile.height))
    rasterio.shutil.copy(
        scratch,
        path,
        driver="COG",
        compress="deflate",
        level=1,
        predictor="floating_point",
        blocksize=_BLOCK_PX,
        overview_resampling="mode" if is_classes else "average",
        bigtiff="if_safer",
    )
    scratch.unlink()


def read_tile(layer: DatasetReader, tile: Tile) -> Floats:
    """A tile of shape (bands, height, width), with NaN beyond the layer's edges."""
    pixels = np.full((layer.count, *tile.shape), np.nan, "f4")
    if part := tile.overlap(Tile(0, 0, *layer.shape)):
        window = Window(part.col, part.row, part.width, part.height)
        pixels[:, *part.within(tile)] = layer.read(window=window)
    return pixels
