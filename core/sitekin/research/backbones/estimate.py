"""About how long a run will take on this computer's CPU."""

import time
from functools import cache
from pathlib import Path

import numpy as np

from sitekin.research.backbones.settings import Settings, tasks_of
from sitekin.research.datasets import langtang, relief, ssl4eo
from sitekin.research.datasets.catalogue import open_samples

_START_S = 20
# Images and labels.
_NAMED = {langtang.NAME: (relief.CHIPS, 3 * relief.CHIPS), ssl4eo.NAME: (4 * 13_000, 8 * 3000)}
# The operations of a matrix product that take as long as one image, or as one weight's update.
_IMAGE_FLOP = {"resnet": 1.4e10, "small": 1.9e10, "base": 6e10, "large": 2e11}
_WEIGHT_FLOP = 35


def estimate_seconds(settings: Settings) -> float:
    """Without downloads, and if nothing is cached. A model's size is guessed from its name."""
    images, labels = _NAMED.get(settings.dataset) or _counted(settings)
    flop, columns = 0.0, 1500.0 * len(settings.pairs)
    for name in map(str.lower, settings.models):
        is_small = name.startswith(("vit-", "terramind"))
        size = next((size for size in _IMAGE_FLOP if size in name), "small" if is_small else "base")
        flop += images * _IMAGE_FLOP[size]
        widths = (
            [64, 256, 512, 1024, 2048]
            if size == "resnet"
            else [384 if size == "small" else 768] * 12
        )
        taken = widths if settings.layers is None else widths[-len(settings.layers) - 1 :]
        columns += sum(taken) * len(settings.poolings)
    config = settings.config
    flop += columns * labels * config.k_folds * config.probe_params.epochs * _WEIGHT_FLOP
    return _START_S + flop / _flop_per_second()


def _counted(settings: Settings) -> tuple[int, int]:
    samples = open_samples(settings.dataset, download=False, progress=lambda *_: None)
    tasks = tasks_of(samples, settings, [])
    seasons = 4 if ssl4eo.is_laid_out(Path(settings.dataset)) else 1
    return seasons * sum(map(len, samples.files.values())), sum(len(task.ids) for task in tasks)


@cache
def _flop_per_second() -> float:
    matrix, times = np.ones((1024, 1024), "f4"), []
    for _ in range(5):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(times)
