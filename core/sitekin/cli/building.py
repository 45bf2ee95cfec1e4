"""What `sitekin build` and `sitekin add` share: their options and their questions."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from sitekin.api.estimates import describe_estimate
from sitekin.cli.console import (
    console,
    json_option,
    print_json,
    print_note,
    print_summary,
    progress_bars,
)

if TYPE_CHECKING:
    from sitekin.api.atlas import Atlas

Command = Callable[..., None]


def parse_pairs(texts: Sequence[str], example: str) -> Iterator[tuple[str, str]]:
    """The two sides of each NAME=VALUE."""
    for text in texts:
        name, _, value = text.partition("=")
        if not (name.strip() and value.strip()):
            raise click.BadParameter(f"{text!r} needs a name and a value, as in {example}")
        yield name.strip(), value.strip()


def _layers(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    layers: dict[str, list[str]] = {}
    for name, file in parse_pairs(texts, "noise=noise.tif"):
        layers.setdefault(name.lower(), []).append(file)
    return layers


def _options(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    options: dict[str, dict[str, str]] = {}
    for target, value in parse_pairs(texts, example := "vegetation.classes=23-25"):
        name, _dot, option = target.lower().rpartition(".")
        if not name or option in options.setdefault(name, {}):
            raise click.BadParameter(f"name an input and an option, once, as in {example}")
        options[name][option] = value
    return options


class FeatureCommand(click.Command):
    """A command with a flag for each built-in feature's files."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """The features are loaded only now, so that other commands start quickly."""
        from sitekin.features.registry import built_in

        flags = [
            click.Option(
                [f"--{spec.keyword.replace('_', '-')}"],
                metavar="FILE",
                multiple=True,
                help=f"{spec.files_hint}. Repeatable.",
            )
            for spec in built_in().values()
        ]
        return [*flags, *super().get_params(ctx)]


def data_options(command: Command) -> Command:
    """The options that give features their data."""
    options = [
        click.option("--config", metavar="FILE", help="A TOML file, an atlas or an example."),
        click.option("--download", is_flag=True, help="Fetch open data for what has no file."),
        click.option(
            "--only", metavar="NAME,...", help="Fetch only these, such as topography,water."
        ),
        click.option("--alphaearth", metavar="YEAR", type=int, help="Fetch its embeddings too."),
        click.option("--refresh", is_flag=True, help="Fetch OpenStreetMap's data anew."),
        click.option(
            "--layer",
            "layers",
            metavar="NAME=FILE",
            multiple=True,
            callback=_layers,
            help="A further feature, from any raster or vector file. Repeatable.",
        ),
        click.option(
            "--set",
            "options",
            metavar="NAME.OPTION=VALUE",
            multiple=True,
            callback=_options,
            help="How to read an input, such as its layer, band, attribute, classes, crs, nodata, "
            "unit or kind. Repeatable.",
        ),
        click.option(
            "--crs", metavar="CRS", help="The coordinate system of files that state none."
        ),
        click.option("--encoders", metavar="ATLAS", help="Reuse this atlas's encoders."),
        click.option("--epochs", type=int, help="How long to train.  [default: 6; published: 50]"),
        click.option("--credit", multiple=True, help="A credit for maps and exports. Repeatable."),
        click.option("--scheduler", metavar="ADDRESS", help="Run the tiles on this Dask cluster."),
        click.option("--dry-run", is_flag=True, help="Check all inputs, print the size, and stop."),
        click.option("--yes", "-y", is_flag=True, help="Do not ask before downloading."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def can_ask() -> bool:
    """Whether somebody is there to answer."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def run_command(work: Callable[..., "Atlas"], atlas: str, **options: Any) -> None:  # noqa: ANN401
    """Calls `build_atlas` or `add_layers` with a command's options."""
    started = time.monotonic()
    as_json, dry_run, yes = (options.pop(name) for name in ("as_json", "dry_run", "yes"))
    options["download"] = options.pop("only") or options["download"] or None

    def announce(estimate: dict[str, Any]) -> None:
        nonlocal started
        if dry_run and as_json:
            print_json(estimate)
        else:
            for label, text in describe_estimate(estimate).items():
                console(stderr=not dry_run).print(f"{label}: {text}", soft_wrap=True)
        if dry_run:
            raise click.exceptions.Exit
        if any(estimate.get("downloads", {}).values()) and can_ask() and not yes:
            click.confirm("Go on?", default=True, abort=True, err=True)
            started = time.monotonic()

    with progress_bars() as progress:
        calls = {"on_progress": progress, "on_note": print_note, "on_estimate": announce}
        info = work(atlas, **options, **calls).info()
    seconds = time.monotonic() - started
    if as_json:
        print_json({**info, "seconds": round(seconds, 1)})
    else:
        print_summary(info, seconds)
        click.echo(f"Open it with: sitekin app --atlas {shlex.quote(atlas)}")
