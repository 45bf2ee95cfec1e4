"""`sitekin sample`."""

import click

from sitekin.cli.console import print_summary, progress_bars
from sitekin.config import SAMPLES


@click.command("sample")
@click.argument("name", type=click.Choice(SAMPLES))
@click.option("--retrain", is_flag=True, hidden=True, help="Replace the encoders that it ships.")
def command(name: str, retrain: bool) -> None:
    """Prepare a sample now, rather than when it is first opened."""
    from sitekin.api.atlas import open_atlas
    from sitekin.api.build import build_sample
    from sitekin.atlas.catalogue import Sample
    from sitekin.atlas.encoders import copy_encoders

    sample = Sample(name)
    with progress_bars() as progress:
        build_sample(sample, progress, retrain=retrain)
    atlas = open_atlas(sample.atlas)
    if retrain:
        copy_encoders(atlas.path, sample.source / "encoders")
    print_summary(atlas.info())
