"""`sitekin cells`."""

import sys
from pathlib import Path

import click


@click.command("cells")
@click.argument("atlas")
@click.option("--output", metavar="FILE", default="-", help="A CSV file.")
def command(atlas: str, output: str) -> None:
    """Write each cell's token, latitude and longitude as CSV."""
    from sitekin.api.atlas import open_atlas
    from sitekin.exports.files import replacing
    from sitekin.exports.tables import cell_lines

    lines = cell_lines(open_atlas(atlas).data)
    if output == "-":
        sys.stdout.writelines(lines)
        return
    with replacing(Path(output)) as staged, staged.open("w", encoding="utf-8") as file:
        file.writelines(lines)
