"""The paper's fusion MLP, which blends all of a cell's features into one embedding."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from sitekin.encoders.civicembed.networks import DIMS
from sitekin.encoders.civicembed.training import BestEpoch, triplet_loss
from sitekin.encoders.training import Epoch, main_axes
from sitekin.types import Codes, Floats

STORED_DIMS = 32
_BATCH, _LEARNING_RATE, _NEIGHBOURS, _REGRESSION_WEIGHT = 64, 1e-3, 50, 0.5
_VALIDATION_SHARE = 0.2


class Fusion(nn.Module):
    """A two-layer trunk, and a regression head for each feature. It is too small to need a GPU."""

    axes: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            *(nn.Linear(sum(widths), 256), nn.LayerNorm(256), nn.ReLU(), nn.Dropout(0.1)),
            *(nn.Linear(256, DIMS), nn.LayerNorm(DIMS), nn.ReLU(), nn.Dropout(0.1)),
        )
        self.heads = nn.Linear(DIMS, len(widths))
        self.register_buffer("axes", torch.eye(DIMS, STORED_DIMS))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Unit vectors (n, 128), and each feature's predicted standardised mean."""
        hidden = self.trunk(inputs)
        return normalize(hidden), self.heads(hidden)

    @torch.inference_mode()
    def codes(self, features: Sequence[Codes]) -> Codes:
        """The fused embedding as it is stored, from each feature's stored codes."""
        vectors, _ = self(torch.cat(_unit_vectors(features), 1))
        return (normalize(vectors @ self.axes) * 127).round().numpy().astype(np.int8)


def train(
    features: Sequence[Codes],
    means: Floats,
    *,
    epochs: int,
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> Fusion:
    """Trains the fusion, and keeps the epoch with the least validation loss.

    Args:
        features: Each feature's codes for the same cells.
        means: Shape (cells, features): the window means, which the heads predict.
        epochs: Passes over the cells.
        seed: Fixes the first weights and the triplets.
        on_epoch: Called with each epoch's validation figures.
    """
    torch.manual_seed(seed)
    vectors = _unit_vectors(features)
    inputs, (alike, unlike) = torch.cat(vectors, 1), _extremes(vectors)
    targets = torch.from_numpy((means - means.mean(0)) / means.std(0).clip(1e-9)).float()
    fusion = Fusion([codes.shape[1] for codes in features])

    def triplets(anchors: Tensor) -> Tensor:
        picks = torch.randint(alike.shape[1], (2, len(anchors)))
        return torch.cat([anchors, alike[anchors, picks[0]], unlike[anchors, picks[1]]])

    def figures(chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fused, guesses = fusion(inputs[chosen])
        contrast, positive, negative = triplet_loss(fused)
        # The floor is for a batch in which a feature is the same everywhere.
        variance = targets[chosen].var(0).clamp(min=0.01)
        regression = ((guesses - targets[chosen]).square().mean(0) / variance).mean()
        return contrast + _REGRESSION_WEIGHT * regression, positive, negative

    order = torch.randperm(len(inputs))
    held = max(1, int(len(order) * _VALIDATION_SHARE))
    validation, anchors = triplets(order[:held]), order[min(held, len(order) - 1) :]
    optimiser = torch.optim.Adam(fusion.parameters(), _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    best = BestEpoch(fusion)
    for _ in range(epochs):
        fusion.train()
        for batch in anchors[torch.randperm(len(anchors))].split(_BATCH):
            optimiser.zero_grad()
            figures(triplets(batch))[0].backward()
            optimiser.step()
        schedule.step()
        fusion.eval()
        with torch.no_grad():
            on_epoch(epoch := Epoch(*(figure.item() for figure in figures(validation))))
        best.offer(epoch.loss)
    best.restore()
    with torch.no_grad():
        fusion.axes.copy_(main_axes(fusion(inputs)[0], STORED_DIMS, seed))
    return fusion


def _unit_vectors(features: Sequence[Codes]) -> list[Tensor]:
    return [normalize(torch.from_numpy(codes.astype("f4"))) for codes in features]


def _extremes(vectors: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each cell's most and least similar others, by the plain average of its embeddings."""
    width = max(vector.shape[1] for vector in vectors)
    padded = [nn.functional.pad(vector, (0, width - vector.shape[1])) for vector in vectors]
    average = normalize(torch.stack(padded).mean(0))
    similarity, count = average @ average.T, max(1, min(_NEIGHBOURS, len(average) // 3))
    unlike = similarity.topk(count, largest=False).indices
    return similarity.fill_diagonal_(-2).topk(count).indices, unlike
