"""Which parts of a raster to read, so that a look at it takes seconds at any size."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from sitekin.errors import InputError

_SIDE_PX = 2048
_THINNED_UP_TO = 1.5e9
"""The most values in a raster that is sampled by thinning, which decodes nearly all of them."""
_DECODED_PX, _MOST_PATCHES, _PATCH_PX = 2e8, 256, 128
_LISTED_UP_TO = 300_000
_LARGEST_BLOCK_MB = 1_000


def refuse_huge_blocks(path: Path, dataset: DatasetReader) -> None:
    """No pixel can be read without the whole of its block."""
    if not dataset.count:
        return
    bits = int(re.findall(r"\d+", dataset.dtypes[0])[0])  # NumPy lacks GDAL's complex_int16
    if math.prod(dataset.block_shapes[0]) * (bits // 8) > _LARGEST_BLOCK_MB * 1e6:
        raise InputError(
            f"{path.name} is stored in blocks of over {_LARGEST_BLOCK_MB:,} MB. "
            "Save it as a tiled GeoTIFF."
        )


def is_huge(dataset: DatasetReader) -> bool:
    """Whether a pass over all of it would take too long for a mere look."""
    return math.prod(dataset.shape) * dataset.count > _THINNED_UP_TO


def sampled_parts(dataset: DatasetReader) -> list[dict[str, Any]]:
    """The arguments of some reads of one width: all of it thinned, or patches all over it."""
    if not is_huge(dataset):
        return [{"out_shape": tuple(min(side, _SIDE_PX) for side in dataset.shape)}]
    return [{"window": window} for window in patches(dataset)]


def patches(dataset: DatasetReader) -> list[Window]:
    """Small windows of one size, in blocks that are drawn from those that the file stores."""
    block, shape = np.array(dataset.block_shapes[0]), np.array(dataset.shape)
    rows, cols = (-(-shape // block)).tolist()
    count = int(np.clip(_DECODED_PX / block.prod(dtype=float) / dataset.count, 1, _MOST_PATCHES))
    random, size = np.random.default_rng(0), np.minimum(np.minimum(block, _PATCH_PX), shape)
    drawn = random.choice(rows * cols, min(rows * cols, _LISTED_UP_TO), replace=False).tolist()
    blocks = [divmod(number, cols) for number in drawn]
    if dataset.driver == "GTiff":  # a sparse one leaves out the blocks that have no data
        stored = (at for at in blocks if _is_stored(dataset, *at))
        blocks = [at for _, at in zip(range(count), stored, strict=False)] or blocks[:1]
    corners = np.array(blocks[:count]) * block + (block - size) // 2
    height, width = size.tolist()
    return [Window(col, row, width, height) for row, col in corners.clip(0, shape - size).tolist()]


def _is_stored(dataset: DatasetReader, row: int, col: int) -> bool:
    return bool(dataset.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=1))
