"""The spatial hold-out: square blocks of the grid that no evaluated encoder sees."""

import math
from dataclasses import dataclass

import numpy as np

from sitekin.geo.grid import Tile
from sitekin.types import Ints, Mask

WINDOW_PX = 64
"""That of the paper, whose measures are defined for no other."""
HELD_OUT_SHARE = 0.2
_WANTED_BLOCKS = 50
_HALF = WINDOW_PX // 2


@dataclass(frozen=True, eq=False)
class Split:
    """Blocks of `block_px` pixels, anchored at the grid's origin."""

    block_px: int
    held_out: Mask
    """By block row and column, with a rim of blocks that are not."""
    buffered: bool
    """Whether training keeps off every pixel of every held-out window."""

    @classmethod
    def draw(cls, centres: Ints, rng: np.random.Generator) -> "Split":
        """Holds out whole blocks with about a fifth of the cells, given their window centres."""
        windows = len(np.unique(centres // WINDOW_PX @ [1 << 32, 1]))
        block_px = WINDOW_PX * int(np.clip(round(math.sqrt(windows / _WANTED_BLOCKS)), 2, 8))
        counts = np.zeros(centres.max(axis=0) // block_px + 3, int)
        np.add.at(counts, tuple((centres // block_px + 1).T), 1)
        order = rng.permutation(np.flatnonzero(counts))
        taken = abs(counts.flat[order].cumsum() - HELD_OUT_SHARE * len(centres)).argmin() + 1
        held_out = np.zeros(counts.shape, bool)
        held_out.flat[order[:taken]] = True
        with_buffer = cls(block_px, held_out, buffered=True)
        return cls(block_px, held_out, bool(with_buffer.is_training(centres).mean() >= 0.5))

    def block_of(self, centres: Ints) -> Ints:
        """A number for the block that holds each centre."""
        return np.ravel_multi_index(tuple(centres.T // self.block_px), self.held_out.shape)

    def is_test(self, centres: Ints) -> Mask:
        """Which centres lie in a held-out block."""
        return self._is_near(centres[:, 0], centres[:, 1], 0)

    def is_training(self, centres: Ints) -> Mask:
        """Which centres lie outside those blocks, and outside the buffer if there is one."""
        return ~self._is_near(centres[:, 0], centres[:, 1], WINDOW_PX * self.buffered)

    def hides(self, tile: Tile) -> Mask:
        """The pixels that training must not read, although a turned view could reach them."""
        rows, cols = np.ogrid[tile.row : tile.row + tile.height, tile.col : tile.col + tile.width]
        return self._is_near(rows, cols, _HALF * self.buffered)

    def _is_near(self, rows: Ints, cols: Ints, reach: int) -> Mask:
        """The reach is at most half a block, so the corners of a square find all under it."""
        height, width = self.held_out.shape
        near = [
            self.held_out[
                np.clip((rows + down) // self.block_px + 1, 0, height - 1),
                np.clip((cols + across) // self.block_px + 1, 0, width - 1),
            ]
            for down in {-reach, reach}
            for across in {-reach, reach}
        ]
        return np.any(near, axis=0)
