"""A vector file's column as numbers, or as numbered classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sitekin.errors import InputError
from sitekin.layers.classes import class_names
from sitekin.layers.rasters import FILLERS
from sitekin.layers.source import Reading, codes_of
from sitekin.layers.tables import NO_VALUE, parse_number, read_numbers
from sitekin.layers.vectors import VectorFile, column_of
from sitekin.types import Note

MOST_CLASSES = 128


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of its values are numbers, even if they are stored as text."""
    is_number = [parse_number(text) is not None for text in _texts(column.head(1000))]
    return pd.api.types.is_numeric_dtype(column) or 2 * sum(is_number) > len(is_number)


def numbers(reading: Reading, factor: float, frame: pd.DataFrame, path: Path) -> pd.Series:
    """The attribute's numbers times a factor, with NaN for an empty cell or a filler."""
    column = column_of(frame, reading.attribute or "", path)
    if not pd.api.types.is_numeric_dtype(column):
        try:
            parsed = read_numbers(path, _texts(column).to_dict())
        except InputError as error:  # it speaks of a line, which a shape does not have
            fault = str(error).removeprefix(path.name).partition(": ")[2]
            raise InputError(f"{path.name}, column {column.name}: {fault}") from None
        column = pd.Series(parsed, column.index, float)
    values = column.astype(float)
    return values.where(np.isfinite(values) & ~values.isin([*FILLERS, reading.nodata])) * factor


def class_list(files: Sequence[VectorFile], attribute: str) -> tuple[str, ...]:
    """Each class of the attribute once, as it is first written, in order."""
    texts = _texts(pd.concat(file.distinct(attribute) for file in files))[::-1]
    if len(spellings := dict(zip(class_names(texts), texts, strict=True))) > MOST_CLASSES:
        raise InputError(
            f"The column {attribute} of {files[0].path.name} has over {MOST_CLASSES} classes, "
            "the most that a layer may have. Choose a coarser one."
        )
    return tuple(spellings[name] for name in sorted(spellings))


def present_classes(
    files: Sequence[VectorFile], attribute: str, weights: Mapping[str, float], note: Note
) -> dict[str, float]:
    """The weights of the named classes that the files have. "55-59" is a name if it can be."""
    present = set(class_names(pd.concat(file.distinct(attribute) for file in files)))
    found, absent = dict[str, float](), list[str]()
    for typed, weight in weights.items():
        names = [name for name in class_names(pd.Series([typed])) if name in present]
        names = names or [code for code in codes_of([typed]) if code in present]
        found |= dict.fromkeys(names, weight)
        absent += [typed] * (not names)
    said = f"{files[0].path.name} has no {attribute} {', '.join(absent)}."
    if not found:
        raise InputError(f"{said} Its classes are: {', '.join(sorted(present - {''})[:30])}.")
    if absent:
        note(said)
    return found


def class_numbers(
    attribute: str, classes: Sequence[str], frame: pd.DataFrame, path: Path
) -> pd.Series:
    """Each row's position in a `class_list`, from 1."""
    positions = {name: n for n, name in enumerate(class_names(pd.Series(classes)), 1)}
    return class_names(column_of(frame, attribute, path)).map(positions).astype(float)


def _texts(column: pd.Series) -> pd.Series:
    texts = column.astype("string").fillna("").str.strip()
    return texts[~texts.str.lower().isin(NO_VALUE)]
