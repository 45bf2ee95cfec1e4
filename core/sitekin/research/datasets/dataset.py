"""What a benchmark knows of a dataset."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sitekin.types import Ints, Mask

SPLITS = ("random", "spatial")


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of chips. Their order counts, since cross-validation does not shuffle."""

    train: Ints
    test: Ints
    description: str

    @property
    def parts(self) -> tuple[Ints, Ints]:
        """Training and test."""
        return self.train, self.test

    def among(self, is_kept: Mask) -> "Split":
        """This split without some chips."""
        train, test = (rows[is_kept[rows]] for rows in self.parts)
        return Split(train, test, self.description)


@dataclass(frozen=True)
class Files:
    """A file for each chip."""

    paths: list[Path]
    encoding: str = "auto"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Chips with a class each, in one or more aligned sources."""

    title: str
    ids: list[str]
    labels: list[str]
    sources: dict[str, Files]
    splits: dict[str, Split]
    """Those of SPLITS that it has."""
    credit: str = ""
    notes: list[str] = field(default_factory=list)

    def numbered_labels(self) -> tuple[list[str], Ints]:
        """The classes in order, and each chip's position among them."""
        classes, numbers = np.unique(self.labels, return_inverse=True)
        return classes.tolist(), numbers
