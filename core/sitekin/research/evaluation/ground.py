"""The cells that an evaluation uses, and what is true of them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sitekin.atlas import manifest as files
from sitekin.atlas.reader import AtlasData
from sitekin.encoders.config import MOST_SAMPLES
from sitekin.errors import InputError
from sitekin.geo import s2
from sitekin.io.raster.windows import Windows
from sitekin.jobs.workers import Workers
from sitekin.research.evaluation.descriptors import describe
from sitekin.research.evaluation.split import Split
from sitekin.types import CellIds, Floats, Ints, Mask

QUERIES = 1500
_TEST_CELLS, _PROBE_CELLS, _LEAST_CELLS = 5000, 2500, 50
_SPLIT_CELLS = 500_000
_LEAST_IMAGE_COVER = 0.7  # one cut to the border leaves gaps in the windows along it


@dataclass(frozen=True, eq=False)
class Truth:
    """One feature at the judged cells: first the test cells, then the probe's training cells."""

    windows: Windows
    descriptors: Floats
    cells: CellIds
    blocks: Ints
    """The block of each test cell."""

    @property
    def tests(self) -> int:
        """How many of the cells are held out."""
        return len(self.blocks)

    @property
    def is_empty(self) -> Mask:
        """Which test windows are 0 throughout, such as those without a road."""
        return abs(self.descriptors[: self.tests]).sum(axis=1) == 0


@dataclass(frozen=True, eq=False)
class Ground:
    """The split, and each feature's training windows and truth. All share the same cells."""

    split: Split
    held_out_share: float
    training_share: float
    training: dict[str, Windows]
    truths: dict[str, Truth]


def survey(
    atlas: AtlasData, features: list[str], image: Path | None, seed: int, workers: Workers
) -> Ground:
    """Splits the cells that have all these features. Only windows without gaps are judged."""
    rng, grid = np.random.default_rng(seed), atlas.manifest.grid
    has_all = np.all([atlas.features[name].has_data(slice(None)) for name in features], axis=0)
    rows = rng.permutation(np.flatnonzero(has_all))[:_SPLIT_CELLS]
    _check_enough(len(rows))
    lat, lon = s2.cell_centres(atlas.cells[rows])
    centres = np.column_stack(grid.window_centres(lat=lat, lon=lon))
    split = Split.draw(centres, rng)
    test, train = np.flatnonzero(split.is_test(centres)), np.flatnonzero(split.is_training(centres))

    layers = {
        name: Windows(data.folder / files.LAYER, grid, centres, data.values[name][rows])
        for name, data in atlas.features.items()
        if name in features
    }
    checked = list(layers.values())
    if image:
        checked.append(replace(checked[0], layer=image))
    judged = np.r_[test[:_TEST_CELLS], train[:_PROBE_CELLS]]
    tables = workers.map(
        "Describing windows", _describe, [(each.take(judged),) for each in checked]
    )
    if image and (covered := np.isfinite(tables[-1]).all(axis=1).mean()) < _LEAST_IMAGE_COVER:
        raise InputError(
            f"The RGB image covers only {covered:.0%} of the cells, which would handicap it. "
            "Give one of the whole region, or build an atlas of the part that it covers."
        )
    is_whole = np.isfinite(np.hstack(tables)).all(axis=1)
    judged = judged[is_whole]
    blocks = split.block_of(centres[judged[split.is_test(centres[judged])]])
    _check_enough(min(len(blocks), len(judged) - len(blocks)))

    pool = train[:MOST_SAMPLES]
    pool = pool[rows[pool].argsort()]  # neighbours share the layer's blocks
    training = {name: replace(each.take(pool), hidden=split.hides) for name, each in layers.items()}
    truths = {
        name: Truth(each.take(judged), table[is_whole], atlas.cells[rows[judged]], blocks)
        for (name, each), table in zip(layers.items(), tables, strict=False)
    }
    return Ground(split, len(test) / len(rows), len(train) / len(rows), training, truths)


def _describe(windows: Windows) -> Floats:
    return np.vstack([describe(batch[:, 0]) for batch in windows.batches()])


def _check_enough(cells: int) -> None:
    if cells < _LEAST_CELLS:
        raise InputError(
            "Too few cells have whole windows in every layer, both in the held-out blocks and "
            "outside them. Evaluate a larger atlas or fewer --features, or try another --seed."
        )
