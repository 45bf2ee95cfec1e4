"""Options that several commands share."""

import click

from sitekin.encoders.config import parse_bins
from sitekin.search.weights import parse_weights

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
weights_option = click.option(
    "--weights",
    metavar="NAME=W,...",
    multiple=True,
    callback=lambda _, __, texts: parse_weights(";".join(texts)) if texts else None,
    help="Such as topography=2,water=1.  [default: all equal]",
)
pattern_option = click.option(
    "--pattern", default=0.5, show_default=True, help="0 compares amounts, 1 patterns."
)
blend_option = click.option(
    "--learned-blend", is_flag=True, help="Use the learned fusion instead of weights."
)
