"""All that can be asked in a search, as plain values that a file or a link can hold."""

from dataclasses import dataclass, field
from typing import ClassVar

from sitekin.search.criteria import BALANCED, Similarity
from sitekin.types import Point

MOST_POINTS, LONGEST_NOTE = 100, 500
"""Of each of a search's lists, and of a note in characters."""
Range = tuple[float | None, float | None]


@dataclass(frozen=True)
class Zone:
    """Ground to stay inside or outside of."""

    towns: tuple[str, ...] = ()
    shape: str | None = None
    """WKT in degrees."""
    buffer_km: float = 0

    def __bool__(self) -> bool:
        return bool(self.towns or self.shape)


@dataclass(frozen=True)
class Filters:
    """Which cells may be results."""

    ranges: dict[str, Range] = field(default_factory=dict)
    """By a feature's name, for its window's mean, or by one of the cell's own values."""
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    settled: bool = False
    inside: Zone = field(default_factory=Zone)
    outside: Zone = field(default_factory=Zone)

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class ShortlistEntry:
    """A site on the shortlist."""

    lat: float
    lon: float
    note: str = ""


@dataclass(frozen=True)
class Search:
    """See `Atlas.search`."""

    STORED_AS: ClassVar[str] = "search"

    lat: float | None = None
    lon: float | None = None
    area: str | None = None
    """WKT in degrees, in place of the point."""
    source: str | None = None
    """The atlas that the point or the area lies in, if it is not the one that is searched."""
    like: tuple[Point, ...] = ()
    unlike: tuple[Point, ...] = ()
    rejected: tuple[Point, ...] = ()
    weights: dict[str, float] | None = None
    pattern: float = BALANCED
    learned_blend: bool = False
    k: int = 10
    min_distance_km: float | None = None
    spacing_km: float | None = None
    filters: Filters = field(default_factory=Filters)
    shortlist: tuple[ShortlistEntry, ...] = ()

    @property
    def similarity(self) -> Similarity:
        """What "alike" means in it."""
        return Similarity(self.weights, self.pattern, self.learned_blend)
