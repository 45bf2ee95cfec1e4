"""Training an encoder without labels: two views of one place must match, and other places not."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, cross_entropy, grid_sample

from sitekin.encoders import model
from sitekin.encoders.device import best_device, exact_arithmetic
from sitekin.encoders.model import LEVEL, MARGIN, PLAIN, STRIDE, VALID, Encoder, crop, to_channels
from sitekin.types import Floats

_BATCH = 128
_SHIFT = 3 / 32  # of a window
_TEMPERATURE = 1.0  # a lower one spends dimensions on telling near twins apart
_LEARNING_RATE = 5e-3


@dataclass(frozen=True)
class Epoch:
    """An epoch's mean loss, and mean similarity of views of one place and of different places."""

    loss: float
    positive: float
    negative: float


def patch_px(window_px: int) -> int:
    """The side of the patches that training reads, with room for a view at any angle and shift."""
    rim_steps = math.ceil(3 / 8 * window_px / STRIDE)
    return window_px + 2 * (rim_steps + MARGIN) * STRIDE


def train(
    patches: Iterable[Floats],
    window_means: Floats,
    *,
    relative: bool,
    skewed: bool,
    window_px: int,
    epochs: int,
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> Encoder:
    """Trains an encoder with InfoNCE.

    Args:
        patches: Batches of shape (n, side, side) of `patch_px` around cells, NaN for no data.
        window_means: The layer's mean over some windows, which sets the amount's scale.
        relative: The pattern ignores the layer's level.
        skewed: The square root of the layer is encoded.
        window_px: The side of a window.
        epochs: Passes over the sample.
        seed: Fixes the first weights, the order and the views.
        on_epoch: Called after each epoch.
    """
    torch.manual_seed(seed)
    encoder = Encoder(relative=relative, skewed=skewed, window_px=window_px)
    maps = torch.cat([to_channels(encoder.even_out(torch.from_numpy(batch))) for batch in patches])
    _fit_scales(encoder, maps, torch.from_numpy(window_means))
    device = best_device()
    encoder, maps = encoder.to(device), maps.to(device)

    steps = math.ceil(len(maps) / _BATCH)
    optimiser = torch.optim.AdamW(encoder.parameters(), weight_decay=0.05, fused=True)
    with exact_arithmetic():
        for epoch in range(epochs):
            figures = []
            for step, batch in enumerate(torch.randperm(len(maps)).tensor_split(steps)):
                done = (epoch * steps + step + 0.5) / (epochs * steps)
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(done / 0.05, 1 - done)
                views = torch.cat(
                    [view(maps[batch], encoder.steps) for view in (_upright, _turned)]
                )
                loss, positive, negative = _contrast(*encoder.pattern(views).chunk(2))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                figures.append([loss.item(), positive.item(), negative.item()])
            on_epoch(Epoch(*np.mean(figures, axis=0).tolist()))
    _fit_axes(encoder.eval(), maps, seed)
    return encoder


def main_axes(vectors: Tensor, count: int, seed: int) -> Tensor:
    """The axes, as columns, that keep most of the vectors' similarity in a narrow store."""
    from sklearn.decomposition import TruncatedSVD  # slow to import, and only training needs it

    # The faint identity gives a region with few distinct windows a full set of axes.
    rows = np.vstack([vectors.cpu().numpy(), 1e-3 * np.eye(vectors.shape[1])])
    return torch.from_numpy(TruncatedSVD(count, random_state=seed).fit(rows).components_.T)


def _contrast(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    similarity = first @ second.T
    same = torch.arange(len(first), device=first.device)
    logits = similarity / _TEMPERATURE
    loss = (cross_entropy(logits, same) + cross_entropy(logits.T, same)) / 2
    others = (similarity.sum() - similarity.trace()) / max(similarity.numel() - len(first), 1)
    return loss, similarity.diagonal().mean(), others


def _upright(maps: Tensor, steps: int) -> Tensor:
    return crop(maps, (maps.shape[-1] - steps) // 2)


def _turned(maps: Tensor, steps: int) -> Tensor:
    """Each patch at a random angle, shifted a little.

    The directed channels need not be turned with it, since only their means' lengths are used.
    """
    patch = maps.shape[-1]
    angle = torch.rand(len(maps)) * 2 * math.pi
    shift = (torch.rand(len(maps), 2, 1) * 2 - 1) * (_SHIFT * steps) * 2 / patch
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    placement = torch.cat([turn * steps / patch, shift], 2).to(maps.device)
    at = affine_grid(placement, [len(maps), 1, steps, steps], align_corners=False)
    view = grid_sample(maps, at, align_corners=False)
    valid = view[:, VALID, None]
    return view / valid.clamp(min=0.5) * (valid >= 0.5)


def _fit_scales(encoder: Encoder, maps: Tensor, window_means: Tensor) -> None:
    """Sets the typical size of each channel, and the range of the amount."""
    sizes = (maps[:, : PLAIN.stop].square().sum((0, 2, 3)) / maps[:, VALID].sum()).sqrt()
    # On level ground the other channels hold only rounding errors, which must not be blown up.
    encoder.scales.copy_(sizes.clamp(min=max(1e-4 * sizes[LEVEL].item(), 1e-4)))
    amounts = encoder.even_out(window_means)
    encoder.amount_centre.copy_(amounts.mean())
    encoder.amount_spread.copy_(amounts.std(correction=0).clamp(min=encoder.scales[-1] / 10))


@torch.no_grad()
def _fit_axes(encoder: Encoder, maps: Tensor, seed: int) -> None:
    windows = _upright(maps, encoder.steps)
    patterns = torch.cat([encoder.pattern(batch) for batch in windows.split(_BATCH)])
    encoder.axes.copy_(main_axes(patterns, model.STORED_PATTERN_DIMS, seed))
