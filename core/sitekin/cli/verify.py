"""`sitekin verify`."""

import click

from sitekin.cli.console import json_option, print_json, print_note, progress_bars


@click.command("verify")
@click.argument("atlas")
@json_option
def command(atlas: str, as_json: bool) -> None:
    """Read all of an atlas's data, and name any file that is damaged."""
    from sitekin.api.build import verify_atlas

    with progress_bars() as progress:
        found = verify_atlas(atlas, on_progress=progress)
    for note in found["notes"]:
        print_note(note)
    if as_json:
        print_json(found)
    if not found["intact"]:
        raise click.ClickException(
            f"The atlas {atlas} is damaged: {', '.join(found['damaged'])}. Copy or build it again."
        )
    if not as_json:
        count = found["checksums"]
        click.echo(f"All {count} files match their checksums." if count else "No damage was found.")
