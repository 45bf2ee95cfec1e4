"""`sitekin map`."""

from typing import Any

import click
from rich.table import Table

from sitekin.analysis.spec import MapSpec
from sitekin.cli.console import console, json_option, print_json, print_table
from sitekin.cli.flags import flags
from sitekin.search.spec import Similarity


@click.command("map")
@click.argument("atlas")
@click.option("--feature", metavar="NAME", help="Map one feature, instead of --weights.")
@flags(Similarity)
@flags(MapSpec)
@click.option("--output", metavar="FILE", multiple=True, help="Save as .tif or .png. Repeatable.")
@json_option
def command(
    atlas: str,
    feature: str | None,
    output: tuple[str, ...],
    as_json: bool,
    **options: Any,  # noqa: ANN401
) -> None:
    """Map an embedding, and say what its colours mean."""
    from sitekin.api.atlas import open_atlas
    from sitekin.search.sites import value_labels

    if feature is not None:
        if options["weights"] is not None:
            raise click.UsageError("Give either --feature or --weights.")
        options["weights"] = {feature.strip().lower(): 1}
    opened = open_atlas(atlas)
    drawn, data = opened.embedding_map(**options), opened.data
    for file in output:
        drawn.save(file)
    if as_json:
        print_json(drawn.to_dict())
        return
    console().print(f"{drawn.title}: {sum(drawn.explained_variance):.0%} of the variance")
    labels = value_labels(data)
    table = Table("", "Share", "Example", *(labels[each] for each in data.profile), box=None)
    for entry in drawn.legend:
        ranges = (measure.format_range(entry.values[measure.name]) for measure in data.profile)
        table.add_row(
            entry.label, f"{entry.share:.0%}", f"{entry.lat:.4f}, {entry.lon:.4f}", *ranges
        )
    print_table(table)
    click.echo("Values are medians, with the 10th to the 90th percentile.")
