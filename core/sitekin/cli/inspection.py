"""The commands that say what is there: `info`, `verify`, `cells`, `inspect` and `runs`."""

import sys
from pathlib import Path

import click
from rich.table import Table

from sitekin.cli.console import (
    json_option,
    print_json,
    print_note,
    print_summary,
    print_table,
    progress_bars,
)
from sitekin.cli.flags import parse_pairs


@click.command("info")
@click.argument("atlas")
@click.option("--settings", is_flag=True, help="Print the TOML file that builds it again.")
@json_option
def info(atlas: str, settings: bool, as_json: bool) -> None:
    """Say what an atlas holds."""
    if settings:
        from sitekin.build.settings_files import as_toml, read_settings

        click.echo(as_toml(read_settings(atlas)).encode(), nl=False)  # TOML is always UTF-8
        return

    from sitekin.api.atlas import open_atlas

    info = open_atlas(atlas).info()
    if as_json:
        print_json(info)
    else:
        print_summary(info)
        for note in info["notes"]:
            print_note(note)


@click.command("verify")
@click.argument("atlas")
@json_option
def verify(atlas: str, as_json: bool) -> None:
    """Read all of an atlas's data, and name any file that is damaged."""
    from sitekin.api.build import verify_atlas

    with progress_bars() as progress:
        found = verify_atlas(atlas, on_progress=progress)
    for note in found["notes"]:
        print_note(note)
    if as_json:
        print_json(found)
    if not found["intact"]:
        raise click.ClickException(
            f"The atlas {atlas} is damaged: {', '.join(found['damaged'])}. Copy or build it again."
        )
    if not as_json:
        count = found["checksums"]
        click.echo(f"All {count} files match their checksums." if count else "No damage was found.")


@click.command("cells")
@click.argument("atlas")
@click.option("--output", metavar="FILE", default="-", help="A CSV file.")
def cells(atlas: str, output: str) -> None:
    """Write each cell's token, latitude and longitude as CSV."""
    from sitekin.api.atlas import open_atlas
    from sitekin.exports.files import replacing
    from sitekin.exports.tables import cell_lines

    lines = cell_lines(open_atlas(atlas).data)
    if output == "-":
        sys.stdout.writelines(lines)
        return
    with replacing(Path(output)) as staged, staged.open("w", encoding="utf-8") as file:
        file.writelines(lines)


@click.command("inspect")
@click.argument("file")
@click.option("--crs", metavar="CRS", help="The file's coordinate system, if it states none.")
@click.option(
    "--set",
    "pairs",
    metavar="OPTION=VALUE",
    multiple=True,
    help="How to read it, such as layer=roads, band=2 or encoding=cp1252. Repeatable.",
)
@json_option
def inspect(file: str, crs: str | None, pairs: tuple[str, ...], as_json: bool) -> None:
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


@click.command("runs")
@click.option("--cancel", metavar="ID", help="Stop this run.")
@json_option
def runs(cancel: str | None, as_json: bool) -> None:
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
