"""Many linear probes trained side by side with AdamW, on the random numbers of NeuCo-Bench.

torch's CPU generator and NumPy's legacy one are the same Mersenne Twister. Using its output as
torch does gives NeuCo-Bench's very weights and batches, and so its scores, not just similar ones.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from sitekin.research.neuco.config import ProbeParams
from sitekin.types import Floats, Ints

_LOADER_SEED = 2  # a DataLoader draws 64 bits whenever it starts, and does not use them here
_BETA_1, _BETA_2, _EPSILON, _DECAY = 0.9, 0.999, 1e-8, 0.01
_CACHED_BYTES = 600_000  # a batch is used twice, and should stay in a core's own cache


class RandomStream:
    """One stream, which runs on from task to task."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.RandomState(seed)

    def for_splits(self, trains: Ints, test: int, width: int, epochs: int) -> tuple[Floats, Ints]:
        """First weights (splits, width + 1), and shuffled training rows (epochs, splits, rows).

        Args:
            trains: Each split's training rows.
            test: How many test rows a split has. NeuCo-Bench shuffles those too.
            width: The embeddings' dimensions.
            epochs: How many epochs each split is trained for.
        """
        splits, train = trains.shape
        an_epoch = 2 * _LOADER_SEED + (train - 1) + (test - 1)
        words = self._words(splits, width + 1 + epochs * an_epoch)
        by_epoch = words[:, width + 1 :].reshape(splits, epochs, an_epoch)
        shuffling = by_epoch[..., _LOADER_SEED : _LOADER_SEED + train - 1]
        orders = trains.T.astype("i4").repeat(epochs, axis=1)
        _shuffle(orders, shuffling.reshape(splits * epochs, train - 1))
        return _weights(words[:, : width + 1]), orders.reshape(train, splits, epochs).T

    def for_refit(self, width: int, epochs: int) -> Floats:
        """First weights (1, width + 1) of a probe that takes all rows unshuffled."""
        return _weights(self._words(1, width + 1 + epochs * _LOADER_SEED)[:, : width + 1])

    def _words(self, *shape: int) -> Ints:
        return self._random.randint(2**32, size=shape, dtype="u4")


def _weights(words: Ints) -> Floats:
    """As torch.nn.Linear starts, with the bias last."""
    shares = (words & (2**24 - 1)) / 2**24
    return ((2 * shares - 1) / np.sqrt(words.shape[1] - 1)).astype("f4")


def _shuffle(columns: Ints, words: Ints) -> None:
    """Shuffles each column in place by its row of words, as torch.randperm's Fisher–Yates does."""
    length, count = columns.shape
    jumps = np.ascontiguousarray((words % np.arange(length, 1, -1, dtype="u4")).T)
    own, flat = np.arange(count), columns.reshape(-1)
    for place, jump in enumerate(jumps):
        rest, others = flat[place * count :], jump * count + own
        chosen = rest.take(others)
        rest[others] = columns[place].copy()
        columns[place] = chosen


def train(
    rows: Floats,
    labels: Floats,
    is_binary: bool,
    weights: Floats,
    orders: Ints,
    training: ProbeParams,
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
