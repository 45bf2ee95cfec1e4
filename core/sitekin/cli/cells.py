"""`sitekin cells`."""

from typing import TextIO

import click


@click.command("cells")
@click.argument("atlas")
@click.option("--output", type=click.File("w", atomic=True), default="-", help="A CSV file.")
def command(atlas: str, output: TextIO) -> None:
    """Write each cell's token, latitude and longitude as CSV."""
    from sitekin.atlas.catalogue import find_atlas
    from sitekin.atlas.reader import read_atlas
    from sitekin.exports.tables import cell_lines

    output.writelines(cell_lines(read_atlas(find_atlas(atlas))))
