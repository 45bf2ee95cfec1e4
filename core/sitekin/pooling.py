"""The training-free poolings, which sum up a patch of pixel embeddings in one vector.

A pooling is a row of statistics. A patch works each out once, from one sort of its pixels.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sitekin.errors import InputError
from sitekin.types import Floats, Ints, Mask

POOLINGS = {
    "mean": ("mean",),
    "max": ("max",),
    "std": ("std",),
    "gem": ("gem",),
    "center_weighted_mean": ("center_weighted_mean",),
    "mean_std": ("mean", "std"),
    "mean_max": ("mean", "max"),
    "median_iqr": ("median", "iqr"),
    "stats": ("min", "max", "mean", "std"),
    "percentiles": ("p10", "p25", "median", "p75", "p90"),
    "flattened_cov": ("cov",),
}
"""Each pooling's statistics, in order."""

_BLOCK_PIXELS = 1024  # few enough to stay in the processor's cache, and to sum well in float32


@dataclass(frozen=True, eq=False)
class Patch:
    """The pixels that have data, with their places in the box around the patch."""

    values: Floats
    """Float32, of shape (channels, pixels), with at least one pixel."""
    rows: Ints
    cols: Ints
    shape: tuple[int, int]

    @classmethod
    def from_image(cls, image: np.ndarray, has_data: Mask) -> "Patch":
        """The patch in an image of shape (channels, height, width)."""
        values = image.reshape(len(image), -1)
        if not has_data.all():
            values = values.compress(has_data.ravel(), axis=1)
        height, width = has_data.shape
        rows, cols = np.nonzero(has_data)
        values = np.ascontiguousarray(values).astype("f4", copy=False)
        return cls(values, rows, cols, (height, width))

    def statistic(self, name: str) -> Floats:
        """One of the statistics in POOLINGS, as float32."""
        return _STATISTICS[name](self).astype("f4")

    def pool(self, pooling: str) -> Floats:
        """The vector of one of POOLINGS."""
        return np.concatenate([self.statistic(name) for name in POOLINGS[pooling]])

    @cached_property
    def _mean(self) -> Floats:
        return self.values.mean(axis=1, dtype="f8")

    @cached_property
    def _moments(self) -> Floats:
        """The second and third, about the mean."""
        sums = np.zeros((2, len(self.values)))
        for block in self._centred_blocks():
            squares = np.square(block)
            sums += squares.sum(axis=1), np.vecdot(squares, block)
        return sums / len(self.rows)

    @cached_property
    def _sorted(self) -> Floats | Ints:
        # Bytes get a radix sort, which is several times as fast as the vectorised one for floats.
        if self.values[0, 0].is_integer():
            with np.errstate(invalid="ignore"):
                codes = self.values.astype("i1" if self.values.min() < 0 else "u1")
            if (codes == self.values).all():
                return np.sort(codes, axis=1, kind="stable")
        return np.sort(self.values, axis=1)

    def _centred_blocks(self) -> Iterator[Floats]:
        mean = self._mean.astype("f4")[:, None]
        for start in range(0, len(self.rows), _BLOCK_PIXELS):
            yield self.values[:, start : start + _BLOCK_PIXELS] - mean

    def _quantile(self, share: float) -> Floats:
        position = share * (len(self.rows) - 1)
        low, high = self._sorted[:, [int(position), int(np.ceil(position))]].T.astype("f8")
        return low + (high - low) * (position % 1)

    def _gem(self) -> Floats:
        variance, third = self._moments
        return np.cbrt(third + 3 * self._mean * variance + self._mean**3)

    def _center_weighted_mean(self) -> Floats:
        height, width = self.shape
        distances = (self.rows - (height - 1) / 2) ** 2 + (self.cols - (width - 1) / 2) ** 2
        # Measured from the nearest pixel, or a thin, hollow patch's weights would all underflow.
        weights = np.exp((distances.min() - distances) / (2 * (min(self.shape) / 4) ** 2))
        return self.values @ (weights / weights.sum()).astype("f4")

    def _covariance(self) -> Floats:
        scatter = np.zeros((len(self.values),) * 2)
        for block in self._centred_blocks():
            scatter += block @ block.T
        is_upper = ~np.tri(len(self.values), k=-1, dtype=bool)
        return scatter[is_upper] / (len(self.rows) - 1 or np.nan)


_STATISTICS: dict[str, Callable[[Patch], Floats]] = {
    "min": lambda patch: patch.values.min(axis=1),
    "max": lambda patch: patch.values.max(axis=1),
    "mean": lambda patch: patch._mean,
    "std": lambda patch: np.sqrt(patch._moments[0]),
    "gem": Patch._gem,
    "center_weighted_mean": Patch._center_weighted_mean,
    "p10": lambda patch: patch._quantile(0.1),
    "p25": lambda patch: patch._quantile(0.25),
    "median": lambda patch: patch._quantile(0.5),
    "p75": lambda patch: patch._quantile(0.75),
    "p90": lambda patch: patch._quantile(0.9),
    "iqr": lambda patch: patch._quantile(0.75) - patch._quantile(0.25),
    "cov": Patch._covariance,
}


def statistics_of(poolings: Iterable[str]) -> list[str]:
    """The statistics that some poolings need, each once."""
    return list(dict.fromkeys(name for pooling in poolings for name in POOLINGS[pooling]))


def width_of(statistics: Iterable[str], channels: int) -> int:
    """How many numbers some statistics have together."""
    return sum(channels * (channels + 1) // 2 if name == "cov" else channels for name in statistics)


def column_names(statistic: str, bands: Sequence[str]) -> list[str]:
    """A name for each of a statistic's numbers."""
    if statistic == "cov":
        return [f"cov_{first}_{second}" for n, first in enumerate(bands) for second in bands[n:]]
    return [f"{statistic}_{band}" for band in bands]


def choose(typed: str | Iterable[str], known: Collection[str], kind: str) -> list[str]:
    """The known names among those typed, each once. Case, hyphens and plus signs do not matter."""
    text = typed if isinstance(typed, str) else ",".join(typed)
    names = re.sub(r"[-+]", "_", text.lower()).replace(",", " ").split()
    for name in names:
        if name not in known:
            raise InputError(f"There is no {kind} {name!r}. Choose among {', '.join(known)}.")
    return list(dict.fromkeys(names))
