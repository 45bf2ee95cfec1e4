"""A folder's index.csv, which gives its chips' paths, labels, longitudes and splits."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sitekin.errors import InputError
from sitekin.io.tables.reading import read_degrees, read_table
from sitekin.research.datasets.dataset import SPLITS, Split
from sitekin.types import Floats

_SPELLINGS = {
    "path": ("path", "file", "filename", "filepath", "filepaths", "image", "imagepath"),
    "label": ("label", "class", "classname"),
    "lon": ("lon",),
    "split": ("split",),
    **{split: (f"split{split}", f"{split}split") for split in SPLITS},
}
_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validation", ""], "unused"),
}


@dataclass(frozen=True, eq=False)
class Index:
    """The labelled rows of an index."""

    paths: list[Path]
    labels: list[str]
    longitudes: Floats | None
    splits: dict[str, Split]
    notes: list[str]


def find_index(folder: Path) -> Path | None:
    """A folder's index.csv, in whatever case."""
    return next((file for file in folder.iterdir() if file.name.lower() == "index.csv"), None)


def read_index(file: Path) -> Index:
    """Reads an index as a spreadsheet or a script wrote it."""
    read = read_table(
        file,
        lambda names: {"path", "label"} <= set(find_columns(names)),
        'a path and a label. Start it with a row such as "path,label,lon,lat"',
    )
    header, table = read.header, read.rows
    columns = find_columns(header)
    for name, heading in columns.items():
        if header.count(heading) > 1:
            raise InputError(f"{file.name} has two columns for {name}. Remove one.")
    rows = {line: {c: row.get(h, "") for c, h in columns.items()} for line, row in table.items()}
    rows = {line: row for line, row in rows.items() if row["path"] and row["label"]}
    notes = []
    if left_out := [line for line in table if line not in rows]:
        notes.append(
            f"{file.name}: rows without a path or a label are left out: {len(left_out):,}, "
            f"from line {left_out[0]}."
        )
    lines: dict[Path, int] = {}
    for line, row in rows.items():
        path = file.parent / row["path"].replace("\\", "/")
        if lines.setdefault(path, line) != line:
            raise InputError(
                f"{file.name}, lines {lines[path]} and {line}: {row['path']} is listed twice, "
                "and could be in both training and test. Remove one row."
            )
    longitudes = None
    if "lon" in columns:
        longitudes = np.array(
            [read_degrees(file, n, row, "lon") if row["lon"] else np.nan for n, row in rows.items()]
        )
    given = {split: split for split in SPLITS if split in columns}
    if "split" in columns:
        given.setdefault("random", "split")
    splits = {name: _split(file, rows, key, columns[key]) for name, key in given.items()}
    labels = _one_spelling([row["label"] for row in rows.values()], notes)
    return Index(list(lines), labels, longitudes, splits, notes)


def find_columns(header: list[str]) -> dict[str, str]:
    """The heading of each column that is there."""
    plain = {re.sub(r"[\W_]", "", heading): heading for heading in header}
    found = {name: [plain[w] for w in words if w in plain] for name, words in _SPELLINGS.items()}
    return {name: headings[0] for name, headings in found.items() if headings}


def _split(file: Path, rows: Mapping[int, Mapping[str, str]], key: str, heading: str) -> Split:
    for line, row in rows.items():
        if row[key].lower() not in _PARTS:
            raise InputError(
                f"{file.name}, line {line}: {heading} is {row[key]!r}. Use train, val or test."
            )
    parts = np.array([_PARTS[row[key].lower()] for row in rows.values()])
    train, test = np.flatnonzero(parts == "train"), np.flatnonzero(parts == "test")
    return Split(train, test, f"the column {heading} of {file.name}")


def _one_spelling(labels: list[str], notes: list[str]) -> list[str]:
    """Labels that differ only in case or spacing are one class, spelt as most rows have it."""
    usual: dict[str, str] = {}
    spelt = {
        label: usual.setdefault(" ".join(label.casefold().split()), label)
        for label, _ in Counter(labels).most_common()
    }
    notes += [f"The label {old!r} is read as {new!r}." for old, new in spelt.items() if old != new]
    return [spelt[label] for label in labels]
