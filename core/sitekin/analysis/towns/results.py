"""What a comparison of towns returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sitekin.analysis.towns.mmd import similarities_of
from sitekin.analysis.towns.survey import Survey
from sitekin.atlas.reader import BLEND
from sitekin.types import Floats


@dataclass(frozen=True)
class Town:
    """One town. A value that is missing is None."""

    id: int
    """Its position among the towns."""
    name: str
    """With its position, if another town has the same."""
    lat: float
    lon: float
    km2: float
    """The size of the land that is compared."""
    values: dict[str, float | None]
    """Means over that land, in real units."""


@dataclass(frozen=True)
class Peer(Town):
    """A town that is like the query's."""

    rank: int
    similarity: float
    """1 for the same distribution of cells."""
    scores: dict[str, float | None]
    interval: tuple[float, float] | None
    """The similarity's 95%. None if either town is too small to have one."""
    ahead_of_next: bool | None
    """Whether it beats the next town in 97.5% of resamples. None where that cannot be told."""

    @property
    def interval_text(self) -> str:
        """The interval for people."""
        return "{:.2f} to {:.2f}".format(*self.interval) if self.interval else "too small"

    @property
    def lead_text(self) -> str:
        """Whether it is ahead of the next, for people."""
        return {True: "clearly", False: "not clearly", None: "–"}[self.ahead_of_next]


@dataclass(frozen=True, eq=False)
class RankedTowns:
    """What a comparison found. Users get it as a `TownRanking`, which can save itself."""

    survey: Survey
    query: Town
    results: list[Peer]
    weights: dict[str, float] | None
    """Each feature's share; None under the learned blend."""
    compared: int
    """How many towns were ranked."""
    too_small: list[str]
    notes: list[str]
    similarities: Floats
    """To every town, estimated beyond the shortlist; NaN for those that were not ranked."""

    @property
    def whole_area(self) -> bool:
        """Whether all of each town's land was compared, not only its settled land."""
        return not self.survey.land.settled

    @property
    def summary(self) -> str:
        """What was compared."""
        land = "whole area" if self.whole_area else "settled land"
        towns = "1 town" if self.compared == 1 else f"{self.compared:,} towns"
        return (
            f"{towns} ranked by {land}, of which {self.query.name} has {self.query.km2:,.1f} km²."
        )

    def matrix(self, towns: Sequence[int]) -> Floats:
        """The similarity of each two towns, by their ids; NaN if one lacks data."""
        shares = self.weights or {BLEND: 1}
        clouds = [self.survey.clouds(town, list(shares)) for town in towns]
        matrix = np.eye(len(towns))
        for a, b in combinations(range(len(towns)), 2):
            scores = similarities_of(clouds[a], clouds[b])
            total = sum(share * scores.get(name, [np.nan])[0] for name, share in shares.items())
            matrix[a, b] = matrix[b, a] = total
        return matrix
