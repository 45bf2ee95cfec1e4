"""A dataset that needs no network: land cover in the Langtang sample, from its own embeddings."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from rasterio.features import rasterize
from rasterio.transform import xy

from sitekin.atlas.catalogue import Sample, ready_sample
from sitekin.atlas.manifest import NO_CODE
from sitekin.atlas.reader import AtlasData, read_atlas
from sitekin.geo import s2
from sitekin.geo.grid import DEGREES, Grid, transformer
from sitekin.io.storage import atomic_write
from sitekin.research import cache
from sitekin.research.datasets.dataset import Dataset, Files
from sitekin.research.datasets.folders import own_splits
from sitekin.types import Ints, Progress

NAME = "langtang"
SOURCES = ("topography", "water", "roads")
"""Vegetation is drawn from the same woods as the labels, and would give them away."""

_COVERS = ("crop", "grass", "scrub", "wood")  # the map paints each over those before it
_CHIP_PX, _PIXEL_M = 8, 125


def read_langtang(seed: int, progress: Progress) -> Dataset:
    """Chips of 1 km that one kind of cover dominates. A pixel is the embedding of its cell."""
    progress("Preparing the sample", 0, 1)
    atlas = read_atlas(ready_sample(NAME))
    folder = cache.entry(NAME, atlas.path.name)
    if not folder.exists():
        with atomic_write(folder, parents=True) as partial:
            _cut_chips(atlas, partial)
    progress("Preparing the sample", 1, 1)
    index = pd.read_csv(folder / "chips.csv")
    ids, labels = index["id"].tolist(), index["label"].tolist()
    sources = {
        name: Files([folder / name / f"{chip}.tif" for chip in ids], "plain") for name in SOURCES
    }
    splits = own_splits([], labels, {}, index["lon"].to_numpy(), seed, progress)
    credit = "; ".join(atlas.manifest.credits)
    return Dataset("Langtang land cover", ids, labels, sources, splits, credit)


def _cut_chips(atlas: AtlasData, folder: Path) -> None:
    grid = Grid.around(atlas.outline, _PIXEL_M)
    to_metres = grid.transform(grid.whole)
    rows, cols = np.indices(grid.whole.shape)
    lon, lat = transformer(grid.crs, DEGREES).transform(*xy(to_metres, rows.ravel(), cols.ravel()))
    cells = atlas.rows_of(s2.cell_ids(lat=lat, lon=lon)).reshape(rows.shape)
    lon = lon.reshape(rows.shape)
    cover = _cover(grid, to_metres)
    chips = []
    for tile in grid.whole.split(_CHIP_PX):
        part = tile.within(grid.whole)
        counts = np.bincount(cover[part].ravel())
        if (
            (cells[part] < 0).any()
            or not (kind := counts.argmax())
            or counts[kind] <= _CHIP_PX**2 / 2
        ):
            continue
        chips.append(
            (name := f"{_COVERS[kind - 1]}_{tile.name}", _COVERS[kind - 1], lon[part].mean())
        )
        for source in SOURCES:
            codes = np.moveaxis(atlas.features[source].codes[cells[part]], 2, 0)
            (folder / source).mkdir(parents=True, exist_ok=True)
            with rasterio.open(
                folder / source / f"{name}.tif",
                "w",
                "GTiff",
                _CHIP_PX,
                _CHIP_PX,
                len(codes),
                grid.crs,
                grid.transform(tile),
                "int8",
                NO_CODE,
            ) as chip:
                chip.write(codes)
    pd.DataFrame(chips, columns=["id", "label", "lon"]).to_csv(folder / "chips.csv", index=False)


def _cover(grid: Grid, to_metres: Affine) -> Ints:
    """Each pixel's position in _COVERS, from 1. Snow and bare ground are 0."""
    shapes = gpd.read_file(Sample(NAME).source / "landcover.gpkg").to_crs(grid.crs)
    painted = [
        (shape, value)
        for kind, value in [*zip(_COVERS, range(1, 5), strict=True), ("snow", 0)]
        for shape in shapes.geometry[shapes["class"] == kind]
    ]
    return rasterize(painted, grid.whole.shape, transform=to_metres, dtype="uint8")
