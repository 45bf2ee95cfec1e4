"""Tables as people type them or save them from a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import pandas as pd
from pyproj import CRS

from sitekin.errors import InputError, OptionNeededError
from sitekin.grid.coordinates import parse_degrees
from sitekin.grid.pixels import DEGREES

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–")
"""What people and programs leave in an empty cell, in lower case."""

_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+"
_HEADINGS = {
    "lat": ("northing", "lat", "latitude", "y"),
    "lon": ("easting", "lon", "lng", "long", "longitude", "x"),
}
_HEADER_WITHIN = 50
_LARGEST_MB = 200


def read_point_table(path: Path, crs: str | None, encoding: str | None) -> gpd.GeoDataFrame:
    """A CSV's rows as points: in degrees if they can be, and else in the CRS, if there is one."""
    header, rows = read_table(
        path,
        lambda names: names.count("lat") == names.count("lon") == 1,
        'one latitude and one longitude. Start it with a row such as "name,lat,lon"',
        encoding,
    )
    table = pd.DataFrame(rows.values(), columns=[name for name in dict.fromkeys(header) if name])
    if crs and all(parse_degrees(row.get("lat", ""), "lat") is None for row in rows.values()):
        typed = ({line: row.get(axis, "") for line, row in rows.items()} for axis in _HEADINGS)
        y, x = (list(read_numbers(path, column).values()) for column in typed)
    else:
        y, x = ([read_degrees(path, *row, axis) for row in rows.items()] for axis in _HEADINGS)
        crs = crs if crs and CRS(crs).is_geographic else DEGREES
    points = gpd.points_from_xy(x, y)
    return gpd.GeoDataFrame(table.drop(columns=list(_HEADINGS)), geometry=points, crs=crs)


def read_table(
    path: Path,
    is_header: Callable[[list[str]], bool],
    wanted: str,
    encoding: str | None = None,
    overlong: dict[int, str] | None = None,
) -> tuple[list[str], dict[int, dict[str, str]]]:
    """A CSV's headings in lower case, and its rows by line number.

    Args:
        path: The file.
        is_header: Tells the header from any title above it.
        wanted: What a header must have, for the message if there is none.
        encoding: That of its text, if it is not UTF-8.
        overlong: If given, it gets the lines with too many values, which are otherwise an error.
    """
    if path.stat().st_size > _LARGEST_MB * 1e6:
        raise InputError(f"{path.name} is over {_LARGEST_MB} MB, the most that a CSV may have.")
    try:
        text = path.read_text(encoding or "utf-8").removeprefix("\ufeff")
        header, rows = _header_and_rows(text, is_header)
    except UnicodeError:
        problem = (
            f'{path.name} is not {(encoding or "utf-8").upper()} text. Save it as "CSV UTF-8".'
        )
        raise OptionNeededError(problem, "encoding", "cp1252") from None
    except csv.Error as error:
        raise InputError(f"{path.name} is not a well-formed CSV: {error}.") from None
    if not header:
        raise InputError(f"{path.name} has no header with {wanted}.")
    fault = "are more values than headings. Put quotes around values that hold the separator."
    for line in (line for line, fields in rows if any(fields[len(header) :])):
        if overlong is None:
            raise InputError(f"{path.name}, line {line}: there {fault}")
        overlong[line] = f"There {fault}"
    return header, {line: dict(zip(header, fields, strict=False)) for line, fields in rows}


def read_degrees(path: Path, line: int, row: Mapping[str, str], axis: str) -> float:
    """A row's "lat" or "lon"."""
    typed = row.get(axis, "")
    if (degrees := parse_degrees(typed, axis)) is None:
        raise InputError(
            f"{path.name}, line {line}: {typed!r} is not a {_HEADINGS[axis][-2]} "
            "in degrees. Correct or remove that row."
        )
    return degrees


def read_numbers(path: Path, typed: Mapping[int, str]) -> dict[int, float]:
    """A column's numbers by line. Their decimals may follow a comma, where that is beyond doubt."""
    with_commas = {line: text for line, text in typed.items() if "," in text}
    could_be_thousands = all(re.fullmatch(_THOUSANDS, text) for text in with_commas.values())
    if with_commas and (could_be_thousands or any("." in text for text in typed.values())):
        line, text = next(iter(with_commas.items()))
        raise InputError(
            f"{path.name}, line {line}: the comma in {text!r} could mark thousands or decimals. "
            "Write numbers such as 1234.5."
        )
    numbers = {}
    for line, text in typed.items():
        if (number := parse_number(text)) is None:
            raise InputError(f"{path.name}, line {line}: {text!r} is not a number. Correct it.")
        numbers[line] = number
    return numbers


def parse_number(text: str) -> float | None:
    """With a point or a comma before its decimals. True is 1 and false is 0."""
    plain = text.lower().replace(",", ".").replace("−", "-")
    if plain in ("true", "false"):
        return float(plain == "true")
    return float(plain) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", plain) else None


def find_header(
    text: str, is_header: Callable[[list[str]], bool]
) -> tuple[int, str, list[str]] | None:
    """How many lines come before a table's header, its separator and its headings."""
    for skipped, line in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]):
        for separator in ",;\t|":
            with suppress(csv.Error):  # with the wrong separator, a long line is too long a field
                header = _headings(next(csv.reader([line], delimiter=separator), []))
                if is_header(header):
                    return skipped, separator, header
    return None


def _header_and_rows(
    text: str, is_header: Callable[[list[str]], bool]
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    if not (found := find_header(text, is_header)):
        return [], []
    skipped, separator, header = found
    body = io.StringIO(text.split("\n", skipped)[-1])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    rows = [(skipped + reader.line_num, [v.strip() for v in row]) for row in reader]
    return header, [(n, row) for n, row in rows if any(row) and _headings(row) != header]


def _headings(fields: list[str]) -> list[str]:
    """Lower-case headings without units in brackets, with the coordinates' called lat and lon."""
    plain = [re.sub(r"[(\[].*", "", field).strip(' "\t\xa0').lower() for field in fields]
    spellings = {word: axis for axis, words in _HEADINGS.items() for word in words}
    if not spellings.keys() & plain:  # such as stop_lat and stop_lon
        plain = [re.sub(r".*[_ ](?=(lat|latitude|lon|lng|longitude)$)", "", name) for name in plain]
    if sum(name in spellings for name in plain) > 2:  # x and y beside lat and lon are a grid's
        del spellings["x"], spellings["y"]
    return [spellings.get(name, name) for name in plain]
