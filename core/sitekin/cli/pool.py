"""`sitekin pool`."""

from pathlib import Path
from typing import Any

import click

from sitekin.cli.console import console, json_option, print_json, print_note, progress_bars
from sitekin.errors import InputError
from sitekin.io.raster.quantisation import ENCODINGS
from sitekin.pooling import POOLINGS

_FILE = click.Path(path_type=Path)


@click.command("pool")
@click.argument("raster", type=_FILE)
@click.argument("polygons", type=_FILE)
@click.option("-o", "--output", type=_FILE, required=True, help="A .parquet or .csv file.")
@click.option(
    "--poolings",
    "--pooling",
    metavar="NAME,...",
    multiple=True,
    help=f"Among {', '.join(POOLINGS)}.  [default: stats]",
)
@click.option(
    "--encoding",
    type=click.Choice(["auto", *ENCODINGS], case_sensitive=False),
    default="auto",
    help="How the raster's integers are read. By default AlphaEarth's are dequantised.",
)
@click.option("--layer", metavar="NAME", help="The layer, in a file that has several.")
@click.option("--crs", help="For a file that names no coordinate system, such as EPSG:2056.")
@click.option("--landmask", type=_FILE, help="The TIFF that places one of Tessera's .npy tiles.")
@click.option("--nodata", metavar="VALUE", help="A stored value that means no data, or none.")
@click.option("--prefix", default="", help="Put before the names of the new columns.")
@json_option
def pool(raster: Path, polygons: Path, output: Path, as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Pool a raster of pixel embeddings within each of your polygons."""
    from sitekin.api.pool import pool_polygons
    from sitekin.exports.files import check_output, replacing, write_csv

    check_output(output, [".parquet", ".geoparquet", ".csv"])
    if output.exists() and polygons.exists() and output.samefile(polygons):
        raise InputError(f"{output.name} holds the polygons. Give the output another name.")
    notes: list[str] = []
    with progress_bars() as progress:
        table = pool_polygons(
            raster, polygons, **options, on_progress=progress, on_note=notes.append
        )
    with replacing(output) as staged:
        if output.suffix.lower() == ".csv":
            write_csv(table, staged)
        else:
            table.to_parquet(staged, index=False)
    for note in notes:
        print_note(note)
    pooled = int((table[f"{options['prefix']}pixels"] > 0).sum())
    if as_json:
        print_json({"output": str(output), "rows": len(table), "pooled": pooled, "notes": notes})
    else:
        console().print(f"Pooled {pooled:,} of {len(table):,} rows into {output}.", soft_wrap=True)
