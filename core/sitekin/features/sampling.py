"""Reading a layer at cells: the mean over each window, and the cell's own values."""

from dataclasses import dataclass

import numpy as np

from sitekin.geo.grid import Grid
from sitekin.geo.s2 import CELL_M
from sitekin.types import Floats, Ints, Mask

_SETTLED_ACROSS_M = 400
_SETTLED_KM_PER_KM2 = 6
"""Over twice what one road through the square gives, so that a country lane settles nothing."""
_SETTLED_BUILT_UP_PERCENT = 12
"""Over twice what one road through the square covers."""
_FLAT_DEG = 0.5


@dataclass(frozen=True)
class CellPixels:
    """The centres of cells in an array of pixels, at least half a window from its edges."""

    rows: Floats
    cols: Floats
    grid: Grid
    north_deg: Floats
    """The bearing of true north on the grid."""

    def mean(self, pixels: Floats, across_m: float) -> Floats:
        """The mean over the valid pixels of a square; NaN where under half of them are valid."""
        side = int(np.clip(round(across_m / self.grid.pixel_m), 1, self.grid.margin_px))
        top, left = (np.rint(at - side / 2).astype(int) for at in (self.rows, self.cols))
        valid = ~np.isnan(pixels)
        count = _box_sums(valid, top, left, side)
        total = _box_sums(np.where(valid, pixels, 0), top, left, side)
        return np.where(2 * count >= side**2, total / np.maximum(count, 1), np.nan)

    def window_mean(self, pixels: Floats) -> Floats:
        """The mean over each cell's window."""
        return self.mean(pixels, 1000 * self.grid.window_km)


def plain_values(bands: Floats, spots: CellPixels) -> list[Floats]:
    """The layer's mean over the cell."""
    return [spots.mean(bands[0], CELL_M)]


def terrain_values(bands: Floats, spots: CellPixels) -> list[Floats]:
    """Elevation, slope in degrees, and the bearing that the ground faces (NaN where flat)."""
    rise_south, rise_east = np.gradient(bands[0], spots.grid.pixel_m)
    slope = np.degrees(np.arctan(np.hypot(rise_south, rise_east)))
    fall_north, fall_east = spots.mean(rise_south, CELL_M), -spots.mean(rise_east, CELL_M)
    aspect = (np.degrees(np.arctan2(fall_east, fall_north)) - spots.north_deg) % 360
    is_flat = np.hypot(fall_north, fall_east) < np.tan(np.radians(_FLAT_DEG))
    elevation = spots.mean(bands[0], CELL_M)
    return [elevation, spots.mean(slope, CELL_M), np.where(is_flat, np.nan, aspect)]


def road_values(bands: Floats, spots: CellPixels) -> list[Floats]:
    """Plain km of road per km², and 1 where streets are as dense as in a settlement."""
    around = spots.mean(bands[-1], _SETTLED_ACROSS_M)
    return [spots.mean(bands[-1], CELL_M), np.heaviside(around - _SETTLED_KM_PER_KM2, 1)]


def cover_values(bands: Floats, spots: CellPixels) -> list[Floats]:
    """Tree cover, built-up land, and 1 where there is as much of that as in a settlement."""
    around = spots.mean(bands[1], _SETTLED_ACROSS_M)
    own = [spots.mean(band, CELL_M) for band in bands]
    return [*own, np.heaviside(around - _SETTLED_BUILT_UP_PERCENT, 1)]


def window_mean(bands: Floats, spots: CellPixels) -> Floats:
    """The first band's mean over each window."""
    return spots.window_mean(bands[0])


def class_shares(pixels: Floats, classes: Floats, spots: CellPixels) -> Floats:
    """Shape (cells, classes): each one's share of the window."""
    shares = np.zeros((len(spots.rows), len(classes)), "f4")
    for n in np.flatnonzero(np.isin(classes, pixels)):
        shares[:, n] = spots.window_mean(np.where(np.isnan(pixels), pixels, pixels == classes[n]))
    return shares


def class_variety(bands: Floats, spots: CellPixels) -> Floats:
    """How many equally common classes would make a window as mixed as it is."""
    classes = np.unique(bands[0][~np.isnan(bands[0])])
    sameness = np.square(class_shares(bands[0], classes, spots)).sum(axis=1)
    return 1 / np.where(sameness > 0, sameness, np.nan)


def class_values(bands: Floats, spots: CellPixels) -> list[Floats]:
    """The class at the cell's centre."""
    return [bands[0][spots.rows.astype(int), spots.cols.astype(int)]]


def _box_sums(pixels: Floats | Mask, top: Ints, left: Ints, side: int) -> Floats:
    table = np.zeros((pixels.shape[0] + 1, pixels.shape[1] + 1))
    np.cumsum(pixels, axis=1, dtype="f8", out=table[1:, 1:])
    np.cumsum(table, axis=0, out=table)
    bottom, right = top + side, left + side
    return table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
