"""The fixed first step of every encoder: from pixels to a few channels on a coarser lattice.

Each channel is a plain number at a place, with no direction, so turning a landscape only moves it.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

STRIDE = 4
"""Pixels to a step of the lattice: 100 m by default."""
MARGIN = 2
"""The steps that are lost at each edge."""
VALID, LEVEL = 0, 1
COUNT = 6


def to_channels(pixels: Tensor) -> Tensor:
    """Summarises pixels of shape (n, height, width), with NaN for no data.

    Returns:
        Shape (n, COUNT, height / STRIDE - 2 MARGIN, width / STRIDE - 2 MARGIN): whether there is
        data, the level, how steep the layer is from pixel to pixel and from step to step, and how
        far it stands above its surroundings at two scales. All are 0 where there is no data.
    """
    pixels = pixels[:, None]
    level = _mean(pixels, STRIDE, STRIDE)
    fine = _mean(
        _steepness(pixels[..., STRIDE - 1 : 1 - STRIDE, STRIDE - 1 : 1 - STRIDE]), STRIDE, STRIDE
    )
    inner = crop(level, MARGIN)
    channels = [
        inner,
        crop(fine, MARGIN - 1),
        crop(_steepness(level), MARGIN - 1),
        inner - crop(_mean(level, 3, 1), MARGIN - 1),
        inner - _mean(level, 5, 1),
    ]
    valid = ~inner.isnan()
    return torch.cat([valid, torch.cat(channels, 1).nan_to_num() * valid], 1)


def crop(maps: Tensor, by: int) -> Tensor:
    """Maps without `by` steps at each edge."""
    return maps[..., by : maps.shape[-2] - by, by : maps.shape[-1] - by]


def _steepness(maps: Tensor) -> Tensor:
    down = maps[..., 2:, 1:-1] - maps[..., :-2, 1:-1]
    across = maps[..., 1:-1, 2:] - maps[..., 1:-1, :-2]
    return torch.hypot(down, across)


def _mean(maps: Tensor, size: int, stride: int) -> Tensor:
    """Means over the valid values of squares; NaN where there are none."""
    valid = (~maps.isnan()).to(maps.dtype)
    return avg_pool2d(maps.nan_to_num(), size, stride) / avg_pool2d(valid, size, stride)
