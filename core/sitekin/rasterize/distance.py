"""Exact distance to water, a tile at a time, however far away the water is.

A first pass keeps each tile's shore pixels. The second finds every pixel's nearest shore pixel
among those of all the tiles that could hold it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

from sitekin.geo.grid import Tile
from sitekin.types import Floats, Ints, Mask

_COARSEST_STEP = 32


def shore_pixels(wet: Mask, tile: Tile) -> Ints:
    """The grid's (row, column) of each wet pixel that touches dry land or the tile's edge."""
    return (np.argwhere(wet & ~binary_erosion(wet)) + np.array([tile.row, tile.col])).astype("i4")


def distance_px(
    tile: Tile, wet: Mask, shore_tiles: Sequence[Tile], load_shore: Callable[[Tile], Ints]
) -> Floats:
    """The distance in pixels from each of a tile's pixels to the nearest wet one.

    `shore_tiles` are the tiles that have any shore, of which there must be at least one.
    `load_shore` gives the `shore_pixels` of one of them.
    """
    step = _COARSEST_STEP
    rows = tile.row + np.arange(-(-tile.height // step) * step + 1)
    cols = tile.col + np.arange(-(-tile.width // step) * step + 1)
    lattice = np.stack(np.meshgrid(rows[::step], cols[::step], indexing="ij"), axis=-1)

    shore = _shore_in_reach(lattice, shore_tiles, load_shore)
    tree = KDTree(shore, balanced_tree=False)
    nearest = tree.query(lattice)[1]
    while step > 1:
        half = step // 2
        nearest = _halve_step(nearest, tree, rows[::half], cols[::step], axis=0)
        nearest = _halve_step(nearest, tree, rows[::half], cols[::half], axis=1)
        step = half

    nearest = nearest[: tile.height, : tile.width]
    down = shore[:, 0][nearest] - rows[: tile.height, None]
    across = shore[:, 1][nearest] - cols[: tile.width]
    return np.where(wet, 0, np.sqrt(down**2 + across**2)).astype("f4")


def _halve_step(nearest: Ints, tree: KDTree, rows: Ints, cols: Ints, axis: int) -> Ints:
    """Fills in the points halfway between known ones.

    The area nearest to one shore pixel is convex, so between two points that share their nearest
    there is nothing to look up.
    """
    finer = np.empty((len(rows), len(cols)), nearest.dtype)
    lines, known = np.moveaxis(finer, axis, 0), np.moveaxis(nearest, axis, 0)
    lines[::2] = known
    lines[1::2] = np.where(known[:-1] == known[1:], known[1:], -1)
    row, col = np.nonzero(finer < 0)
    finer[row, col] = tree.query(np.column_stack([rows[row], cols[col]]))[1]
    return finer


def _shore_in_reach(
    lattice: Ints, shore_tiles: Sequence[Tile], load_shore: Callable[[Tile], Ints]
) -> Ints:
    """All shore pixels that can be the nearest to some pixel within the lattice."""
    first, last = lattice[0, 0], lattice[-1, -1]

    def gap(low: Ints, high: Ints) -> Floats:
        return np.linalg.norm(np.maximum(0, np.maximum(low - last, first - high)), axis=-1)

    corners = np.array([(other.row, other.col) for other in shore_tiles])
    gaps = gap(corners, corners + [other.shape for other in shore_tiles])
    found, known, reach = [], np.full(lattice.shape[:2], np.inf), np.inf
    for index in np.argsort(gaps):
        if gaps[index] > reach:
            break
        shore = load_shore(shore_tiles[index])
        if len(shore := shore[gap(shore, shore) <= reach]):
            found.append(shore)
            known = np.minimum(known, KDTree(shore, balanced_tree=False).query(lattice)[0])
            reach = known.max() + _COARSEST_STEP
    return np.concatenate(found)
