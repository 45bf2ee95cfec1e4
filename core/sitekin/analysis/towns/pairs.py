"""Two towns side by side: their distributions in real units, and a sentence on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy  # whose stats, which are slow to import, then load on first use

from sitekin.analysis.towns.survey import Survey
from sitekin.features.measures import Measure
from sitekin.types import Floats

# How far one distribution must move to become the other, in standard deviations of all towns' land.
_AGREE, _DIFFER = 0.25, 0.5
_SPREAD_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Contrast:
    """One value in two towns."""

    measure: Measure
    first: Floats
    second: Floats
    gap: float

    def __str__(self) -> str:
        first, second = (self.measure.format(float(v.mean())) for v in (self.first, self.second))
        return f"{self.measure.topic} ({first} and {second})"


def contrasts(
    survey: Survey, first: int, second: int, *, weights: Mapping[str, float] | None = None
) -> list[Contrast]:
    """One for each value that both towns have, of the features that have weight."""
    for town in (first, second):
        survey.require_size(town)
    everywhere = np.concatenate(survey.land.samples)
    everywhere = everywhere[:: len(everywhere) // _SPREAD_CELLS + 1]
    atlas, found = survey.towns.atlas, []
    weighted = [name for name in atlas.features if weights is None or weights.get(name)]
    for measure, column in atlas.profile_of(weighted).items():
        a, b = (column[survey.land.samples[town]] for town in (first, second))
        a, b = a[~np.isnan(a)], b[~np.isnan(b)]
        if len(a) and len(b):
            spread = max(float(np.nanstd(np.r_[column[everywhere], a, b])), 1e-9)
            found.append(Contrast(measure, a, b, scipy.stats.wasserstein_distance(a, b) / spread))
    return found


def sentence(first: str, second: str, found: list[Contrast]) -> str:
    """Where two towns agree and where they differ, with their means."""
    if not found:
        return f"{first} and {second} have no data in common."
    ordered = sorted(found, key=lambda contrast: contrast.gap)
    agreed = [str(each) for each in ordered[:2] if each.gap < _AGREE]
    differing = [str(each) for each in ordered[::-1][:2] if each.gap > _DIFFER]
    if not agreed and not differing:
        return f"{first} and {second} differ a little in everything, most in {ordered[-1]}."
    alike = f"agree in {' and '.join(agreed)}" if agreed else "have no close agreement"
    unlike = (
        f"differ most in {' and '.join(differing)}" if differing else "have no large difference"
    )
    return f"{first} and {second} {alike}, and {unlike}."
