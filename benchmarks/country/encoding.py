"""The speed of dense encoding on one core, beside the same encoder run window by window.

python benchmarks/encoding.py ATLAS
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import rasterio
import torch

from sitekin.atlas import manifest as files
from sitekin.atlas.catalogue import find_atlas
from sitekin.atlas.reader import AtlasData, FeatureData, read_atlas
from sitekin.encoders.channels import to_channels
from sitekin.encoders.dense import REACH_PX, embed, narrow
from sitekin.encoders.model import Encoder
from sitekin.encoders.weights import load_encoder
from sitekin.grid import s2
from sitekin.grid.pixels import MARGIN_PX, Tile
from sitekin.layers.geotiff import read_tile

TILE_PX = 1024
WINDOWS = 1024
REPEATS = 7


def median_seconds(work: Callable[[], object]) -> float:
    """The median time of several runs."""
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def rates(atlas: AtlasData, data: FeatureData) -> tuple[int, float, float]:
    """For the tile in the middle of the atlas: its cells, and cells a second by both ways."""
    grid, record = atlas.manifest.grid, data.record.encoder
    middle = Tile(grid.height // 2, grid.width // 2, 0, 0).grown(TILE_PX // 2)
    around = middle.grown(MARGIN_PX)
    with rasterio.open(data.folder / files.LAYER) as layer:
        pixels = read_tile(layer, around)[0]
    lat, lon = s2.cell_centres(atlas.cells)
    rows, cols = grid.window_centres(lat=lat, lon=lon)
    centres = np.column_stack([rows - middle.row, cols - middle.col])
    chosen = ((centres >= 0) & (centres < TILE_PX)).all(axis=1) & data.has_data(slice(None))
    centres, means = centres[chosen] + MARGIN_PX, data.values[data.record.feature.name][chosen]
    weights = data.folder / files.WEIGHTS
    encoder = load_encoder(weights, record.training).cpu()
    assert isinstance(encoder, Encoder), "only Sitekin's own encoders run densely"

    def densely() -> None:
        narrow(encoder, *embed(encoder, pixels, centres[:, 0], centres[:, 1], means))

    @torch.inference_mode()
    def window_by_window() -> None:
        for batch in np.array_split(np.arange(WINDOWS), WINDOWS // 128):
            tiles = (Tile(row, col, 0, 0).grown(REACH_PX) for row, col in centres[batch].tolist())
            windows = np.stack([pixels[tile.within(Tile(0, 0, 0, 0))] for tile in tiles])
            maps = to_channels(encoder.even_out(torch.from_numpy(windows)))
            encoder(maps, torch.from_numpy(means[batch]))

    cells = len(means)
    return cells, cells / median_seconds(densely), WINDOWS / median_seconds(window_by_window)


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas")
    atlas = read_atlas(find_atlas(parser.parse_args().atlas))
    torch.set_num_threads(1)
    print("| Feature | Cells in the tile | Dense, cells/s | Window by window, cells/s |")
    print("| --- | --- | --- | --- |")
    for name, data in atlas.features.items():
        cells, dense, single = rates(atlas, data)
        print(f"| {name} | {cells:,} | {round(dense, -2):,.0f} | {round(single, -2):,.0f} |")


if __name__ == "__main__":
    main()
