"""The pixels around a sample of cells, read on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from sitekin.geo.grid import Grid, Tile
from sitekin.io.raster.geotiff import read_tile
from sitekin.types import Floats, Ints, Mask

_BATCH = 128


@dataclass(frozen=True)
class Windows:
    """Places in a finished layer."""

    layer: Path
    grid: Grid
    centres: Ints
    """Shape (n, 2): the row and column of each window's central pixel corner."""
    means: Floats
    """The layer's mean over each window."""
    bands: int = 1
    hidden: Callable[[Tile], Mask] | None = None
    """Tells which of a tile's pixels must read as no data."""

    def __len__(self) -> int:
        return len(self.centres)

    def take(self, indexes: Ints | Mask | slice) -> "Windows":
        """Some of the windows."""
        return replace(self, centres=self.centres[indexes], means=self.means[indexes])

    def read(self, indexes: Ints, side: int | None = None) -> Floats:
        """Windows or larger squares, shape (n, bands, side, side), with NaN for no data."""
        side = side or self.grid.window_px
        squares = np.empty((len(indexes), self.bands, side, side), "f4")
        for square, (row, col) in zip(squares, self.centres[indexes].tolist(), strict=True):
            tile = Tile(row, col, 0, 0).grown(side // 2)
            square[:] = read_tile(self._dataset, tile)[: self.bands]
            if self.hidden:
                square[:, self.hidden(tile)] = np.nan
        return squares

    def batches(self, side: int | None = None) -> Iterator[Floats]:
        """All squares, in order."""
        for start in range(0, len(self), _BATCH):
            yield self.read(np.arange(start, min(start + _BATCH, len(self))), side)

    @cached_property
    def _dataset(self) -> DatasetReader:
        return rasterio.open(self.layer)  # kept open, so that GDAL keeps its decoded blocks
