"""Raster files of any CRS, resolution and orientation, read onto the grid as one mosaic."""

import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import CRS
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.warp import reproject as warp
from rasterio.windows import Window

from sitekin.errors import InputError
from sitekin.grid.globe import area_km2
from sitekin.grid.pixels import DEGREES, Grid, Tile, reproject, transformer
from sitekin.layers.crs import bounds_in_degrees, file_crs
from sitekin.types import Floats

_FORMATS = "asc bil dem dt1 dt2 hgt img jp2 nc tif tiff vrt xyz"
_SUFFIXES = {f".{name}" for name in _FORMATS.split()}
# GDAL interpolates the projection along each row, which stays within a metre over this many pixels.
_BLOCK_PX = 256
_SOURCE_BLOCK_PX = 2048
_SAMPLE_PX = 2048
# What writers put in holes, often without saying so.
_FILLERS = (-99999, -32768, -32767, -9999, -999, 32767, 65535)


@dataclass(frozen=True)
class RasterFile:
    """What a raster's header says."""

    path: Path
    address: str
    """The name that GDAL opens, which differs from the path inside a zip."""
    crs: str
    transform: Affine
    shape: tuple[int, int]
    scale: float
    offset: float
    unit: str
    dtype: str
    nodata: float | None
    footprint: shapely.Geometry
    """In degrees."""

    @property
    def is_integer(self) -> bool:
        """Whether its values are whole numbers."""
        return "int" in self.dtype and self.scale == 1

    @property
    def pixel_m(self) -> float:
        """The side of a square with a pixel's area on the ground."""
        return 1000 * math.sqrt(area_km2(self.footprint) / math.prod(self.shape))

    def sample(self) -> Floats:
        """The pixels, thinned evenly if there are millions; NaN where there is no data."""
        # Overviews are often smoothed, which would hide that a raster is a mask.
        with rasterio.open(self.address, OVERVIEW_LEVEL="NONE") as dataset:
            return self.read(dataset, out_shape=tuple(min(n, _SAMPLE_PX) for n in self.shape))

    def read(self, dataset: DatasetReader, **part: object) -> Floats:
        """Pixels with their scale and offset applied; NaN where there is no data."""
        try:
            stored = dataset.read(1, masked=True, **part)
        except RasterioError:
            raise InputError(
                f"{self.path.name} is damaged or cut short. Download or export it again."
            ) from None
        hole = stored.mask | np.isin(stored.data, _FILLERS) | ~(np.abs(stored.data) < 1e30)
        return np.where(hole, np.nan, stored.data).astype("f4") * self.scale + self.offset


Conversion = Callable[[Floats, RasterFile], Floats]


def raster_addresses(path: Path) -> list[tuple[Path, str]]:
    """The rasters in a file, a zip or a folder, each with the name that GDAL opens it by."""
    if path.is_dir():
        visible = (
            file
            for file in sorted(path.rglob("*"))
            if file.is_file() and not file.name.startswith(".")
        )
        return [
            found
            for file in visible
            if file.suffix.lower() in _SUFFIXES | {".zip"}
            for found in raster_addresses(file)
        ]
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = [Path(name) for name in sorted(archive.namelist())]
        return [
            (path, f"/vsizip/{path.resolve()}/{member.as_posix()}")
            for member in members
            if member.suffix.lower() in _SUFFIXES and not member.name.startswith(".")
        ]
    return [(path, str(path.resolve()))]


def refuse_stacked(source: Path, files: Sequence[RasterFile]) -> None:
    """Downloads often put quality masks or a hillshade beside the tiles, on the same ground."""
    outlines = np.array([file.footprint for file in files])
    for a, b in shapely.STRtree(outlines).query(outlines).T:
        if a < b and (outlines[a] & outlines[b]).area > min(outlines[a].area, outlines[b].area) / 2:
            raise InputError(
                f"{source.name} has several rasters of the same ground, such as "
                f"{Path(files[a].address).name} and {Path(files[b].address).name}. "
                "Give the right files one by one, or move the others out."
            )


def inspect_raster(path: Path, address: str, fallback_crs: str | None) -> RasterFile:
    """Reads a raster's header, and refuses one that cannot be placed or has no single band."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = rasterio.open(address)
    except RasterioError:
        raise InputError(
            f"{path.name} cannot be read as a raster. Check that it is complete and in a format "
            "such as GeoTIFF. An .hgt tile must keep its name, such as N47E009.hgt."
        ) from None
    with dataset:
        bands = [kind for kind in dataset.colorinterp if kind != ColorInterp.alpha]
        if len(bands) != 1:
            raise InputError(
                f"{path.name} has {len(bands) or len(dataset.subdatasets)} bands. "
                "Save the one that holds the values as a file of its own."
            )
        if dataset.transform.is_identity:
            raise InputError(
                f"{path.name} does not say where it lies or in which coordinate system. "
                "Georeference it, or put its world file beside it."
            )
        height, width = dataset.shape
        corners = [
            dataset.transform @ at for at in [(0, 0), (width, 0), (width, height), (0, height)]
        ]
        outline = shapely.Polygon(corners)
        crs = file_crs(path, dataset.crs and dataset.crs.to_wkt(), outline.bounds, fallback_crs)
        box = bounds_in_degrees(path, crs, outline.bounds)
        heights = [axis.unit_name for axis in CRS(crs).axis_info if axis.direction == "up"]
        return RasterFile(
            path=path,
            address=address,
            crs=CRS(crs).to_2d().to_wkt(),
            transform=dataset.transform,
            shape=dataset.shape,
            scale=dataset.scales[0],
            offset=dataset.offsets[0],
            unit=(dataset.units[0] or next(iter(heights), "")).strip().lower(),
            dtype=dataset.dtypes[0],
            nodata=dataset.nodata,
            footprint=reproject(outline, crs, DEGREES) if box.geom_type == "Polygon" else box,
        )


@dataclass(frozen=True)
class Mosaic:
    """Raster files that make one layer. Where they overlap, the first with data counts."""

    files: tuple[RasterFile, ...]
    convert: Conversion
    """From a file's values to the layer's, applied before any resampling."""
    enlarge: Resampling
    shrink: Resampling = Resampling.average

    @property
    def footprint(self) -> shapely.Geometry:
        """The ground that the files span, in degrees."""
        return shapely.union_all([file.footprint for file in self.files])

    def draw(self, grid: Grid, tile: Tile) -> Floats:
        """The tile's pixels, float32, NaN where there is no data."""
        pixels = np.full(tile.shape, np.nan, "f4")
        near = grid.outline(tile.grown(_BLOCK_PX // 8))
        with ExitStack() as stack:
            opened = cache(lambda address: stack.enter_context(rasterio.open(address)))
            for sheet in _sheets([file for file in self.files if file.footprint.intersects(near)]):
                fineness = grid.pixel_m / sheet[0][0].pixel_m
                size = int(np.clip(_SOURCE_BLOCK_PX / fineness, 1, _BLOCK_PX))
                resampling = self.shrink if fineness > 0.9 else self.enlarge
                for block in tile.split(size):
                    target = pixels[block.within(tile)]
                    if (gaps := np.isnan(target)).any():
                        target[gaps] = self._warp(sheet, opened, grid, block, resampling)[gaps]
        return pixels

    def _warp(
        self,
        sheet: Sequence[tuple[RasterFile, Tile]],
        opened: Callable[[str], DatasetReader],
        grid: Grid,
        block: Tile,
        resampling: Resampling,
    ) -> Floats:
        first = sheet[0][0]
        wanted = _source_pixels(first, grid, block)
        source = np.full(wanted.shape, np.nan, "f4")
        for file, extent in reversed(sheet):
            if part := extent.overlap(wanted):
                window = Window.from_slices(*part.within(extent))
                values = self.convert(file.read(opened(file.address), window=window), file)
                np.copyto(source[part.within(wanted)], values, where=~np.isnan(values))
        target = np.full(block.shape, np.nan, "f4")
        if not np.isnan(source).all():
            warp(
                source,
                target,
                src_transform=first.transform @ Affine.translation(wanted.col, wanted.row),
                src_crs=first.crs,
                src_nodata=np.nan,
                dst_transform=grid.transform(block),
                dst_crs=grid.crs,
                dst_nodata=np.nan,
                resampling=resampling,
                # GDAL would size the kernel from each block's shape, and blocks would not join.
                XSCALE=1,
                YSCALE=1,
            )
        return target


def _sheets(files: list[RasterFile]) -> Iterator[list[tuple[RasterFile, Tile]]]:
    """Groups files whose pixels line up, so that they are resampled as one, without a seam."""
    while files:
        first, sheet, others = files[0], [], []
        for file in files:
            relative = ~first.transform @ file.transform
            col, row = round(relative.c), round(relative.f)
            height, width = file.shape
            misfit = max(
                math.dist(relative @ (x, y), (col + x, row + y))
                for x, y in [(0, 0), (width, 0), (0, height)]
            )
            if file.crs == first.crs and misfit < 0.01:
                sheet.append((file, Tile(row, col, height, width)))
            else:
                others.append(file)
        yield sheet
        files = others


def _source_pixels(file: RasterFile, grid: Grid, block: Tile) -> Tile:
    """The file's pixels under a block of the grid, with room for a resampling kernel."""
    west, south, east, north = grid.bounds(block.grown(2))
    x, y = np.meshgrid(np.linspace(west, east, 5), np.linspace(south, north, 5))
    cols, rows = ~file.transform @ transformer(grid.crs, file.crs).transform(x, y)
    row, col = math.floor(rows.min()), math.floor(cols.min())
    return Tile(row, col, math.ceil(rows.max()) - row, math.ceil(cols.max()) - col).grown(3)
