"""Splits for datasets that bring none: 60% to train on, 20% unused and 20% to test on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sitekin.errors import InputError
from sitekin.geo.grid import DEGREES, transformer
from sitekin.io.raster.embeddings import open_embeddings
from sitekin.research.datasets.dataset import Split
from sitekin.types import Floats


def random_split(labels: Sequence[str], seed: int) -> Split:
    """Shuffled, with each class in proportion."""
    order = np.random.default_rng(seed).permutation(len(labels))
    shuffled, shares = np.array(labels)[order], np.zeros(len(labels))
    for label in set(labels):
        is_member = shuffled == label
        shares[is_member] = (np.arange(count := is_member.sum()) + 0.5) / count
    return Split(order[shares < 0.6], order[shares > 0.8], f"60% and 20% at random, seed {seed}")


def spatial_split(longitudes: Floats) -> Split | None:
    """West against east, or None if the chips are not spread out. NaN is an unknown longitude."""
    known = np.sort(longitudes[np.isfinite(longitudes)])
    if len(known) < 0.9 * len(longitudes):
        return None
    # By value, so that chips on one meridian stay on one side.
    west, east = known[len(known) * 3 // 5], known[len(known) * 4 // 5]
    if west == known[0]:
        return None
    description = f"the western 60% (to {west:.3f}°) and the eastern 20% (from {east:.3f}°)"
    return Split(np.flatnonzero(longitudes < west), np.flatnonzero(longitudes >= east), description)


def centre_longitude(chip: Path) -> float:
    """NaN for a chip that has no place on Earth or cannot be read."""
    if chip.suffix.lower() not in (".tif", ".tiff", ".jp2"):
        return np.nan
    try:
        with open_embeddings(chip) as raster:
            if not raster.crs or raster.crs.startswith("LOCAL_CS"):
                return np.nan
            x, y = raster.transform @ (raster.whole.width / 2, raster.whole.height / 2)
            return transformer(raster.crs, DEGREES).transform(x, y)[0]
    except InputError:
        return np.nan
