"""What a matching is asked, as plain values that a file can hold."""

from dataclasses import dataclass, field
from typing import ClassVar

from sitekin.search.criteria import BALANCED, Similarity
from sitekin.search.results import POOR_SCORE
from sitekin.search.spec import Filters

MOST_CONTROLS, MOST_EACH = 3000, 20
"""In all, and for one site."""
DEFAULT_MIN_SCORE = POOR_SCORE
"""Of a new matching."""


@dataclass(frozen=True)
class TreatedSite:
    """A site that needs controls."""

    name: str
    lat: float
    lon: float
    shape: str | None = None
    """The WKT of a line or a polygon, which controls stay clear of too."""


@dataclass(frozen=True)
class Unreadable:
    """A row that gave no site."""

    row: int
    """A CSV's line, or the position of a vector file's feature, from 1."""
    name: str
    reason: str


@dataclass(frozen=True)
class Matching:
    """See `Atlas.match`."""

    STORED_AS: ClassVar[str] = "matching"

    sites: tuple[TreatedSite, ...]
    unreadable: tuple[Unreadable, ...] = ()
    k: int = 3
    min_score: float = 0
    """Not DEFAULT_MIN_SCORE: a saved matching that leaves this field out means 0."""
    min_distance_km: float | None = None
    spacing_km: float | None = None
    weights: dict[str, float] | None = None
    pattern: float = BALANCED
    learned_blend: bool = False
    filters: Filters = field(default_factory=Filters)

    @property
    def similarity(self) -> Similarity:
        """What "alike" means in it."""
        return Similarity(self.weights, self.pattern, self.learned_blend)
