"""`sitekin towns`."""

from typing import TYPE_CHECKING, Any

import click
from rich.table import Column, Table

from sitekin.analysis.spec import TownComparison
from sitekin.cli.console import json_option, print_json, print_note, print_table
from sitekin.cli.flags import flags
from sitekin.search.spec import Similarity

if TYPE_CHECKING:
    from sitekin.exports.towns import TownRanking


@click.command("towns")
@click.argument("atlas")
@click.option("--query", required=True, metavar="NAME", help="The town to find peers for.")
@click.option("--among", metavar="NAME,...", multiple=True, help="Rank only these towns.")
@flags(Similarity, without="pattern")
@flags(TownComparison)
@click.option("--boundaries", metavar="FILE", help="Named polygons, in place of the atlas's towns.")
@click.option("--output", metavar="FILE", help="Also save as .csv or .gpkg.")
@json_option
def command(atlas: str, query: str, output: str | None, as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Rank the towns most like one town."""
    from sitekin.api.atlas import open_atlas

    opened = open_atlas(atlas)
    options["among"] = options["among"] or None
    found = opened.compare_towns(query, **options)
    for note in found.notes:
        print_note(note)
    if output:
        found.save(output)
    if as_json:
        print_json(found.to_dict())
    elif found.results:
        _print_table(found, opened.features)


def _print_table(found: "TownRanking", features: list[str]) -> None:
    numbers = ["Similarity", "95% interval", "Ahead of next", *map(str.capitalize, features), "km²"]
    columns = (Column(heading, justify="right") for heading in numbers)
    table = Table(Column("#", justify="right"), "Town", *columns, box=None, pad_edge=False)
    blanks = [""] * (len(numbers) - 1)
    table.add_row("", found.query.name, *blanks, f"{found.query.km2:,.1f}", style="bold")
    for peer in found.results:
        scores = ("–" if score is None else f"{score:.3f}" for score in peer.scores.values())
        standing = f"{peer.similarity:.3f}", peer.interval_text, peer.lead_text
        table.add_row(str(peer.rank), peer.name, *standing, *scores, f"{peer.km2:,.1f}")
    print_table(table)
    click.echo(found.explain(found.results[0].name))
