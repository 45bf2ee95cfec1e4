"""What a search returns."""

import math
from dataclasses import dataclass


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

    @property
    def closer_than(self) -> str:
        """The percentile for people, rounded down so that it never claims 100%."""
        return f"{math.floor(self.percentile * 10) / 10:g}%"


@dataclass(frozen=True)
class Findings:
    """A search's answer, with the settings that it ran under."""

    query: Site
    results: list[Match]
    weights: dict[str, float] | None
    """Each feature's share of the score; None under the learned blend."""
    pattern: float
    learned_blend: bool
    min_distance_km: float
    spacing_km: float
    notes: list[str]
