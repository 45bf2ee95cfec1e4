"""`sitekin remove`."""

import click

from sitekin.cli.console import json_option, print_json, print_note, print_summary, progress_bars


@click.command("remove")
@click.argument("atlas")
@click.argument("features", metavar="FEATURE...", nargs=-1, required=True)
@json_option
def command(atlas: str, features: tuple[str, ...], as_json: bool) -> None:
    """Take features out of an atlas, without building its others again."""
    from sitekin.api.build import remove_layers

    with progress_bars() as progress:
        info = remove_layers(atlas, features, on_progress=progress, on_note=print_note).info()
    if as_json:
        print_json(info)
    else:
        print_summary(info)
