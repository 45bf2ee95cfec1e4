"""A surface through measured points or contour lines."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import QhullError

from sitekin.errors import InputError
from sitekin.geo.grid import Grid, Tile
from sitekin.io.raster.geotiff import read_tile, write_layer
from sitekin.io.vector.shapes import Shapes
from sitekin.types import Floats

MOST_POINTS = 5_000_000
_TILE_PX = 1024


@dataclass(frozen=True)
class Surface:
    """A finished surface on the grid."""

    path: Path

    def draw(self, grid: Grid, tile: Tile) -> Floats:
        """A tile of the surface."""
        with rasterio.open(self.path) as dataset:
            return read_tile(dataset, tile)[0]


def interpolate(shapes: Shapes, name: str, grid: Grid, path: Path) -> None:
    """Writes flat triangles between the shapes' values, with no data beyond the outermost."""
    geometries, values = shapes.within(None)
    dense = shapely.segmentize(geometries, 2 * grid.pixel_m)
    points, shape = shapely.get_coordinates(dense, return_index=True)
    table = pd.DataFrame(np.column_stack([points, values[shape]]))
    merged = table.groupby(list(np.floor(points / grid.pixel_m).T)).mean().to_numpy()
    if len(merged) > MOST_POINTS:
        raise InputError(
            f"{name} has values in over {MOST_POINTS:,} pixels, too many to interpolate. "
            "Make a raster of it first."
        )
    try:
        surface = LinearNDInterpolator(merged[:, :2], merged[:, 2])
    except QhullError:
        raise InputError(
            f"{name} needs three points near the region, not in one line, to span a surface."
        ) from None

    def drawn(tile: Tile) -> tuple[Tile, Floats]:
        rows, cols = np.indices(tile.shape) + 0.5
        return tile, surface(*grid.transform(tile) @ (cols, rows)).astype("f4")[None]

    write_layer(path, grid, 1, map(drawn, grid.whole.split(_TILE_PX)))
