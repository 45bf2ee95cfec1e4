"""`sitekin info`."""

import click

from sitekin.cli.console import json_option, print_json, print_note, print_summary


@click.command("info")
@click.argument("atlas")
@click.option("--settings", is_flag=True, help="Print the TOML file that builds it again.")
@json_option
def command(atlas: str, settings: bool, as_json: bool) -> None:
    """Say what an atlas holds."""
    if settings:
        from sitekin.build.settings_files import as_toml, read_settings

        click.echo(as_toml(read_settings(atlas)).encode(), nl=False)  # TOML is always UTF-8
        return

    from sitekin.api.atlas import open_atlas

    info = open_atlas(atlas).info()
    if as_json:
        print_json(info)
    else:
        print_summary(info)
        for note in info["notes"]:
            print_note(note)
