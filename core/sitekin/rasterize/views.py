"""A picture's place on the ground, and an atlas's layers as seen in it."""

import io
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from scipy.ndimage import map_coordinates

from sitekin.geo.grid import DEGREES, Grid, Tile, transformer
from sitekin.io.raster.geotiff import read_tile
from sitekin.types import Bounds, Floats

MERCATOR = "EPSG:3857"
TILE_PX = 256
_HALF_WORLD_M = math.pi * 6_378_137
_LATTICE = 17  # the projection is worked out at this many points a side, and interpolated


@dataclass(frozen=True)
class View:
    """A picture of `shape` pixels that shows a box in some CRS."""

    grid: Grid
    crs: str
    bounds: Bounds
    shape: tuple[int, int]

    @classmethod
    def of_tile(cls, grid: Grid, *, z: int, x: int, y: int) -> "View":
        """An XYZ web map tile."""
        side = 2 * _HALF_WORLD_M / 2**z
        west, north = x * side - _HALF_WORLD_M, _HALF_WORLD_M - y * side
        return cls(grid, MERCATOR, (west, north - side, west + side, north), (TILE_PX, TILE_PX))

    @classmethod
    def of_box(cls, grid: Grid, degrees: Bounds, longer_px: int) -> "View":
        """A web map of a box in degrees."""
        west, south, east, north = transformer(DEGREES, MERCATOR).transform_bounds(*degrees)
        scale = longer_px / max(east - west, north - south)
        shape = math.ceil((north - south) * scale), math.ceil((east - west) * scale)
        return cls(grid, MERCATOR, (west, south, east, north), shape)

    @classmethod
    def of_window(
        cls, grid: Grid, *, lat: float, lon: float, side_px: int, side_km: float = 0
    ) -> "View":
        """The window around a cell's centre, or a square of another size."""
        square = grid.square(lat=lat, lon=lon, side_km=side_km or grid.window_km)
        return cls(grid, grid.crs, square, (side_px, side_px))

    def degrees(self) -> tuple[Floats, Floats]:
        """The latitude and longitude of each pixel's centre."""
        (x, y), to_degrees = self._centres(*self.shape), transformer(self.crs, DEGREES).transform
        if self.crs == MERCATOR:  # a column has one longitude, and a row one latitude
            lon, lat = np.meshgrid(to_degrees(x[0], y[0])[0], to_degrees(x[:, 0], y[:, 0])[1])
        else:
            lon, lat = to_degrees(x, y)
        return lat, lon

    @cached_property
    def on_grid(self) -> Floats:
        """The grid's fractional row and column at each pixel's centre, shape (2, height, width)."""
        at = np.meshgrid(*(np.linspace(0, _LATTICE - 1, n) for n in self.shape), indexing="ij")
        return np.stack([map_coordinates(axis, at, order=1) for axis in self._lattice])

    @cached_property
    def extent(self) -> Tile | None:
        """The grid's pixels that the view shows, if any."""
        first, last = self._lattice.min(axis=(1, 2)), self._lattice.max(axis=(1, 2))
        corner, shape = np.floor(first).astype(int), np.ceil(last - first).astype(int)
        seen = Tile(*corner.tolist(), *shape.tolist())
        return seen.grown(math.ceil(self.zoom_out) + 1).overlap(self.grid.whole)

    @cached_property
    def zoom_out(self) -> float:
        """How many of the grid's pixels one of the view's spans."""
        steps = np.hypot(*np.diff(self._lattice, axis=2))
        return float(np.median(steps)) * (_LATTICE - 1) / max(self.shape[1] - 1, 1)

    @property
    def metres_per_px(self) -> float:
        """The scale on the ground."""
        return self.zoom_out * self.grid.pixel_m

    def to_pixels(self, points: Floats) -> Floats:
        """From (x, y) in the grid's metres to (column, row) in the picture."""
        x, y = transformer(self.grid.crs, self.crs).transform(points[:, 0], points[:, 1])
        (west, south, east, north), (height, width) = self.bounds, self.shape
        cols, rows = (x - west) / (east - west) * width, (north - y) / (north - south) * height
        return np.column_stack([cols, rows])

    @cached_property
    def _lattice(self) -> Floats:
        x, y = self._centres(_LATTICE, _LATTICE)
        lon, lat = transformer(self.crs, DEGREES).transform(x, y)
        return np.nan_to_num(self.grid.locate(lat=lat, lon=lon), posinf=1e9, neginf=-1e9)

    def _centres(self, rows: int, cols: int) -> tuple[Floats, Floats]:
        """Evenly spaced points from the first pixel's centre to the last one's."""
        (west, south, east, north), (height, width) = self.bounds, self.shape
        half_x, half_y = (east - west) / width / 2, (north - south) / height / 2
        x, y = np.meshgrid(
            np.linspace(west + half_x, east - half_x, cols),
            np.linspace(north - half_y, south + half_y, rows),
        )
        return x, y


@dataclass(frozen=True)
class Cutout:
    """The part of a layer under a view, at about the view's resolution."""

    pixels: Floats
    pixel_m: float
    at: Floats
    """The fractional position in `pixels` of each of the view's pixels."""

    @classmethod
    def read(cls, layer: Path, view: View) -> "Cutout":
        """Reads a layer's first band. Zoomed out, that is one of its averaged overviews."""
        if level := int(math.log2(max(view.zoom_out, 1))):
            with rasterio.open(layer) as full:
                level = min(level, len(full.overviews(1)))
        with rasterio.open(layer, **({"overview_level": level - 1} if level else {})) as dataset:
            scale = np.divide(dataset.shape, view.grid.whole.shape)
            seen = view.extent or Tile(0, 0, 0, 0)
            first = (scale * (seen.row, seen.col)).astype(int)
            tile = Tile(*first.tolist(), *(scale * seen.shape).astype(int).tolist()).grown(5)
            pixels = read_tile(dataset, tile)[0]
        corner = np.array([tile.row, tile.col]) + 0.5
        at = view.on_grid * scale[:, None, None] - corner[:, None, None]
        return cls(pixels, view.grid.pixel_m / scale.mean(), at)

    def show(self, values: Floats | None = None, *, smooth: bool = True) -> Floats:
        """The pixels, or values worked out from them, in the view. NaN where there is no data."""
        values = self.pixels if values is None else values
        return map_coordinates(values, self.at, order=int(smooth), cval=np.nan)


def to_png(image: Image.Image) -> bytes:
    """A PNG, packed for speed rather than size."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=2)
    return buffer.getvalue()
