"""`sitekin inspect`."""

import click
from rich.table import Table

from sitekin.cli.building import parse_pairs
from sitekin.cli.console import json_option, print_json, print_note, print_table


@click.command("inspect")
@click.argument("file")
@click.option("--crs", metavar="CRS", help="Its coordinate system, if it states none.")
@click.option(
    "--set",
    "pairs",
    metavar="OPTION=VALUE",
    multiple=True,
    help="How to read it, such as layer=roads, band=2 or encoding=cp1252. Repeatable.",
)
@json_option
def command(file: str, crs: str | None, pairs: tuple[str, ...], as_json: bool) -> None:
    """Say what a build would make of a file."""
    from sitekin.api.inspection import inspect_file

    options = {name.lower(): value for name, value in parse_pairs(pairs, "layer=roads")}
    facts = inspect_file(file, crs=options.pop("crs", crs), **options)
    for note in facts["notes"]:
        print_note(note)
    if as_json:
        print_json(facts)
        return
    table = Table(show_header=False, box=None, pad_edge=False)
    columns = {f"column {name}": values for name, values in facts.pop("columns", {}).items()}
    for name, value in (facts | columns).items():
        if isinstance(value, dict):
            value = [f"{count:,} {kind}" for kind, count in value.items()]
        if name != "notes" and value not in (None, ""):
            table.add_row(
                name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            )
    print_table(table)
