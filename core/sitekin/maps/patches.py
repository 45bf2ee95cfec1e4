"""Pictures of one layer in the windows around cells, as an encoder sees it."""

from collections.abc import Sequence

import numpy as np
import rasterio
from PIL import Image

from sitekin.atlas import manifest as files
from sitekin.atlas.reader import AtlasData
from sitekin.grid import s2
from sitekin.layers.geotiff import read_tile
from sitekin.maps.colours import ramp

_ENLARGED = 2


def draw_windows(atlas: AtlasData, feature: str, cells: Sequence[str]) -> dict[str, Image.Image]:
    """A picture for each cell's token, all on one scale. Heights are shaded, to show their form."""
    data, grid = atlas.features[feature], atlas.manifest.grid
    lats, lons = s2.cell_centres(np.array([s2.from_token(cell) for cell in cells]))
    with rasterio.open(data.folder / files.LAYER) as layer:
        tiles = (grid.window(lat=lat, lon=lon) for lat, lon in zip(lats, lons, strict=True))
        windows = np.stack([read_tile(layer, tile)[0] for tile in tiles])
    known = windows[~np.isnan(windows)]
    low, high = np.percentile(known, [0, 99.5]) if len(known) else (0, 1)
    colours = ramp((windows - low) / max(high - low, 1e-6))
    if data.record.feature.window.unit == "m":
        south, east = np.gradient(windows, grid.pixel_m, axis=(1, 2))
        colours = colours + 70 * np.tanh(south + east)[..., None]
    pixels = np.nan_to_num(colours, nan=255).clip(0, 255).astype("u1")
    pixels = pixels.repeat(_ENLARGED, axis=1).repeat(_ENLARGED, axis=2)
    return {cell: Image.fromarray(each) for cell, each in zip(cells, pixels, strict=True)}
