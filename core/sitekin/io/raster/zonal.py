"""Pooling a raster's pixels within polygons, a few tiles at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from sitekin.errors import InputError
from sitekin.geo.grid import Tile
from sitekin.io.raster.embeddings import EmbeddingRaster
from sitekin.pooling import Patch, width_of
from sitekin.types import Floats, Geometries, Ints, Mask, Progress

_TILE_PX = 128
_CACHED_BYTES = 2**28
_MOST_VALUES = 5 * 10**8  # in a polygon: 780 km² of 64 bands at 10 m
_MOST_RESULTS = 10**9
# Just off the centre, so that a border which runs through centres gives each pixel to one side.
_CENTRE_X, _CENTRE_Y = 0.5 + 1e-6, 0.5 + 3e-6


@dataclass(frozen=True, eq=False)
class ZonalStatistics:
    """The pooled pixels of polygons. Each array has a row for each polygon."""

    pooled: Floats
    """The statistics side by side; NaN for a polygon without data."""
    pixels: Ints
    coverage: Floats
    """The share of the polygon that has data."""
    is_touched: Mask
    """Whether it holds no pixel's centre, and took the pixels that it touches."""


def in_pixels(shapes: gpd.GeoSeries, raster: EmbeddingRaster) -> Geometries:
    """Valid polygons in columns and rows. What is no polygon, or is far off the map, is None."""
    moved = shapes.force_2d().to_crs(raster.crs)
    moved = moved.where(np.isfinite(moved.bounds).all(axis=1))
    outlines = moved.affine_transform((~raster.transform).to_shapely()).to_numpy()
    outlines = shapely.make_valid(outlines, method="structure", keep_collapsed=False)
    is_collection = shapely.get_type_id(outlines) == shapely.GeometryType.GEOMETRYCOLLECTION
    for n in np.flatnonzero(is_collection):
        outlines[n] = shapely.buffer(outlines[n], 0)  # drops its points and lines
    outlines[~(shapely.area(outlines) > 0)] = None
    return outlines


def tiles_under(outlines: Geometries, raster: EmbeddingRaster) -> Iterator[Tile]:
    """Pieces of the raster that polygons touch."""
    return (piece for outline in outlines if outline for piece in _pieces(outline, raster.whole))


def pool_zones(
    raster: EmbeddingRaster,
    encoding: str,
    outlines: Geometries,
    statistics: Sequence[str],
    progress: Progress,
) -> ZonalStatistics:
    """The statistics of the pixels whose centres lie in each polygon."""
    count, bands = len(outlines), len(raster.bands)
    width = width_of(statistics, bands)
    parts = shapely.intersection(outlines, shapely.box(0, 0, *raster.whole.shape[::-1]))
    areas = np.nan_to_num(shapely.area(parts))
    if count * width > _MOST_RESULTS:
        raise InputError(
            f"{count:,} polygons × {width:,} columns is over {_MOST_RESULTS:,} numbers. "
            "Split the polygons, or choose a smaller pooling."
        )
    if areas.max() * bands > _MOST_VALUES:
        raise InputError(
            f"Polygon {areas.argmax() + 1:,} covers {areas.max():,.0f} pixels, and at most "
            f"{_MOST_VALUES // bands:,} of {bands} bands can be pooled. Split it."
        )
    zones = ZonalStatistics(
        np.full((count, width), np.nan, "f4"),
        np.zeros(count, int),
        np.zeros(count),
        np.zeros(count, bool),
    )
    reader = _TileReader(raster, encoding)
    corners = np.nan_to_num(shapely.bounds(parts)[:, :2]) // _TILE_PX
    for done, n in enumerate(np.lexsort(corners.T), 1):  # neighbours share their tiles
        if areas[n]:
            masks = _centres_within(outlines[n], raster.whole)
            if not masks:
                masks, zones.is_touched[n] = _touched(outlines[n], raster.whole), True
            if masks and (patch := reader.patch(masks)):
                zones.pooled[n] = np.concatenate([patch.statistic(name) for name in statistics])
                zones.pixels[n] = len(patch.rows)
                inside = sum(mask.sum() for mask in masks.values())
                zones.coverage[n] = len(patch.rows) / inside * areas[n] / outlines[n].area
        if done % 100 == 0 or done == count:
            progress("Pooling", done, count)
    return zones


class _TileReader:
    """Gathers pixels from whole tiles, of which it keeps the latest."""

    def __init__(self, raster: EmbeddingRaster, encoding: str) -> None:
        self._whole, self._bands = raster.whole, len(raster.bands)
        kept = max(4, _CACHED_BYTES // (4 * self._bands * _TILE_PX**2))
        self._read = lru_cache(kept)(partial(raster.read, encoding=encoding))

    def patch(self, masks: dict[Tile, Mask]) -> Patch | None:
        """The masked pixels that have data, placed in the box around all masked pixels."""
        places = np.vstack([np.argwhere(m) + np.array([p.row, p.col]) for p, m in masks.items()])
        values, has_data = np.empty((self._bands, len(places)), "f4"), []
        filled = 0
        for piece, mask in masks.items():
            corner = piece.row // _TILE_PX * _TILE_PX, piece.col // _TILE_PX * _TILE_PX
            tile = Tile(*corner, _TILE_PX, _TILE_PX).overlap(self._whole) or piece
            (image, is_real), part = self._read(tile), piece.within(tile)
            found = image[:, *part][:, mask & is_real[part]]
            values[:, filled : filled + found.shape[1]] = found
            filled += found.shape[1]
            has_data.append(is_real[part][mask])
        places -= places.min(axis=0)
        height, width = (places.max(axis=0) + 1).tolist()
        rows, cols = places[np.concatenate(has_data)].T
        return Patch(values[:, :filled], rows, cols, (height, width)) if filled else None


def _pieces(outline: shapely.Geometry, whole: Tile) -> list[Tile]:
    left, top, right, bottom = outline.bounds
    row, col = math.floor(top), math.floor(left)
    box = Tile(row, col, math.ceil(bottom) - row, math.ceil(right) - col).overlap(whole)
    shapely.prepare(outline)
    return [piece for piece in box.split(_TILE_PX) if outline.intersects(piece.box)] if box else []


def _centres_within(outline: shapely.Geometry, whole: Tile) -> dict[Tile, Mask]:
    masks = {
        piece: shapely.contains_xy(
            outline,
            np.arange(piece.width) + (piece.col + _CENTRE_X),
            np.arange(piece.height)[:, None] + (piece.row + _CENTRE_Y),
        )
        for piece in _pieces(outline, whole)
    }
    shapely.destroy_prepared(outline)
    return {piece: mask for piece, mask in masks.items() if mask.any()}


def _touched(outline: shapely.Geometry, whole: Tile) -> dict[Tile, Mask]:
    burn = partial(geometry_mask, [outline], all_touched=True, invert=True)
    masks = {
        piece: burn(piece.shape, Affine.translation(piece.col, piece.row))
        for piece in _pieces(outline, whole)
    }
    return {piece: mask for piece, mask in masks.items() if mask.any()}
