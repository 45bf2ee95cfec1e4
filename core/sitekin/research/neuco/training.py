"""Many linear probes trained side by side with AdamW, each on batches of its own."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from sitekin.research.neuco.config import Training
from sitekin.types import Floats, Ints

_BETA_1, _BETA_2, _EPSILON, _DECAY = 0.9, 0.999, 1e-8, 0.01
_CACHED_BYTES = 600_000  # a batch is used twice, and should stay in a core's own cache


def train(
    rows: Floats, labels: Floats, is_binary: bool, weights: Floats, orders: Ints, training: Training
) -> Iterator[Floats]:
    """Yields the weights after each epoch.

    Args:
        rows: Float32 embeddings, with a last column of ones for the bias.
        labels: One for each row.
        is_binary: Whether the loss is cross-entropy, or else the squared error.
        weights: A row for each probe to start from.
        orders: Positions of rows, of shape (epochs, probes, training rows).
        training: The batch size and the rate.
    """
    weights, rate, step = weights.copy(), training.learning_rate, 0
    total, squares = np.zeros_like(weights), np.zeros_like(weights)
    for order in orders:
        for start in range(0, order.shape[1], training.batch_size):
            batches = order[:, start : start + training.batch_size].astype(np.intp, order="C")
            gradients, step = _gradients(rows, labels, is_binary, weights, batches), step + 1
            # In place, and with Adam's averages as decayed sums, to keep within the cache.
            to_mean = (1 - _BETA_1) / (1 - _BETA_1**step)
            to_spread = ((1 - _BETA_2) / (1 - _BETA_2**step)) ** 0.5
            total *= _BETA_1
            total += gradients
            squares *= _BETA_2
            squares += np.square(gradients, out=gradients)
            spread = np.sqrt(squares, out=gradients)
            spread += _EPSILON / to_spread
            spread *= to_spread / (rate * to_mean)
            weights *= 1 - rate * _DECAY
            weights -= np.divide(total, spread, out=spread)
        yield weights


def _gradients(
    rows: Floats, labels: Floats, is_binary: bool, weights: Floats, batches: Ints
) -> Floats:
    gradients, targets, size = np.empty_like(weights), labels[batches], batches.shape[1]
    at_once = min(len(weights), max(1, _CACHED_BYTES // (size * rows[0].nbytes)))
    buffer = np.empty((at_once, size, rows.shape[1]), "f4")
    for start in range(0, len(weights), at_once):
        some = slice(start, start + at_once)
        # Any mode but the default lets NumPy copy straight into the buffer.
        batch = rows.take(batches[some], 0, buffer[: len(weights) - start], "clip")
        outputs = np.matvec(batch, weights[some])
        errors = (expit(outputs) if is_binary else outputs) - targets[some]
        np.vecmat(errors, batch, out=gradients[some])
    return gradients * ((1 if is_binary else 2) / size)
