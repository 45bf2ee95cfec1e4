"""What a matching returns."""

from dataclasses import dataclass

from sitekin.analysis.spec import Matching, Unreadable
from sitekin.atlas.reader import AtlasData
from sitekin.search.results import SearchedArea, Site

CAVEAT = (
    "Similar geography alone does not make a valid control. Traffic, people, land use and earlier "
    "trends play no part here, so check them before you compare outcomes."
)
BALANCED_BELOW = 0.25


@dataclass(frozen=True)
class TreatedCell(Site):
    """A treated site's cell."""

    site: str
    """Its name in the file."""


@dataclass(frozen=True)
class Control(TreatedCell):
    """A cell that stands against the treated site of that name."""

    rank: int
    score: float
    distance_km: float


@dataclass(frozen=True)
class Unmatched:
    """A site with fewer controls than were asked for."""

    site: str
    controls: int
    reason: str


@dataclass(frozen=True)
class Balance:
    """One value's means, and their standardised differences from the treated sites'."""

    name: str
    label: str
    unit: str
    treated: float | None
    controls: float | None
    land: float | None
    """Over all cells that a control could have been."""
    before: float | None
    """Treated less land."""
    after: float | None
    """Treated less controls."""
    sites: int
    """How many treated sites it covers: those that have this value, and a control that has it."""


@dataclass(frozen=True)
class Matches:
    """A matching's findings, with the distances that it ran under."""

    sites: list[TreatedCell]
    matches: list[Control]
    unmatched: list[Unmatched]
    unreadable: list[Unreadable]
    balance: list[Balance]
    min_distance_km: float
    spacing_km: float
    passing: SearchedArea
    notes: list[str]


@dataclass(frozen=True, eq=False)
class MatchedControls:
    """A matching with its findings."""

    atlas: AtlasData
    asked: Matching
    found: Matches
