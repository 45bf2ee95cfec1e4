"""`sitekin build`."""

from collections.abc import Callable
from typing import Any

import click

from sitekin.cli.building import Command, FeatureCommand, can_ask, data_options, run_command
from sitekin.cli.options import bins_option, imagenet_option
from sitekin.encoders.config import BACKBONES, LOSSES, RECIPES, TRIPLETS
from sitekin.types import Bounds


def _bbox(_: click.Context, __: click.Parameter, text: str | None) -> Bounds | None:
    from sitekin.geo.coordinates import parse_box

    return None if text is None else parse_box(text)


def _once(_: click.Context, option: click.Parameter, files: tuple[str, ...]) -> str | None:
    if len(files) > 1:  # click would keep the last, and drop the others without a word
        raise click.BadParameter(f"give one file; merge the {option.name} files first")
    return files[0] if files else None


def _file_option(name: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="FILE", multiple=True, callback=_once, help=text)


@click.command("build", cls=FeatureCommand)
@click.argument("out")
@click.option("--place", metavar="NAME", help="The region by name. Fetches open data for it.")
@click.option("--place-id", metavar="ID", help="Which of several places of that name.")
@click.option("--bbox", metavar="W,S,E,N", callback=_bbox, help="The region as a box in degrees.")
@_file_option("--boundary", "The region as polygons.")
@_file_option("--osm", "An OpenStreetMap extract: water, forest, roads, places and towns.")
@_file_option("--towns", "Municipalities as named polygons.")
@_file_option("--places", "Named points, or a CSV with name, lat and lon.")
@data_options
@click.option("--replace", is_flag=True, help="Allow an earlier atlas at OUT to lose features.")
@click.option("--title", help="The atlas's name in the dashboard.")
@click.option("--pixel-m", type=float, help="The side of a pixel in metres.  [default: 25]")
@click.option("--window-px", type=int, help="Of a window: 16, 32, 64 or 128 pixels.  [default: 64]")
@click.option("--seed", type=int, help="Fixes the training.  [default: 0]")
@click.option("--recipe", type=click.Choice(RECIPES), help="How to encode.  [default: sitekin]")
@click.option("--samples", type=int, help="Windows an epoch.  [default: 4096; published: 10000]")
@click.option("--backbone", type=click.Choice(BACKBONES), help="For the published recipe.")
@click.option("--triplets", type=click.Choice(TRIPLETS), help="For the published recipe.")
@click.option("--loss", type=click.Choice(LOSSES), help="For the published recipe.")
@bins_option
@imagenet_option
def command(out: str, **options: Any) -> None:  # noqa: ANN401
    """Build an atlas from open data or from your own files.

    OUT is a folder such as ./li, or a bare name such as li, which goes to your data folder and
    appears in the dashboard.
    """
    from sitekin.api.build import build_atlas
    from sitekin.sources.nominatim import AmbiguousPlaceError

    try:
        run_command(build_atlas, out, **options)
    except AmbiguousPlaceError as error:
        if not can_ask():
            raise
        for n, place in enumerate(error.places, 1):
            click.echo(f"{n}. {place.label}", err=True)
        n = click.prompt("Which one", type=click.IntRange(1, len(error.places)), err=True)
        run_command(build_atlas, out, **options | {"place_id": error.places[n - 1].id})
