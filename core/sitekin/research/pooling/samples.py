"""What a few chips of a source show: how they look, and how long each pooling takes."""

import io
import time
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from sitekin.pca import principal_axes
from sitekin.pooling import Patch
from sitekin.research.datasets.chips import Reader
from sitekin.research.pooling.fitted import FittedPooling
from sitekin.research.pooling.report import Timing
from sitekin.research.pooling.sources import good_patches
from sitekin.types import Floats

_PICTURE_PX = 64


def time_poolings(
    reader: Reader,
    paths: Sequence[Path],
    poolings: Sequence[str],
    fitted: Mapping[str, FittedPooling],
) -> dict[str, Timing]:
    """The median time of each pooling on its own. A run shares work among them, and takes less."""
    methods: dict[str, Callable[[Patch], Floats]] = {
        name: fitted[name].pool if name in fitted else partial(Patch.pool, pooling=name)
        for name in poolings
    }
    seconds: dict[str, list[float]] = {name: [] for name in poolings}
    for _, patch in good_patches(reader, paths):
        for name, method in methods.items():
            started = time.perf_counter()
            method(replace(patch))  # a copy that has nothing worked out yet
            seconds[name].append(time.perf_counter() - started)
    return {
        name: Timing(
            ms_per_chip=round(1000 * np.median(each), 3),
            fit_seconds=round(fitted[name].seconds, 2) if name in fitted else None,
        )
        for name, each in seconds.items()
    }


def false_colour(reader: Reader, chips: Mapping[str, Sequence[Path]]) -> dict[str, list[str]]:
    """Chips by class as PNGs, in the first three principal components of them all."""
    images = []
    for label, paths in chips.items():
        for values, has_data in map(reader.read, paths):
            step = -(-max(has_data.shape) // _PICTURE_PX)
            images.append((label, values[:, ::step, ::step].copy(), has_data[::step, ::step]))
    pixels = np.hstack([values[:, has_data] for _, values, has_data in images])
    if pixels.shape[1] < 2:
        return {}
    pixels = pixels[:, :: -(-pixels.shape[1] // 20_000)]
    axes = principal_axes(pixels.T)[0].T
    axes = axes[:3] if len(axes) >= 3 else axes[[0, 0, 0]]
    low, high = np.percentile(axes @ pixels, [2, 98], axis=1)
    pictures: dict[str, list[str]] = {label: [] for label in chips}
    for label, values, has_data in images:
        rgba = np.zeros((*has_data.shape, 4), "u1")
        shares = (values[:, has_data].T @ axes.T - low) / np.where(high > low, high - low, 1)
        rgba[has_data, :3], rgba[has_data, 3] = 255 * shares.clip(0, 1), 255
        Image.fromarray(rgba).save(buffer := io.BytesIO(), "PNG")
        pictures[label].append(b64encode(buffer.getvalue()).decode())
    return pictures
