"""The encoder: 8 numbers for how much of a feature a window has, and 120 for its pattern.

Its first step is fixed, from pixels to a few channels on a coarser lattice.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, normalize

STRIDE = 4
"""Pixels to a step of the lattice: 100 m by default."""
MARGIN = 2
"""The steps that are lost at each edge."""
VALID, LEVEL, STEEPNESS = 0, 1, 2
PLAIN, DIRECTED = slice(1, 6), slice(6, 10)
"""Plain channels are a number at a place. Directed ones are pairs that turn with the land."""
AMOUNT_DIMS, PATTERN_DIMS = 8, 120
STORED_PATTERN_DIMS = 32

Pool = Callable[[Tensor, Tensor], Tensor]
"""From maps (n, h, w, channels) and where they are valid (n, h, w, 1), to the sums of their valid
values, shape (windows, rings, channels)."""

_WIDTH = 16
_FAINT = 0.05  # of the usual steepness: a direction in flatter windows counts for little


def to_channels(pixels: Tensor) -> Tensor:
    """Summarises pixels of shape (n, height, width), with NaN for no data.

    Returns:
        Shape (n, 10, height / STRIDE - 2 MARGIN, width / STRIDE - 2 MARGIN): whether there is
        data; the level, how steep the layer is from pixel to pixel and from step to step, and how
        far it stands above its surroundings at two scales; and the slope as a vector, at its own
        angle and at twice that. All are 0 where there is no data.
    """
    pixels = pixels[:, None]
    level = _mean(pixels, STRIDE, STRIDE)
    down, across = _slope(crop(pixels, MARGIN * STRIDE - 1))
    steepness = torch.hypot(down, across)
    # At twice the angle, the two flanks of a ridge or a street add up rather than cancel.
    doubled = torch.cat([across * across - down * down, 2 * across * down], 1)
    fine = torch.cat([steepness, across, down, doubled / steepness.clamp(min=1e-9)], 1)
    fine = _mean(fine, STRIDE, STRIDE)
    inner = crop(level, MARGIN)
    channels = [
        inner,
        fine[:, :1],
        crop(torch.hypot(*_slope(level)), MARGIN - 1),
        inner - crop(_mean(level, 3, 1), MARGIN - 1),
        inner - _mean(level, 5, 1),
        fine[:, 1:],
    ]
    valid = ~inner.isnan()
    return torch.cat([valid, torch.cat(channels, 1).nan_to_num() * valid], 1)


def crop(maps: Tensor, by: int) -> Tensor:
    """Maps without `by` steps at each edge."""
    return maps[..., by : maps.shape[-2] - by, by : maps.shape[-1] - by]


def _slope(maps: Tensor) -> tuple[Tensor, Tensor]:
    return maps[..., 2:, 1:-1] - maps[..., :-2, 1:-1], maps[..., 1:-1, 2:] - maps[..., 1:-1, :-2]


def _mean(maps: Tensor, size: int, stride: int) -> Tensor:
    """Means over the valid values of squares; NaN where there are none."""
    valid = (~maps[:, -1:].isnan()).to(maps.dtype)
    return avg_pool2d(maps.nan_to_num() * valid, size, stride) / avg_pool2d(valid, size, stride)


class Encoder(nn.Module):
    """Describes windows of one layer, alike however they are turned by right angles or mirrored.

    Args:
        relative: The pattern ignores the layer's level.
        skewed: The square root of the layer is encoded.
        window_px: The side of a window, a power of two from 16.
    """

    scales: Tensor
    amount_centre: Tensor
    amount_spread: Tensor
    axes: Tensor

    def __init__(self, *, relative: bool, skewed: bool, window_px: int) -> None:
        super().__init__()
        self.steps = window_px // STRIDE
        """Steps of the lattice across a window."""
        self.rings = self.steps, self.steps // 2, max(self.steps // 4, 2)
        """The sides of the squares around a window's centre that are pooled."""
        self.skewed = skewed
        self.mixed = slice(PLAIN.start + relative, PLAIN.stop)
        self.mix = nn.Linear(self.mixed.stop - self.mixed.start, _WIDTH)
        pooled = _WIDTH + 2 + 2 * len(self.rings) - 1
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled, eps=1e-3),
            nn.Linear(pooled, 256),
            nn.GELU(),
            nn.Linear(256, PATTERN_DIMS),
        )
        self.register_buffer("scales", torch.ones(PLAIN.stop))
        self.register_buffer("amount_centre", torch.zeros(()))
        self.register_buffer("amount_spread", torch.ones(()))
        self.register_buffer("axes", torch.eye(PATTERN_DIMS, STORED_PATTERN_DIMS))

    @property
    def reach_px(self) -> int:
        """How far from a window's centre it reads."""
        return (self.steps // 2 + MARGIN) * STRIDE

    def even_out(self, values: Tensor) -> Tensor:
        """The layer's values on the scale that is encoded."""
        return values.clamp(min=0).sqrt() if self.skewed else values

    def amount(self, window_means: Tensor) -> Tensor:
        """Unit vectors (n, 8) whose similarity falls steadily as the means draw apart.

        Their inner product is the start of a triangle wave's Fourier series. The arctangent keeps
        apart the values of other regions that lie beyond those seen in training.
        """
        standard = (self.even_out(window_means) - self.amount_centre) / self.amount_spread
        odd = torch.arange(1, AMOUNT_DIMS, 2, device=standard.device)
        angles = torch.atan(standard / 2)[:, None] * odd
        return normalize(torch.cat([angles.cos() / odd, angles.sin() / odd], 1))

    def pattern(self, maps: Tensor, pool: Pool | None = None) -> Tensor:
        """Unit vectors (windows, 120) from `to_channels` maps, by default of a window each."""
        pool = pool or self._pool_whole
        maps = maps.permute(0, 2, 3, 1).contiguous()
        valid, level, steepness = (maps[..., n, None] for n in (VALID, LEVEL, STEEPNESS))
        local = self.mix(_squash(maps[..., self.mixed] / self.scales[self.mixed])).relu()
        sums = pool(torch.cat([valid, steepness, maps[..., DIRECTED]], 3), valid)[:, 0]
        count, steepness, directed = sums[:, :1].clamp(min=1e-6), sums[:, 1:2], sums[:, 2:]
        texture = pool(local, valid)[:, 0] / count
        # Only the lengths count, so the result is blind to which way the window faces.
        lengths = directed.unflatten(1, (2, 2)).norm(dim=2)
        tilt_and_grain = lengths / (steepness + _FAINT * self.scales[STEEPNESS] * count)
        relief = _squash(_relief(level, valid, pool) / self.scales[-1])
        return normalize(self.head(torch.cat([texture, tilt_and_grain, relief], 1)))

    def forward(self, maps: Tensor, window_means: Tensor) -> Tensor:
        """The whole embedding of single windows: unit vectors (n, 128)."""
        return torch.cat([self.amount(window_means), self.pattern(maps)], 1) / math.sqrt(2)

    def _pool_whole(self, maps: Tensor, valid: Tensor) -> Tensor:
        rings = maps.new_zeros(len(self.rings), self.steps, self.steps)
        for ring, size in zip(rings, self.rings, strict=True):
            crop(ring, (self.steps - size) // 2).fill_(1)
        return (rings.flatten(1) * valid.flatten(1)[:, None]) @ maps.flatten(1, 2)


def _relief(level: Tensor, valid: Tensor, pool: Pool) -> Tensor:
    """How the level varies within each ring, and how the inner rings stand against the window."""
    # In double precision: the variation can be a millionth of the level's square.
    level, valid = level.double(), valid.double()
    count, total, squares = pool(torch.cat([valid, level, level.square()], 3), valid).unbind(2)
    means = total / count
    spreads = (squares / count - means.square()).clamp(min=0).sqrt()
    return torch.cat([spreads, means[:, 1:] - means[:, :1]], 1).float().nan_to_num()


def _squash(values: Tensor) -> Tensor:
    """Leaves small values alone, and takes about the square root of large ones."""
    return values * (1 + values.abs()).rsqrt()
