"""The encoder: 8 numbers for how much of a feature a window has, and 120 for its pattern."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, normalize

from sitekin.encoders import channels
from sitekin.encoders.channels import LEVEL, VALID, crop

WINDOW = 16
"""Steps of the lattice across a window."""
MARGIN = 1
"""The steps beyond a window that the filters look at."""
AMOUNT_DIMS, PATTERN_DIMS = 8, 120
STORED_PATTERN_DIMS = 32

RINGS = (WINDOW, WINDOW // 2, WINDOW // 4)
"""The sides of the squares around a window's centre that are pooled."""

Pool = Callable[[Tensor, Tensor], Tensor]
"""From maps (n, h, w, channels) and where they are valid (n, h, w, 1), to the sums of their valid
values, shape (windows, RINGS, channels)."""

_FILTERS, _POSES, _WIDTH = 6, 8, 24


def pool_whole(maps: Tensor, valid: Tensor) -> Tensor:
    """The `Pool` for maps that are one window each."""
    rings = maps.new_zeros(len(RINGS), WINDOW, WINDOW)
    for ring, size in zip(rings, RINGS, strict=True):
        crop(ring, (WINDOW - size) // 2).fill_(1)
    return (rings.flatten(1) * valid.flatten(1)[:, None]) @ maps.flatten(1, 2)


class Encoder(nn.Module):
    """Describes windows of one layer, alike however they are turned by right angles or mirrored.

    `Training` explains the arguments.
    """

    scales: Tensor
    amount_centre: Tensor
    amount_spread: Tensor
    axes: Tensor

    def __init__(self, *, relative: bool, skewed: bool) -> None:
        super().__init__()
        self.relative, self.skewed = relative, skewed
        inputs = channels.COUNT - 1 - relative
        self.filters = nn.Conv2d(inputs, _FILTERS, 2 * MARGIN + 1)
        self.mix_filters = nn.Linear(_FILTERS, _WIDTH, bias=False)
        self.mix_inputs = nn.Linear(inputs, _WIDTH)
        pooled = (len(RINGS) + 1) * _WIDTH + _FILTERS + 2 * len(RINGS) - 1
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled, eps=1e-3),
            nn.Linear(pooled, 256),
            nn.GELU(),
            nn.Linear(256, PATTERN_DIMS),
        )
        self.register_buffer("scales", torch.ones(channels.COUNT))
        self.register_buffer("amount_centre", torch.zeros(()))
        self.register_buffer("amount_spread", torch.ones(()))
        self.register_buffer("axes", torch.eye(PATTERN_DIMS, STORED_PATTERN_DIMS))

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

    def pattern(self, maps: Tensor, pool: Pool = pool_whole) -> Tensor:
        """Unit vectors (windows, 120) from `to_channels` maps that reach MARGIN beyond them."""
        inputs = _squash((maps / self.scales[:, None, None])[:, LEVEL + self.relative :])
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        posed = _steps_first(conv2d(inputs, *self._posed_filters())).relu()
        # Every pose gets the same weights, which is what makes the result blind to them.
        local = linear(posed, self.mix_filters.weight.repeat(1, _POSES) / _POSES)
        local = (local + self.mix_inputs(_steps_first(crop(inputs, MARGIN)))).relu()

        valid, level = (_steps_first(crop(maps[:, n, None], MARGIN)) for n in (VALID, LEVEL))
        counts = pool(valid, valid).clamp(min=1e-6)
        means = pool(local, valid) / counts
        spread = _deviation(pool(local * local, valid)[:, 0] / counts[:, 0], means[:, 0])
        # A filter that answers in some poses and not in others has found a grain in the land.
        by_pose = (pool(posed, valid)[:, 0] / counts[:, 0]).unflatten(1, (_POSES, _FILTERS))
        grain = _deviation(by_pose.square().mean(1), by_pose.mean(1)) / (by_pose.mean(1) + 0.1)
        relief = _squash(_relief(level, valid, pool) / self.scales[-1])
        return normalize(self.head(torch.cat([means.flatten(1), spread, grain, relief], 1)))

    def forward(self, maps: Tensor, window_means: Tensor) -> Tensor:
        """The whole embedding of single windows: unit vectors (n, 128)."""
        return torch.cat([self.amount(window_means), self.pattern(maps)], 1) / math.sqrt(2)

    def _posed_filters(self) -> tuple[Tensor, Tensor]:
        """The filters' weights and biases, in each of the turns and mirrorings of a square."""
        weight, bias = self.filters.parameters()
        poses = [
            side.rot90(turns, (2, 3)) for side in (weight, weight.flip(3)) for turns in range(4)
        ]
        return torch.cat(poses), bias.repeat(_POSES)


def _relief(level: Tensor, valid: Tensor, pool: Pool) -> Tensor:
    """How the level varies within each ring, and how the inner rings stand against the window."""
    # In double precision: the variation can be a millionth of the level's square.
    level, valid = level.double(), valid.double()
    count, total, squares = pool(torch.cat([valid, level, level.square()], 3), valid).unbind(2)
    means = total / count
    spreads = (squares / count - means.square()).clamp(min=0).sqrt()
    return torch.cat([spreads, means[:, 1:] - means[:, :1]], 1).float().nan_to_num()


def _steps_first(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).contiguous()


def _squash(values: Tensor) -> Tensor:
    """Leaves small values alone, and takes about the square root of large ones."""
    return values * (1 + values.abs()).rsqrt()


def _deviation(mean_square: Tensor, mean: Tensor) -> Tensor:
    return ((mean_square - mean.square()).clamp(min=0) + 1e-3).sqrt()
