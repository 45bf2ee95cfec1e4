"""The stages that draw each feature's layer."""

import numpy as np

from sitekin.atlas import manifest as files
from sitekin.build.plan import WATER_REACH_PX, LayerPlan, Plan
from sitekin.build.workers import Workers
from sitekin.errors import InputError
from sitekin.grid.pixels import Tile
from sitekin.layers.burn import inside
from sitekin.layers.distance import distance_px, shore_pixels
from sitekin.layers.geotiff import write_layer
from sitekin.layers.rasters import Mosaic
from sitekin.types import Floats


def draw_layers(plan: Plan, tile_px: int, workers: Workers) -> None:
    """Writes each feature's GeoTIFF."""
    shores: dict[str, list[Tile]] = {}
    for layer in (layer for layer in plan.layers if layer.recipe.feature.is_distance):
        around = list(plan.grid.whole.grown(WATER_REACH_PX).split(tile_px))
        is_wet = workers.map("Finding water", _find_shore, [(layer, tile) for tile in around])
        if not any(is_wet):
            raise InputError(
                f"{layer.names[0]} has no water in or near the region. "
                "Check the file, or build without it."
            )
        shores[layer.recipe.feature.name] = [
            t for t, wet in zip(around, is_wet, strict=True) if wet
        ]
    tasks = [
        (layer, tile, shores.get(layer.recipe.feature.name))
        for layer in plan.layers
        for tile in plan.tiles
    ]
    workers.map("Drawing layers", _draw_tile, tasks)
    workers.map("Saving layers", _join_tiles, [(layer, plan.tiles) for layer in plan.layers])


def _source_pixels(layer: LayerPlan, tile: Tile) -> Floats:
    if isinstance(layer.source, Mosaic):
        return layer.source.draw(layer.grid, tile)
    assert layer.recipe.burn
    return layer.recipe.burn(layer.source, layer.grid, tile)


def _find_shore(layer: LayerPlan, tile: Tile) -> bool:
    shore = shore_pixels(_source_pixels(layer, tile) > 0, tile)
    np.save(layer.piece("shore", tile), shore)
    return len(shore) > 0


def _draw_tile(layer: LayerPlan, tile: Tile, shore_tiles: list[Tile] | None) -> None:
    pixels = _source_pixels(layer, tile)
    if shore_tiles:
        distance = distance_px(
            tile, pixels > 0, shore_tiles, lambda t: np.load(layer.piece("shore", t))
        )
        pixels = np.where(np.isnan(pixels), np.nan, distance * layer.grid.pixel_m / 1000)
    bands = pixels.reshape(-1, *tile.shape)
    if layer.coverage:
        bands[:, ~inside(np.array([layer.coverage]), layer.grid, tile)] = np.nan
    step = layer.recipe.step
    np.save(layer.piece("pixels", tile), (np.round(bands / step) * step).astype("f4"))


def _join_tiles(layer: LayerPlan, tiles: list[Tile]) -> None:
    pieces = {tile: layer.piece("pixels", tile) for tile in tiles}
    bands = len(np.load(pieces[tiles[0]], mmap_mode="r"))
    loaded = ((tile, np.load(piece)) for tile, piece in pieces.items())
    write_layer(layer.folder / files.LAYER, layer.grid, bands, loaded, layer.scratch / "plain.tif")
    for piece in pieces.values():
        piece.unlink()
