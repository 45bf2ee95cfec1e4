"""`sitekin add`."""

from typing import Any

import click

from sitekin.cli.building import FeatureCommand, data_options, run_command


@click.command("add", cls=FeatureCommand)
@click.argument("atlas")
@data_options
@click.option("--replace", is_flag=True, help="Allow a feature that the atlas has already.")
def command(atlas: str, **options: Any) -> None:  # noqa: ANN401
    """Add layers to an atlas, without building its others again."""
    from sitekin.api.build import add_layers

    run_command(add_layers, atlas, **options)
