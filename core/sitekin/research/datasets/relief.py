"""Samples that need no download: the Langtang sample's shaded relief, with what it lies on."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from matplotlib.colors import LightSource
from PIL import Image

from sitekin.atlas import manifest as files
from sitekin.atlas.catalogue import ready_sample
from sitekin.atlas.reader import AtlasData, read_atlas
from sitekin.io.raster.geotiff import read_tile
from sitekin.io.storage import atomic_write
from sitekin.research import cache
from sitekin.research.datasets.langtang import NAME
from sitekin.research.datasets.samples import Samples, read_samples
from sitekin.types import Floats, Progress

CHIPS = 836
_CHIP_PX = 44
_SUNS_DEG = (315, 75, 195)


def read_relief(progress: Progress) -> Samples:
    """Chips of 1.1 km, lit from three sides as red, green and blue. No target is drawn in them."""
    progress("Preparing the sample", 0, 1)
    atlas = read_atlas(ready_sample(NAME))
    if not (folder := cache.entry("relief", atlas.path.name)).exists():
        with atomic_write(folder, parents=True) as partial:
            _cut_chips(atlas, partial)
    progress("Preparing the sample", 1, 1)
    found = read_samples(folder)
    return Samples("Langtang relief", found.files, found.tasks, "; ".join(atlas.manifest.credits))


def _cut_chips(atlas: AtlasData, folder: Path) -> None:
    grid = atlas.manifest.grid

    def layer(feature: str) -> Floats:
        with rasterio.open(atlas.features[feature].folder / files.LAYER) as opened:
            return read_tile(opened, grid.whole)[0]

    heights, trees = layer("topography"), layer("vegetation")
    south, east = np.gradient(heights, grid.pixel_m)
    slopes = np.degrees(np.arctan(np.hypot(south, east)))
    normals = np.dstack([-east, south, np.ones_like(east)]) * np.cos(np.radians(slopes))[..., None]
    light = normals @ np.transpose([LightSource(sun, 45).direction for sun in _SUNS_DEG])
    folder.mkdir()
    rows = []
    for tile in grid.whole.split(_CHIP_PX):
        part = tile.within(grid.whole)
        targets = [each[part].mean() for each in (heights, slopes, trees)]
        if tile.shape == (_CHIP_PX, _CHIP_PX) and np.isfinite(targets).all():
            picture = Image.fromarray((255 * light[part].clip(0, 1)).astype("u1"))
            picture.save(folder / f"{tile.name}.png")
            rows.append([tile.name, f"{tile.name}.png", *targets])
    index = pd.DataFrame(rows, columns=["id", "path", "elevation", "slope", "tree_cover"])
    index.to_csv(folder / "index.csv", index=False)
