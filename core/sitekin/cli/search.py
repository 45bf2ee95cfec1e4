"""`sitekin search`."""

from typing import TYPE_CHECKING, Any

import click
from rich.table import Column, Table

from sitekin.cli.console import json_option, print_json, print_note, print_table
from sitekin.cli.options import blend_option, pattern_option, weights_option

if TYPE_CHECKING:
    from sitekin.api.searching import SearchResult
    from sitekin.features import Measure


@click.command("search")
@click.argument("atlas")
@click.option("--lat", type=float, help="The site's latitude.")
@click.option("--lon", type=float, help="The site's longitude.")
@click.option("--site", metavar="NAME", help="A place in the atlas, instead of --lat and --lon.")
@weights_option
@pattern_option
@blend_option
@click.option("-k", default=10, show_default=True, help="How many sites to find.")
@click.option(
    "--min-distance-km", type=float, help="The least distance from the site.  [default: 2]"
)
@click.option(
    "--spacing-km", type=float, help="The least distance between results.  [default: 1.6]"
)
@click.option("--exact", is_flag=True, help="Score every cell, without the index.")
@click.option(
    "--output", metavar="FILE", help="Also save as .csv, .gpkg, .geojson, .html or .json."
)
@json_option
def command(
    atlas: str,
    lat: float | None,
    lon: float | None,
    site: str | None,
    output: str | None,
    as_json: bool,
    **options: Any,  # noqa: ANN401
) -> None:
    """Find the sites most like one site."""
    from sitekin.api.searching import Atlas
    from sitekin.atlas.catalogue import find_atlas
    from sitekin.atlas.reader import read_atlas

    data = read_atlas(find_atlas(atlas))
    opened = Atlas(data)
    if site is not None and lat is None and lon is None:
        lat, lon = opened.locate(site)
    elif site is not None or lat is None or lon is None:
        raise click.UsageError("Give either --lat and --lon, or --site.")
    found = opened.search(lat=lat, lon=lon, **options)
    for note in found.notes:
        print_note(note)
    if output:
        found.save(output)
    if as_json:
        print_json(found.to_dict())
    else:
        _print_table(found, [stored.feature.window for stored in data.manifest.features])


def _print_table(found: "SearchResult", measures: list["Measure"]) -> None:
    numbers = ["Score", "More alike than", "Away", *(measure.label for measure in measures)]
    table = Table(
        Column("#", justify="right"),
        "Place",
        "Lat, lon",
        *(Column(heading, justify="right") for heading in numbers),
        box=None,
        pad_edge=False,
    )
    rows = [("", ["", "", ""], found.query)] + [
        (str(m.rank), [f"{m.score:.3f}", m.closer_than, f"{m.distance_km:.1f} km"], m)
        for m in found.results
    ]
    for rank, standing, site in rows:
        values = [measure.format(site.values[measure.name]) for measure in measures]
        point = f"{site.lat:.4f}, {site.lon:.4f}"
        table.add_row(rank, site.place, point, *standing, *values, style=None if rank else "bold")
    print_table(table)
    click.echo(f"From {measures[0].label} on, values are means over the window around each site.")
