"""A folder of chips, labelled by an index.csv or by its sub-folders."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sitekin.errors import InputError
from sitekin.research.datasets.dataset import SPLITS, Dataset, Files, Split
from sitekin.research.datasets.index import Index, find_index, read_index
from sitekin.research.datasets.splits import centre_longitude, random_split, spatial_split
from sitekin.types import Floats, Progress

PIXELS = "pixels"
"""The name of a folder's one source."""
_SUFFIXES = {".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".npy"}
_HELD_OUT = ("test", "val", "valid", "validation")
_MOST_CHIPS = 1_000_000


def read_folder(folder: Path, seed: int, progress: Progress) -> Dataset:
    """The dataset in a folder. Splits that it does not bring are made."""
    index = read_index(file) if (file := find_index(folder)) else index_of_classes(folder)
    if len(set(index.labels)) < 2:
        raise InputError(
            f"{folder.name} does not have chips of two classes. Give it a sub-folder of images or "
            "GeoTIFFs for each class, or an index.csv with the columns path and label."
        )
    splits = own_splits(index.paths, index.labels, index.splits, index.longitudes, seed, progress)
    ids = [path.relative_to(folder) if folder in path.parents else path for path in index.paths]
    sources = {PIXELS: Files(index.paths)}
    return Dataset(
        folder.name, [i.as_posix() for i in ids], index.labels, sources, splits, notes=index.notes
    )


def own_splits(
    paths: Sequence[Path],
    labels: Sequence[str],
    given: dict[str, Split],
    longitudes: Floats | None,
    seed: int,
    progress: Progress,
) -> dict[str, Split]:
    """The given splits, with any other that can be made."""
    splits = {"random": random_split(labels, seed), **given}
    if "spatial" not in splits:
        if longitudes is None:
            longitudes = np.empty(len(paths))
            for n, path in enumerate(paths):
                longitudes[n] = centre_longitude(path)
                if n % 200 == 0 or n + 1 == len(paths):
                    progress("Locating the chips", n + 1, len(paths))
        if split := spatial_split(longitudes):
            splits["spatial"] = split
    return {name: splits[name] for name in SPLITS if name in splits}


def index_of_classes(folder: Path) -> Index:
    """The chips in sub-folders that are named after classes, maybe within train and test or val."""
    parts = {child.name.lower(): child for child in _subfolders(folder)}
    held_out = next((name for name in _HELD_OUT if name in parts), None)
    if "train" not in parts or not held_out:
        return Index(*_by_class(folder), None, {}, [])
    (train, known), (test, unknown) = _by_class(parts["train"]), _by_class(parts[held_out])
    rows = np.arange(len(train) + len(test))
    split = Split(rows[: len(train)], rows[len(train) :], f"the folders train and {held_out}")
    return Index(train + test, known + unknown, None, {"random": split}, [])


def _by_class(folder: Path) -> tuple[list[Path], list[str]]:
    labelled = {chip: group.name for group in _subfolders(folder) for chip in _chips(group)}
    return list(labelled), list(labelled.values())


def _subfolders(folder: Path) -> list[Path]:
    return sorted(c for c in folder.iterdir() if c.is_dir() and not c.name.startswith((".", "__")))


def _chips(folder: Path) -> list[Path]:
    chips = []
    for file in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.suffix.lower() in _SUFFIXES and not (
            is_hidden or file.name.endswith("_scales.npy")
        ):
            chips.append(file)
        if len(chips) > _MOST_CHIPS:
            raise InputError(
                f"{folder.name} has over {_MOST_CHIPS:,} chips. Take a sample of them."
            )
    return sorted(chips)
