"""How alike the treated sites and their controls are as groups."""

from collections.abc import Sequence

import numpy as np

from sitekin.analysis.matching.results import Balance
from sitekin.atlas.reader import AtlasData
from sitekin.features.measures import CLASS
from sitekin.search.labels import value_labels
from sitekin.search.scorer import even_sample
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
    labels = value_labels(atlas)
    land, table = land[even_sample(len(land), _LAND_SAMPLE)] if len(land) else land, []
    for measure, values in atlas.measures.items() if matched else ():
        if measure.unit in (CLASS, "bearing"):  # these have no mean
            continue
        theirs = np.array([_moments(values[controls[n]])[0] for n in matched])
        is_paired = ~np.isnan(theirs + values[treated[matched]])
        ours, our_variance = _moments(values[treated[matched]][is_paired])
        (others, _), (usual, variance) = _moments(theirs[is_paired]), _moments(values[land])
        deviation = np.sqrt((our_variance + variance) / 2) or np.nan
        decimals = measure.decimals + 3
        table.append(
            Balance(
                name=measure.name,
                label=labels[measure],
                unit="share" if measure.unit == "yes/no" else measure.unit,
                treated=plain_number(ours, decimals),
                controls=plain_number(others, decimals),
                land=plain_number(usual, decimals),
                before=plain_number((ours - usual) / deviation, 3),
                after=plain_number((ours - others) / deviation, 3),
                sites=int(is_paired.sum()),
            )
        )
    return table


def _moments(values: Floats) -> tuple[float, float]:
    if not len(known := values[~np.isnan(values)].astype("f8")):
        return np.nan, np.nan
    return float(known.mean()), float(known.var(ddof=1)) if len(known) > 1 else 0
