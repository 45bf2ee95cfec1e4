"""NeuCo-Bench's CSV of embeddings, read and written, with its labels and ids to exclude."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sitekin.errors import InputError
from sitekin.exports.files import csv_bytes, write_csv
from sitekin.io.tables.numerals import NO_VALUE
from sitekin.io.tables.reading import find_header
from sitekin.research.neuco.tasks import Task, plain_id
from sitekin.types import Floats

_LARGEST_GB = 4
_HEAD_CHARACTERS = 2**21


@dataclass(frozen=True, eq=False)
class Submission:
    """A float32 row for each id."""

    ids: list[str]
    values: Floats


def read_submission(path: Path, notes: list[str]) -> Submission:
    """A cell without a number is 0, as in NeuCo-Bench, but is noted."""
    header, decimal, table = _read(path)
    table = table[table.notna().any(axis=1)]
    ids = table.pop(header.index("id")).fillna("").map(plain_id)
    named = [n for n in table if header[n]]
    numbered = sorted((n for n in named if header[n].isdecimal()), key=lambda n: int(header[n]))
    columns = numbered or named
    if len({header[n] for n in numbered}) < len(numbered):
        raise InputError(f"{path.name} has two columns of the same number. Rename them.")
    if unused := table.drop(columns=columns).dropna(axis=1, how="all").columns.tolist():
        names = ", ".join(header[n] or "one without a heading" for n in unused[:5])
        notes.append(f"{path.name}: columns that are no dimensions: {len(unused):,} ({names}).")
    cells = table.loc[ids.str.lower() != "id", columns]  # files that were joined repeat the header
    ids = ids[cells.index].tolist()
    if not cells.size:
        raise InputError(f"{path.name} holds no embeddings.")
    texts = cells.select_dtypes(exclude="number").columns
    is_filled = cells.notna().to_numpy()
    for column in texts:
        typed = cells[column].astype(str).str.replace(decimal, ".")
        cells[column] = pd.to_numeric(typed, errors="coerce")
    with np.errstate(over="ignore"):
        values = cells.to_numpy("f4", copy=True)

    def first(is_hit: np.ndarray) -> str:
        row, column = divmod(int(is_hit.argmax()), len(columns))
        return f"column {header[columns[column]]} of {ids[row]}"

    is_bad = np.isnan(values)
    if np.isinf(values).any():
        raise InputError(f"{path.name}: {first(np.isinf(values))} is infinite. Correct that row.")
    if 2 * (is_bad & is_filled).sum() >= is_filled.sum():
        raise InputError(
            f"Most cells of {path.name} are not numbers, such as {first(is_bad)}. "
            "Give each dimension a column, with a point before the decimals."
        )
    if is_bad.any():
        notes.append(
            f"{path.name}: cells without a number are taken as 0: {is_bad.sum():,}, "
            f"from {first(is_bad)}."
        )
    values[is_bad] = 0
    return Submission(ids, values)


def read_excluded(path: Path) -> set[str]:
    """The ids in a text file that has one on each line."""
    try:
        return {plain_id(line) for line in path.read_text("utf-8-sig").splitlines()} - {""}
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{path} is not there, or is not UTF-8 text with an id a line.") from None


def _read(path: Path) -> tuple[list[str], str, pd.DataFrame]:
    """The headings, the decimal mark, and the cells under them with their columns numbered."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > _LARGEST_GB * 1e9:
        raise InputError(f"{path.name} is over {_LARGEST_GB} GB, the most that can be scored.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = file.read(_HEAD_CHARACTERS)
            found = find_header(head, lambda names: names.count("id") == 1 and len(names) > 1)
            if not found:
                raise InputError(f'{path.name} has no header such as "id,0,1,2". Give it one.')
            skipped, separator, header = found
            file.seek(0)
            for _ in range(skipped + 1):
                file.readline()
            has_commas = separator != "," and "," in head.split("\n", skipped + 1)[-1]
            decimal = "," if has_commas else "."
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                warnings.simplefilter("error", pd.errors.ParserWarning)
                cells = pd.read_csv(
                    file,
                    sep=separator,
                    decimal=decimal,
                    names=range(len(header)),
                    index_col=False,
                    dtype={header.index("id"): str},
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values={n: [""] if h == "id" else NO_VALUE for n, h in enumerate(header)},
                )
            return header, decimal, cells
    except UnicodeDecodeError:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (pd.errors.ParserError, pd.errors.ParserWarning):
        raise InputError(
            f"{path.name} has a row with more values than headings, or an unclosed quote."
        ) from None


def file_name(text: str) -> str:
    """A name that is one file's on any system."""
    return re.sub(r"[^\w.+-]+", "_", text).strip("._") or "unnamed"


def submission_csv(submission: Submission) -> bytes:
    """The embeddings as CSV, with every digit that float32 has."""
    return csv_bytes(pd.DataFrame(submission.values, submission.ids).reset_index(names="id"))


def save_labels(tasks: Iterable[Task], folder: Path) -> None:
    """Writes a CSV of labels for each task."""
    folder.mkdir(parents=True, exist_ok=True)
    for task in tasks:
        name = re.sub("_+", "_", file_name(task.name)), "cls" if task.is_binary else "regr"
        labels = pd.DataFrame({"id": task.ids, "label": task.labels})
        # NeuCo-Bench would take a byte-order mark for part of the first heading.
        write_csv(labels, folder / "{}__{}.csv".format(*name), encoding="utf-8")
