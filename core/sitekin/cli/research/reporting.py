"""What the commands that run a benchmark share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table

from sitekin.cli.console import print_note, print_table

if TYPE_CHECKING:
    import pandas as pd

_NAMED_CHIPS = 20

outputs_option = click.option(
    "-o",
    "--output",
    "outputs",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Also save a .csv, .tex, .html or .json file. Repeatable.",
)


def storable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options as a run stores them."""
    return {key: list(value) if type(value) is tuple else value for key, value in options.items()}


def print_remarks(notes: Sequence[str], skipped: Mapping[str, str]) -> None:
    """A run's notes, and the first of the chips that it skipped."""
    for note in notes:
        print_note(note)
    for chip, problem in list(skipped.items())[:_NAMED_CHIPS]:
        print_note(f"Skipped {chip}: {problem}")
    if len(skipped) > _NAMED_CHIPS:
        print_note(f"In all, {len(skipped):,} chips were skipped. The JSON names them.")


def print_frame(rows: "pd.DataFrame", title: str) -> None:
    """A table under a title."""
    table = Table(*rows.columns, box=None, title=title, title_justify="left")
    for row in rows.astype("string").fillna("").itertuples(index=False):
        table.add_row(*row)
    print_table(table)
