"""The cells of an Excel workbook's sheets, as text."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError
from zlib import error as ZlibError  # noqa: N812

from sitekin.errors import InputError

if TYPE_CHECKING:
    from openpyxl import Workbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_LARGEST_UNPACKED_MB = 200
_MOST_COLUMNS = 1024

Rows = Iterator[tuple[int, list[object]]]
"""Each row's number and its values."""


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Rows]]:
    """The visible sheets by name. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED_MB * 1e6:
                raise InputError(
                    f"{path.name} unpacks to over {_LARGEST_UNPACKED_MB} MB, the most that a "
                    "workbook may have. Save the one sheet as a CSV."
                )
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions that it drops
            closing(load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            visible = (sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible")
            yield {name: _rows(book, name) for name in visible}
    except (zipfile.BadZipFile, ZlibError, ParseError, OSError, LookupError, ValueError, TypeError):
        raise InputError(
            f"{path.name} cannot be read as a workbook. Save it again as .xlsx, without a password."
        ) from None


def _rows(book: "Workbook", name: str) -> Rows:
    sheet = book[name]
    sheet.reset_dimensions()  # some programs state a wrong size
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, list(row[:_MOST_COLUMNS])
