"""How alike the treated sites and their controls are as groups."""

from collections.abc import Sequence

import numpy as np

from sitekin.atlas.reader import AtlasData
from sitekin.features import CLASS
from sitekin.matching.results import Balance
from sitekin.search.filters import filter_label
from sitekin.search.scoring import even_sample
from sitekin.search.sites import plain_number
from sitekin.types import Floats, Ints

_LAND_SAMPLE = 50_000


def balance_table(
    atlas: AtlasData, treated: Ints, controls: Sequence[Ints], land: Ints
) -> list[Balance]:
    """Over the sites that have any control, each of which counts once however many it has.

    Both differences are over one deviation, the root of the mean of the treated sites' and the
    land's variances, so that before and after can be compared.
    """
    matched = [n for n, rows in enumerate(controls) if len(rows)]
    land, table = land[even_sample(len(land), _LAND_SAMPLE)] if len(land) else land, []
    for measure, values in atlas.measures.items() if matched else ():
        if measure.unit in (CLASS, "bearing"):  # these have no mean
            continue
        theirs = np.array([_moments(values[controls[n]])[0] for n in matched])
        is_paired = ~np.isnan(theirs + values[treated[matched]])
        ours, our_variance = _moments(values[treated[matched]][is_paired])
        (others, _), (usual, variance) = _moments(theirs[is_paired]), _moments(values[land])
        deviation = np.sqrt((our_variance + variance) / 2) or np.nan
        means = (plain_number(mean, measure.decimals + 3) for mean in (ours, others, usual))
        gaps = (plain_number((ours - mean) / deviation, 3) for mean in (usual, others))
        unit = "share" if measure.unit == "yes/no" else measure.unit
        table.append(Balance(measure.name, filter_label(atlas, measure), unit, *means, *gaps))
    return table


def _moments(values: Floats) -> tuple[float, float]:
    if not len(known := values[~np.isnan(values)].astype("f8")):
        return np.nan, np.nan
    return float(known.mean()), float(known.var(ddof=1)) if len(known) > 1 else 0
