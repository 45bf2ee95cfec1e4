"""`sitekin runs`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click
from rich.table import Table

from sitekin.cli.building import execute_build
from sitekin.cli.console import json_option, print_json, print_table
from sitekin.cli.research.backbones import execute_backbones
from sitekin.cli.research.evaluate import execute_evaluation
from sitekin.cli.research.pooling import execute_pooling
from sitekin.types import Progress

if TYPE_CHECKING:
    from sitekin.jobs.store import Run

_EXECUTORS: dict[str, Callable[["Run", Progress], object]] = {
    "build": execute_build,
    "add": execute_build,
    "remove": execute_build,
    "evaluate": execute_evaluation,
    "pooling": execute_pooling,
    "backbones": execute_backbones,
    "probe": execute_backbones,
}


@click.command("runs")
@click.option("--cancel", metavar="ID", help="Stop this run.")
@click.option("--execute", metavar="ID", hidden=True, help="Become the process of this run.")
@json_option
def command(cancel: str | None, execute: str | None, as_json: bool) -> None:
    """List the stored runs, the newest first."""
    from sitekin.jobs.store import list_runs, open_run

    if execute:
        run = open_run(execute)
        _EXECUTORS[run.record.kind](run, lambda *_: None)
        return
    if cancel:
        open_run(cancel).cancel()
    runs = [
        {
            "id": run.id,
            "folder": str(run.folder),
            **run.record.model_dump(mode="json"),
            **run.state().model_dump(),
        }
        for run in list_runs()
    ]
    if as_json:
        print_json({"runs": runs})
        return
    columns = ("id", "kind", "subject", "status", "message")
    table = Table(*map(str.capitalize, columns), box=None)
    for row in runs:
        table.add_row(*(row[column] for column in columns))
    print_table(table)
