"""What a comparison of towns is asked, and what it returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

from sitekin.analysis.towns.spaces import DEFAULT, PRESETS
from sitekin.errors import SearchError
from sitekin.search.options import is_finite, quoted
from sitekin.types import Floats


@dataclass(frozen=True)
class TownComparison:
    """See `Atlas.compare_towns`."""

    among: Sequence[str] | None = None
    weights: Mapping[str, float] | None = None
    learned_blend: bool = False
    whole_area: bool = False
    min_km2: float = 0
    max_km2: float | None = None
    preset: str = DEFAULT
    k: int = 5
    exact: bool = False

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise SearchError(f"The preset must be one of {', '.join(PRESETS)}.")
        if not (isinstance(self.k, Integral) and self.k >= 1):
            raise SearchError(f"The number of towns must be 1 or more, not {quoted(self.k)}.")
        least, most = self.sizes
        if not (is_finite(least) and (is_finite(most) or most == math.inf) and 0 <= least <= most):
            raise SearchError("The sizes must be numbers from 0 up, the least one first.")

    @property
    def sizes(self) -> tuple[float, float]:
        """The least and the most km²."""
        return self.min_km2, math.inf if self.max_km2 is None else self.max_km2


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
    """A comparison's answer, with the settings that it ran under."""

    query: Town
    results: list[Peer]
    weights: dict[str, float] | None
    """Each feature's share; None under the learned blend."""
    preset: str
    whole_area: bool
    compared: int
    """How many towns were ranked."""
    too_small: list[str]
    notes: list[str]
    similarities: Floats
    """To every town, estimated beyond the shortlist; NaN for those that were not ranked."""

    @property
    def summary(self) -> str:
        """What was compared."""
        land = "whole area" if self.whole_area else "settled land"
        towns = f"{self.compared:,} town{'s' * (self.compared != 1)}"
        return (
            f"{towns} ranked by {land}, of which {self.query.name} has {self.query.km2:,.1f} km²."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data, without the estimates."""
        return {name: value for name, value in asdict(self).items() if name != "similarities"}
