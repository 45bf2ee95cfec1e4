"""`sitekin match`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table

from sitekin.analysis.spec import Matching
from sitekin.cli.console import json_option, print_json, print_note, print_table
from sitekin.cli.flags import filter_flags, flags, refuse_beside_saved
from sitekin.search.spec import Constraints, Similarity

if TYPE_CHECKING:
    from sitekin.exports.matches import MatchResult


@click.command("match")
@click.argument("atlas")
@click.argument("sites")
@flags(Matching)
@flags(Constraints, **Matching.TERMS)
@click.option(
    "--name-column", metavar="NAME", help="The sites' names, if not under a usual heading."
)
@click.option("--layer", metavar="NAME", help="The sites' layer, in a file of several.")
@click.option("--encoding", metavar="NAME", help="Of the file's text, such as cp1252.")
@flags(Similarity)
@filter_flags
@json_option
def command(atlas: str, sites: str, output: tuple[str, ...], as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Find control sites for treated ones, using none twice.

    SITES is a CSV or a workbook with name, lat and lon, a vector file, or a saved matching.
    """
    from sitekin.api.atlas import open_atlas
    from sitekin.search.saved import is_saved

    if is_saved(Path(sites)):
        refuse_beside_saved(options)
        found = open_atlas(atlas).load_matching(sites)
    else:
        if any(Path(file).resolve() == Path(sites).resolve() for file in output):
            raise click.UsageError(f"{sites} holds the sites. Give --output another name.")
        found = open_atlas(atlas).match(sites, **options)
    for each in found.unreadable:
        print_note(f"Row {each.row} ({each.name or 'no name'}) was not read. {each.reason}")
    for short in found.unmatched:
        print_note(f"{short.site} has {short.controls or 'no'} controls. {short.reason}")
    for note in found.notes:
        print_note(note)
    for file in output:
        found.save(file)
    if as_json:
        print_json(found.to_dict())
    elif found.matches:
        _print_tables(found)


def _print_tables(found: "MatchResult") -> None:
    table = Table("Site", "#", "Control", "Lat, lon", "Score", "Away", box=None, pad_edge=False)
    for each in found.matches:
        figures = (
            f"{each.lat:.4f}, {each.lon:.4f}",
            f"{each.score:.3f}",
            f"{each.distance_km:.1f} km",
        )
        table.add_row(each.site if each.rank == 1 else "", str(each.rank), each.place, *figures)
    print_table(table)
    headings = "Balance", "Unit", "Treated", "Controls", "All land", "Before", "After", "Sites"
    table = Table(*headings, box=None, pad_edge=False)
    for row in found.balance:
        means = (
            "–" if mean is None else f"{mean:,.4g}"
            for mean in (row.treated, row.controls, row.land)
        )
        gaps = ("–" if gap is None else f"{gap:+z.2f}" for gap in (row.before, row.after))
        table.add_row(row.label, row.unit, *means, *gaps, str(row.sites))
    click.echo()
    print_table(table)
    click.echo("Before and after are differences from the treated sites, in standard deviations.")
