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

    def for_splits(
        self, splits: int, width: int, epochs: int, train: int, test: int
    ) -> tuple[Floats, Ints]:
        """First weights (splits, width + 1), and orders of shape (train, splits, epochs)."""
        an_epoch = 2 * _LOADER_SEED + (train - 1) + (test - 1)
        words = self._words(splits, width + 1 + epochs * an_epoch)
        by_epoch = words[:, width + 1 :].reshape(splits, epochs, an_epoch)
        shuffling = by_epoch[..., _LOADER_SEED : _LOADER_SEED + train - 1]
        orders = _permutations(shuffling.reshape(splits * epochs, train - 1))
        return _weights(words[:, : width + 1]), orders.reshape(train, splits, epochs)

    def for_refit(self, width: int, epochs: int) -> Floats:
        """First weights (1, width + 1) of a probe that takes all rows unshuffled."""
        return _weights(self._words(1, width + 1 + epochs * _LOADER_SEED)[:, : width + 1])

    def _words(self, *shape: int) -> Ints:
        return self._random.randint(2**32, size=shape, dtype="u4")


def _weights(words: Ints) -> Floats:
    """As torch.nn.Linear starts, with the bias last."""
    shares = (words & (2**24 - 1)) / 2**24
    return ((2 * shares - 1) / np.sqrt(words.shape[1] - 1)).astype("f4")


def _permutations(words: Ints) -> Ints:
    """A column for each row of words, by torch.randperm's Fisher–Yates shuffle."""
    count, length = len(words), words.shape[1] + 1
    jumps = np.ascontiguousarray((words % np.arange(length, 1, -1, dtype="u4")).T)
    orders = np.arange(length, dtype="i4").repeat(count).reshape(length, count)
    columns = np.arange(count)
    for place, jump in enumerate(jumps):
        rest, others = orders[place:].ravel(), jump * count + columns
        chosen = rest[others]
        rest[others], orders[place] = orders[place].copy(), chosen
    return orders
