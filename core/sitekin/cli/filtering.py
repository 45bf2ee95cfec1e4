"""The options that narrow where sites may be, for `search` and `match`."""

from typing import Any

import click
from click.core import ParameterSource

from sitekin.cli.building import Command, parse_pairs


def _filters(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    filters = {name.lower(): text for name, text in parse_pairs(texts, "slope=10:25")}
    if len(filters) < len(texts):
        raise click.BadParameter("give each value one filter, as in slope=10:25")
    return filters


def filter_options(command: Command) -> Command:
    """Adds them to a command."""
    options = [
        click.option(
            "--filter",
            "filters",
            metavar="NAME=MIN:MAX",
            multiple=True,
            callback=_filters,
            help="Such as slope=10:25, water_distance=:500m or aspect=SE:SW. Repeatable.",
        ),
        click.option("--settled", is_flag=True, help="Settled land only."),
    ]
    for side in ("inside", "outside"):
        options += [
            click.option(
                f"--{side}", metavar="TOWN|FILE", multiple=True, help=f"Stay {side} these."
            ),
            click.option(f"--{side}-buffer-km", default=0.0, help="Widens them."),
        ]
    options += [
        click.option(
            "--crs", metavar="CRS", help="The coordinate system of files that state none."
        ),
        click.option(
            "--output", metavar="FILE", multiple=True, help="Also save as this. Repeatable."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def refuse_beside_saved(options: dict[str, Any]) -> None:
    """A saved file holds its own settings, so any other would be ignored."""
    context = click.get_current_context()
    for option in (each for each in context.command.params if each.name in options):
        if context.get_parameter_source(str(option.name)) != ParameterSource.DEFAULT:
            raise click.UsageError(
                f"A saved file has its own settings. Leave out {option.opts[0]}."
            )
