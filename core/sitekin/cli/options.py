"""Options that several commands share."""

import click

from sitekin.encoders.config import parse_bins

seed_option = click.option("--seed", default=0, show_default=True, help="Fixes the training.")
bins_option = click.option(
    "--bins",
    metavar="NAME=A:B",
    multiple=True,
    callback=lambda _, __, texts: parse_bins(texts),
    help="The published recipe's bins, such as water=0.2:1.2, or quantiles. Repeatable.",
)
imagenet_option = click.option(
    "--imagenet", is_flag=True, help="Download ImageNet weights for ResNet-18 to start from."
)
