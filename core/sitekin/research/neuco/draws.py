"""The random numbers that NeuCo-Bench gets from torch, for many splits at once.

torch's CPU generator and NumPy's legacy one are the same Mersenne Twister. Using its output as
torch does gives NeuCo-Bench's very weights and batches, and so its scores, not just similar ones.
"""

import numpy as np

from sitekin.types import Floats, Ints

_LOADER_SEED = 2  # a DataLoader draws 64 bits whenever it starts, and does not use them here


class Draws:
    """One stream, which runs on from task to task."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.RandomState(seed)

    def for_splits(self, trains: Ints, test: int, width: int, epochs: int) -> tuple[Floats, Ints]:
        """First weights (splits, width + 1), and shuffled training rows (epochs, splits, rows).

        Args:
            trains: Each split's training rows.
            test: How many test rows a split has. NeuCo-Bench shuffles those too.
            width: The embeddings' dimensions.
            epochs: Of each split.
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
