"""What a search returns."""

import math
from dataclasses import dataclass

from sitekin.atlas.reader import AtlasData
from sitekin.features.measures import Measure
from sitekin.geo import s2

CHANCE = 0
"""The mean score of two cells picked at random. A result scores more."""
POOR_SCORE = 0.5
"""Below this, a match is weak: nearer to chance than to identical."""


@dataclass(frozen=True)
class Site:
    """One cell of an atlas. A value that is missing is None."""

    cell: str
    """The S2 token."""
    lat: float
    lon: float
    place: str
    town: str | None
    values: dict[str, float | None]
    """By feature, the mean over the window around the cell, in real units."""
    cell_values: dict[str, float | None]
    """The values of the cell itself, such as its slope."""

    def formatted(self, measure: Measure) -> str:
        """Any of those values, with its unit."""
        return measure.format((self.cell_values | self.values).get(measure.name))


@dataclass(frozen=True)
class Match(Site):
    """A site that is like the query's."""

    rank: int
    score: float
    """1 for identical, 0 for no more alike than two cells picked at random."""
    scores: dict[str, float | None]
    percentile: float
    """The percentage of the region's comparable cells that are less alike."""
    distance_km: float
    """To its centre, from the point that was given or from the area's outline."""
    weak: bool

    @property
    def closer_than(self) -> str:
        """The percentile for people, rounded down so that it never claims 100%."""
        return f"{math.floor(self.percentile * 10) / 10:g}%"


@dataclass(frozen=True)
class ShortlistedSite(Match):
    """A site on the shortlist, whose rank is its place there."""

    note: str


@dataclass(frozen=True)
class SearchedArea:
    """How much of an atlas a search can choose from."""

    cells: int
    km2: float
    percent: float

    @classmethod
    def of(cls, atlas: AtlasData, cells: int) -> "SearchedArea":
        """That many of its cells."""
        km2 = cells * s2.cell_km2(atlas.cells[len(atlas.cells) // 2])
        return cls(cells, round(km2, 2), round(100 * cells / len(atlas.cells), 4))

    def __str__(self) -> str:
        km2 = f"{self.km2:,.0f}" if self.km2 >= 10 else f"{self.km2:.2g}"
        percent = f"{self.percent:.2g}" if self.percent < 99 else f"{self.percent:.4g}"
        return f"{km2} km² ({percent}% of the region)"


@dataclass(frozen=True)
class Findings:
    """A search's answer, with the settings that it ran under."""

    query: Site
    results: list[Match]
    shortlist: list[ShortlistedSite]
    weights: dict[str, float] | None
    """Each feature's share of the score; None under the learned blend."""
    pattern: float
    learned_blend: bool
    min_distance_km: float
    spacing_km: float
    side_km: float
    """Of the square of ground that is compared around each result."""
    passing: SearchedArea
    notes: list[str]
