"""`sitekin runs`."""

import click
from rich.table import Table

from sitekin.cli.console import json_option, print_json, print_table


@click.command("runs")
@click.option("--cancel", metavar="ID", help="Stop this run.")
@json_option
def command(cancel: str | None, as_json: bool) -> None:
    """List the stored runs, the newest first."""
    from sitekin.jobs.store import list_runs, open_run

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
