"""Training on triplets, with the paper's optimiser, batch size and losses."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, softplus

from sitekin.encoders.civicembed import triplets
from sitekin.encoders.civicembed.networks import PatchEncoder, ResNet18
from sitekin.encoders.config import Training
from sitekin.encoders.device import best_device, exact_arithmetic
from sitekin.encoders.training import Epoch
from sitekin.io.raster.geotiff import Windows

_BATCH, _LEARNING_RATE, _TEMPERATURE = 32, 1e-3, 0.07


def train(windows: Windows, training: Training, on_epoch: Callable[[Epoch], None]) -> PatchEncoder:
    """Trains on fresh triplets each epoch, and keeps the epoch with the least loss."""
    recipe, rng, device = training.published, np.random.default_rng(training.seed), best_device()
    assert recipe
    torch.manual_seed(training.seed)
    encoder = PatchEncoder(recipe, windows.bands)
    if recipe.imagenet and isinstance(encoder.backbone, ResNet18):
        encoder.backbone.load_imagenet()
    optimiser = torch.optim.Adam(encoder.to(device).parameters(), _LEARNING_RATE, fused=True)
    sample = (
        triplets.by_distance(windows, rng)
        if recipe.triplets == "distance"
        else triplets.by_bins(windows.means, recipe.bins, rng)
    )

    best = BestEpoch(encoder)
    with exact_arithmetic():
        for _ in range(training.epochs):
            anchors, figures = rng.integers(len(windows), size=training.samples), []
            for batch in np.array_split(anchors, -(-len(anchors) // _BATCH)):
                chosen = np.concatenate([batch, *sample(batch)])
                vectors, guesses = encoder(torch.from_numpy(windows.read(chosen)).to(device))
                loss, positive, negative = triplet_loss(vectors)
                if recipe.loss == "infonce+mse":
                    means = torch.from_numpy(windows.means[chosen] / recipe.input_scale)
                    loss = loss + mse_loss(guesses, means.to(guesses))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                figures.append([loss.item(), positive.item(), negative.item()])
            on_epoch(epoch := Epoch(*np.mean(figures, axis=0).tolist()))
            best.offer(epoch.loss)
    best.restore()
    return encoder.eval()


def triplet_loss(vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """InfoNCE with one negative, and the two mean similarities.

    Args:
        vectors: Unit vectors: the anchors, then their positives, then their negatives.
    """
    anchors, positives, negatives = vectors.chunk(3)
    positive, negative = (anchors * positives).sum(1), (anchors * negatives).sum(1)
    return softplus((negative - positive) / _TEMPERATURE).mean(), positive.mean(), negative.mean()


class BestEpoch:
    """A model's weights as they were at its least loss."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._model, self._loss, self._state = model, np.inf, model.state_dict()

    def offer(self, loss: float) -> None:
        """Remembers the present weights if this is the least loss so far."""
        if loss < self._loss:
            state = self._model.state_dict()
            self._loss, self._state = loss, {name: state[name].clone() for name in state}

    def restore(self) -> None:
        """Puts the remembered weights back."""
        self._model.load_state_dict(self._state)
