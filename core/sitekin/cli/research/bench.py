"""`sitekin bench`."""

import click
from rich.table import Table

from sitekin.cli.console import json_option, print_json, print_table, progress_bars
from sitekin.cli.research import backbones, pooling, probe


@click.group("bench")
def command() -> None:
    """Run a benchmark."""


for _module in (backbones, pooling, probe):
    command.add_command(_module.command)


@command.command("search")
@click.argument("atlas")
@click.option("--queries", type=click.IntRange(1, 100_000), default=1000, show_default=True)
@click.option(
    "--raw-cells",
    type=click.IntRange(256, 500_000),
    default=20_000,
    show_default=True,
    help="The cells in the raw-patch index, at 16 kB each while it is built.",
)
@json_option
def search(atlas: str, queries: int, raw_cells: int, as_json: bool) -> None:
    """Compare CivicEmbed's IVF-PQ indexes with Sitekin's, for the plain top ten."""
    from sitekin.atlas.catalogue import find_atlas
    from sitekin.atlas.reader import read_atlas
    from sitekin.research.evaluation.indexes import compare_indexes

    with progress_bars() as progress:
        rows = compare_indexes(read_atlas(find_atlas(atlas)), queries, raw_cells, progress)
    if as_json:
        print_json({"results": [vars(row) for row in rows]})
        return
    table = Table("Index", "Features", "Cells", "MB", "Mean ms", "Queries/s", "Recall", box=None)
    for row in rows:
        figures = (
            f"{row.cells:,} {row.size_bytes / 1e6:.1f} {row.latency_ms:.2f} "
            f"{row.queries_per_s:,.0f} {row.recall:.3f}"
        )
        table.add_row(row.index, ", ".join(row.features), *figures.split())
    print_table(table)
