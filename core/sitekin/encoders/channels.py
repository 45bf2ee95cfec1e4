"""The fixed first step of every encoder: from pixels to a few channels on a coarser lattice."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

STRIDE = 4
"""Pixels to a step of the lattice: 100 m by default."""
MARGIN = 2
"""The steps that are lost at each edge."""
VALID, LEVEL, STEEPNESS = 0, 1, 2
PLAIN, DIRECTED = slice(1, 6), slice(6, 10)
"""Plain channels are a number at a place. Directed ones are pairs that turn with the land."""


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
