"""`sitekin info`."""

import click

from sitekin.cli.console import json_option, print_json, print_note, print_summary


@click.command("info")
@click.argument("atlas")
@json_option
def command(atlas: str, as_json: bool) -> None:
    """Say what an atlas holds."""
    from sitekin.api.searching import open_atlas

    info = open_atlas(atlas).info()
    if as_json:
        print_json(info)
    else:
        print_summary(info)
        for note in info["notes"]:
            print_note(note)
