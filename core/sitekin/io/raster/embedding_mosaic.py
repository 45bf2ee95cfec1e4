"""Files of pixel embeddings, read onto the grid as one layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine

from sitekin.errors import InputError
from sitekin.geo.grid import Grid, Tile, transformer
from sitekin.io.crs import placed_raster
from sitekin.io.raster.embeddings import open_embeddings
from sitekin.io.raster.files import refuse_stacked
from sitekin.io.raster.quantisation import ALPHAEARTH_BANDS, TESSERA_BANDS, describe
from sitekin.io.source import ReadOptions
from sitekin.pca import oriented, principal_axes
from sitekin.types import Floats, Mask, Note

BLOCK_PX = 256
"""The side of the block of pixels that is held in memory at once, with all of its bands."""
_SOURCE_BLOCK_PX = 512
_SUFFIXES = (".tif", ".tiff")
_LANDMASKS = "global_0.1_degree_tiff_all"
_SAMPLED_WINDOWS = 32


@dataclass(frozen=True)
class EmbeddingFile:
    """Where a file lies, and how its values are stored."""

    path: Path
    crs: str
    transform: Affine
    footprint: shapely.Geometry
    encoding: str


@dataclass(frozen=True, eq=False)
class EmbeddingMosaic:
    """Each pixel of the grid takes the vector under its centre, so that no vectors are mixed."""

    files: tuple[EmbeddingFile, ...]
    bands: int
    axis: Floats | None = None
    """What `draw` projects the vectors on."""

    @property
    def footprint(self) -> shapely.Geometry:
        """The ground that the files span, in degrees."""
        return shapely.union_all([file.footprint for file in self.files])

    def read(self, grid: Grid, tile: Tile) -> tuple[Floats, Mask]:
        """Real values of shape (bands, height, width), and which pixels have data."""
        values, known = np.zeros((self.bands, *tile.shape), "f4"), np.zeros(tile.shape, bool)
        near = grid.outline(tile.grown(1))
        down, across = np.indices(tile.shape) + 0.5
        x, y = grid.transform(tile) @ (across, down)
        for file in self.files:
            if not file.footprint.intersects(near):
                continue
            at = ~file.transform @ transformer(grid.crs, file.crs).transform(x, y)
            cols, rows = np.floor(at).astype(int)
            with open_embeddings(file.path) as raster:
                if not (seen := Tile.around(rows, cols).overlap(raster.whole)):
                    continue
                for block in seen.split(_SOURCE_BLOCK_PX):
                    if (wanted := block.holds(rows, cols) & ~known).any():
                        stored, has_data = raster.read(block, file.encoding)
                        under = rows[wanted] - block.row, cols[wanted] - block.col
                        values[:, wanted], known[wanted] = stored[:, *under], has_data[under]
        values[:, ~known] = 0
        return values, known

    def with_axis(self, grid: Grid, region: shapely.Geometry) -> "EmbeddingMosaic":
        """A copy whose `axis` is the first principal component of a sample of the region."""
        ground = gpd.GeoSeries([region & self.footprint])
        spots = ground.sample_points(_SAMPLED_WINDOWS, rng=0).get_coordinates().to_numpy()
        windows = (self.read(grid, grid.window(lat=lat, lon=lon)) for lon, lat in spots)
        pixels = np.hstack([np.zeros((self.bands, 2)), *(v[:, known] for v, known in windows)])
        axes, _ = principal_axes(pixels.T)
        return replace(self, axis=oriented(axes)[:, 0].astype("f4"))

    def draw(self, grid: Grid, tile: Tile) -> Floats:
        """The first principal component, which stands for the layer on maps and cards."""
        assert self.axis is not None
        pixels = np.empty(tile.shape, "f4")
        for block in tile.split(BLOCK_PX):
            values, known = self.read(grid, block)
            pixels[block.within(tile)] = np.where(known, np.tensordot(self.axis, values, 1), np.nan)
        return pixels


def holds_embeddings(path: Path) -> bool:
    """Whether a file or a folder has Tessera's arrays, or GeoTIFFs as deep as either product's."""
    if not (files := _files_in(path)):
        return False
    if (file := files[0]).suffix.lower() not in _SUFFIXES:
        return file.suffix.lower() == ".npy"
    try:
        with open_embeddings(file) as raster:
            return len(raster.bands) in (ALPHAEARTH_BANDS, TESSERA_BANDS)
    except InputError:  # such as a palette; the reader of plain rasters judges it
        return False


def inspect_embeddings(
    paths: Sequence[Path],
    fallback_crs: str | None,
    reading: ReadOptions,
    note: Note,
    *,
    may_overlap: bool = False,
) -> EmbeddingMosaic:
    """Places each file and finds its encoding. Files without any data are left out."""
    files, depths, readings = [], set(), set()
    for path in (file for given in paths for file in _files_in(given)):
        with open_embeddings(path) as raster:
            encoding = raster.encoding_for(reading.quantisation or "auto", raster.tiles())
        if not encoding:
            continue
        depths.add(len(raster.bands))
        readings.add(describe(raster.dtype, len(raster.bands), encoding))
        frame = raster
        if path.suffix.lower() == ".npy":
            with open_embeddings(_landmask(path)) as frame:
                if frame.whole != raster.whole:
                    raise InputError(f"{frame.path.name} does not fit the shape of {path.name}.")
        declared = reading.crs or frame.crs
        place = placed_raster(path, frame.transform, frame.whole.shape, declared, fallback_crs)
        files.append(EmbeddingFile(path, *place, encoding))
    if len(depths) != 1:
        problem = "mixes files with different numbers of bands" if depths else "holds no embeddings"
        raise InputError(f"{paths[0].name} {problem}. Give the files of one product and year.")
    if not may_overlap:
        refuse_stacked(paths[0], [(str(file.path), file.footprint) for file in files])
    note(f"{paths[0].name} was read as pixel embeddings: {'; '.join(sorted(readings))}.")
    return EmbeddingMosaic(tuple(files), depths.pop())


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = [file for file in sorted(path.rglob("*")) if not file.name.startswith(".")]
    arrays = [f for f in visible if f.suffix.lower() == ".npy" and not f.stem.endswith("_scales")]
    return arrays or [file for file in visible if file.suffix.lower() in _SUFFIXES]


def _landmask(array: Path) -> Path:
    """Tessera's arrays hold no position. The GeoTIFF of the same name does."""
    for folder in (array.parent, *(parent / _LANDMASKS for parent in array.parents[:4])):
        if (file := folder / f"{array.stem}.tiff").exists():
            return file
    raise InputError(
        f"{array.name} does not say where it lies. Put Tessera's land mask {array.stem}.tiff "
        "beside it, or download the tile as a GeoTIFF."
    )
