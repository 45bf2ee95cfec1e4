"""`sitekin build`."""

import shlex
import time
from collections.abc import Callable
from typing import Any

import click

from sitekin.cli.console import json_option, print_json, print_note, print_summary, progress_bars
from sitekin.cli.options import bins_option, imagenet_option, seed_option
from sitekin.methods import BACKBONES, LOSSES, RECIPES, TRIPLETS
from sitekin.types import Bounds

Command = Callable[..., None]


def _bbox(_: click.Context, __: click.Parameter, text: str | None) -> Bounds | None:
    if text is None:
        return None
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give W,S,E,N in degrees, such as 9.47,47.05,9.64,47.27") from None
    return west, south, east, north


def _once(_: click.Context, option: click.Parameter, files: tuple[str, ...]) -> str | None:
    if len(files) > 1:  # click would keep the last, and drop the others without a word
        raise click.BadParameter(f"give one file; merge the {option.name} files first")
    return files[0] if files else None


def _file_option(name: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="FILE", multiple=True, callback=_once, help=text)


@click.command("build")
@click.argument("out")
@click.option(
    "--dem",
    metavar="FILE",
    multiple=True,
    help="Elevation: a raster or a folder of tiles. Repeatable.",
)
@_file_option("--osm", "An OpenStreetMap extract: water, forest, roads, places and towns.")
@_file_option("--water", "Water as lines and polygons, or as a raster mask.")
@_file_option("--vegetation", "Forest as polygons, or a raster of tree cover.")
@_file_option("--roads", "Roads as lines, or a raster of their density.")
@_file_option("--boundary", "The region as polygons.")
@click.option("--bbox", metavar="W,S,E,N", callback=_bbox, help="The region as a box in degrees.")
@_file_option("--towns", "Municipalities as named polygons.")
@_file_option("--places", "Named points, or a CSV with name, lat and lon.")
@click.option("--encoders", metavar="ATLAS", help="Reuse this atlas's encoders, and train none.")
@click.option("--crs", metavar="CRS", help="The coordinate system of files that state none.")
@click.option("--pixel-m", default=25.0, show_default=True, help="A window is 64 of these across.")
@seed_option
@click.option("--recipe", type=click.Choice(RECIPES), default=RECIPES[0], help="How to encode.")
@click.option("--epochs", type=int, help="How long to train.  [default: 6; published: 50]")
@click.option("--samples", type=int, help="Windows an epoch.  [default: 4096; published: 10000]")
@click.option("--backbone", type=click.Choice(BACKBONES), help="For the published recipe.")
@click.option("--triplets", type=click.Choice(TRIPLETS), help="For the published recipe.")
@click.option("--loss", type=click.Choice(LOSSES), help="For the published recipe.")
@bins_option
@imagenet_option
@click.option("--title", help="The atlas's name in the dashboard.")
@click.option("--credit", multiple=True, help="A data credit for maps and exports. Repeatable.")
@json_option
def command(out: str, as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Build an atlas from your own files.

    OUT is a folder such as ./li, or a bare name such as li, which goes to your data folder and
    appears in the dashboard.
    """
    started = time.monotonic()
    from sitekin.api.building import build_atlas

    with progress_bars() as progress:
        atlas = build_atlas(out, **options, on_progress=progress, on_note=print_note)
    seconds = time.monotonic() - started
    if as_json:
        print_json({**atlas.info(), "seconds": round(seconds, 1)})
    else:
        print_summary(atlas.info(), seconds)
        click.echo(f"Open it with: sitekin app --atlas {shlex.quote(out)}")
