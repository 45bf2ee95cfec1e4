"""The stages that find the region's cells, and give each its values and its town."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray

from sitekin.atlas import manifest as files
from sitekin.atlas.writer import Draft
from sitekin.build.plan import LayerPlan, Plan
from sitekin.build.workers import Workers
from sitekin.errors import InputError
from sitekin.grid import s2
from sitekin.grid.pixels import MARGIN_PX, Grid, Tile
from sitekin.layers.geotiff import read_tile
from sitekin.layers.measures import Spots
from sitekin.types import CellIds, Floats, Geometries, Ints


def survey_cells(
    plan: Plan, towns: gpd.GeoDataFrame, draft: Draft, workers: Workers
) -> tuple[list[Tile], gpd.GeoDataFrame]:
    """Writes the cell table. Returns the tiles and the towns that have cells."""
    tasks = []
    for tile in plan.tiles:
        outline = plan.grid.outline(tile.grown(1))
        near = np.sort(towns.sindex.query(outline))
        shapes = towns.geometry.to_numpy()[near]
        tasks.append((plan.layers, tile, plan.region & outline, near, shapes, draft.scratch))
    counts = workers.map("Measuring cells", _survey_tile, tasks)
    tiles = [tile for tile, count in zip(plan.tiles, counts, strict=True) if count]
    if not tiles:
        raise InputError(
            f"No cell of the region has data in half of its {plan.grid.window_km:g} km window. "
            "Give inputs that cover more ground, or a smaller --pixel-m."
        )

    ids = np.concatenate([np.load(ids_piece(draft.scratch, tile)) for tile in tiles])
    ids.sort()
    np.save(draft.folder / files.CELLS, ids)
    _join_values(plan.layers, tiles, draft)
    pieces = [(tile, _towns_piece(draft.scratch, tile)) for tile in tiles]
    join_pieces(draft, pieces, draft.scratch / files.CELL_TOWNS)

    # A neighbour that only touches the region has no cells, and is not one of its towns.
    cell_towns = np.load(draft.scratch / files.CELL_TOWNS)
    kept = np.unique(cell_towns[cell_towns >= 0])
    renumbered = np.where(cell_towns < 0, -1, np.searchsorted(kept, cell_towns))
    np.save(draft.folder / files.CELL_TOWNS, renumbered.astype("i4"))
    return tiles, towns.iloc[kept].reset_index(drop=True)


def measure_known_cells(plan: Plan, draft: Draft, workers: Workers) -> list[Tile]:
    """Writes the layers' values for the cells that the draft has. Returns the tiles with any."""
    tasks = [(plan.layers, tile, draft.folder / files.CELLS, draft.scratch) for tile in plan.tiles]
    counts = workers.map("Measuring cells", _measure_known, tasks)
    tiles = [tile for tile, count in zip(plan.tiles, counts, strict=True) if count]
    _join_values(plan.layers, tiles, draft)
    return tiles


def ids_piece(scratch: Path, tile: Tile) -> Path:
    """The file of a tile's cell ids, which all of its other pieces follow row by row."""
    return scratch / f"ids_{tile.name}.npy"


def join_pieces(draft: Draft, pieces: Iterable[tuple[Tile, Path]], path: Path) -> None:
    """Joins tiles' arrays on cell id, into one with a row for each of the atlas's cells."""
    cells = np.load(draft.folder / files.CELLS, mmap_mode="r")
    path.unlink(missing_ok=True)
    for tile, file in pieces:
        piece = np.load(file)
        if not path.exists():
            # Written out in full: a full disk is an error here, but a crash through a mapping.
            np.save(path, np.broadcast_to(piece[:1], (len(cells), *piece.shape[1:])))
        joined = np.load(path, mmap_mode="r+")
        joined[np.searchsorted(cells, np.load(ids_piece(draft.scratch, tile)))] = piece


def _join_values(layers: list[LayerPlan], tiles: list[Tile], draft: Draft) -> None:
    for layer in layers:
        pieces = [(tile, layer.piece("values", tile)) for tile in tiles]
        join_pieces(draft, pieces, layer.folder / files.VALUES)


def _towns_piece(scratch: Path, tile: Tile) -> Path:
    return scratch / f"towns_{tile.name}.npy"


def _survey_tile(
    layers: list[LayerPlan],
    tile: Tile,
    region: shapely.Geometry,
    towns: Ints,
    town_shapes: Geometries,
    scratch: Path,
) -> int:
    if region.is_empty:
        return 0
    ids, lat, lon = _cells_in(region, layers[0].grid, tile)
    tables = _measure(layers, tile, lat, lon)
    means = [table[layer.name] for layer, table in zip(layers, tables, strict=True)]
    keep = ~np.isnan(means).all(axis=0)
    for layer, table in zip(layers, tables, strict=True):
        np.save(layer.piece("values", tile), table[keep])
    np.save(ids_piece(scratch, tile), ids[keep])

    town_of = np.full(len(ids), -1, "i4")
    town, cell = shapely.STRtree(shapely.points(lon, lat)).query(town_shapes, "intersects")
    town_of[cell] = towns[town]
    np.save(_towns_piece(scratch, tile), town_of[keep])
    return int(keep.sum())


def _measure_known(layers: list[LayerPlan], tile: Tile, cells_file: Path, scratch: Path) -> int:
    grid, cells = layers[0].grid, np.load(cells_file, mmap_mode="r")
    ids, lat, lon = _cells_in(grid.outline(tile.grown(1)), grid, tile)
    keep = cells[np.minimum(np.searchsorted(cells, ids), len(cells) - 1)] == ids
    for layer, table in zip(layers, _measure(layers, tile, lat[keep], lon[keep]), strict=True):
        np.save(layer.piece("values", tile), table)
    np.save(ids_piece(scratch, tile), ids[keep])
    return int(keep.sum())


def _cells_in(region: shapely.Geometry, grid: Grid, tile: Tile) -> tuple[CellIds, Floats, Floats]:
    """The cells whose centres lie in both the region and the tile, with those centres."""
    ids = s2.cells_covering(region.bounds)
    lat, lon = s2.cell_centres(ids)
    keep = tile.holds(*grid.locate(lat=lat, lon=lon))
    shapely.prepare(region)
    keep[keep] = shapely.intersects_xy(region, lon[keep], lat[keep])
    return ids[keep], lat[keep], lon[keep]


def _measure(layers: list[LayerPlan], tile: Tile, lat: Floats, lon: Floats) -> list[NDArray[Any]]:
    grid, around = layers[0].grid, tile.grown(MARGIN_PX)
    rows, cols = grid.locate(lat=lat, lon=lon)
    north_rows, north_cols = grid.locate(lat=lat + 1e-4, lon=lon)
    north = np.degrees(np.arctan2(north_cols - cols, rows - north_rows))
    spots = Spots(rows - around.row, cols - around.col, grid.pixel_m, north)
    tables = []
    for layer in layers:
        with rasterio.open(layer.folder / files.LAYER) as dataset:
            bands = read_tile(dataset, around)
        recipe = layer.recipe
        columns = [recipe.window_value(bands, spots), *recipe.own_values(bands, spots)]
        fields = [(measure.name, "f4") for measure in (recipe.feature.window, *recipe.feature.own)]
        tables.append(np.rec.fromarrays(columns, dtype=fields).view(np.ndarray))
    return tables
