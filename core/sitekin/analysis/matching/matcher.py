"""A whole matching: from treated sites to their controls and the balance between them."""

import math
from numbers import Integral

import numpy as np

from sitekin.analysis.matching.assignment import assign
from sitekin.analysis.matching.balance import balance_table
from sitekin.analysis.matching.land import allowed_land
from sitekin.analysis.matching.questions import MOST_CONTROLS, MOST_EACH, Matching, Treated
from sitekin.analysis.matching.results import (
    BALANCED_BELOW,
    CAVEAT,
    Control,
    Matches,
    Outcome,
    Subject,
    Unmatched,
)
from sitekin.errors import SearchError
from sitekin.geo import s2
from sitekin.io.vector.wkt import from_wkt
from sitekin.search.distances import Footprint, check_distances
from sitekin.search.filters import Passing
from sitekin.search.finder import Finder
from sitekin.search.numbers import is_finite, quoted
from sitekin.search.posing import Posed, default_distances_km
from sitekin.search.questions import Search
from sitekin.search.ranking import SCANNED_UP_TO
from sitekin.search.results import POOR_SCORE, Land
from sitekin.search.sites import sites_at
from sitekin.types import Floats, Ints

_FIRST_CANDIDATES, _WIDENING, _MOST_CANDIDATES = 8000, 4, 4e7
_MOST_NAMED = 5


def match(finder: Finder, asked: Matching, notes: list[str] | None = None) -> Outcome:
    """See `Atlas.match`. `notes` are those from reading its sites."""
    check_matching(finder, asked)
    atlas, notes = finder.atlas, list(notes or [])
    least, spacing = default_distances_km(atlas)
    least = least if asked.min_distance_km is None else float(asked.min_distance_km)
    spacing = spacing if asked.spacing_km is None else float(asked.spacing_km)
    sites, posed, unmatched = [], [], []
    for site in asked.sites:
        try:
            posed.append(finder.pose(Search(site.lat, site.lon, **vars(asked.criteria))))
            sites.append(site)
            notes += [f"{site.name}: {note}" for note in posed[-1].notes]
        except SearchError as error:
            unmatched.append(Unmatched(site.name, 0, str(error)))
    if not posed:
        raise SearchError(f"No site can be matched. {unmatched[0].site}: {unmatched[0].reason}")
    treated = atlas.rows_of(
        np.array([s2.from_token(each.origin.site.cell) for each in posed], "u8")
    )
    names, first_in = [site.name for site in sites], dict[int, str]()
    for name, row in zip(names, treated.tolist(), strict=True):
        if first_in.setdefault(row, name) != name:
            notes.append(f"{first_in[row]} and {name} lie in one cell, and each gets controls.")
    land = allowed_land(finder, asked, posed, least)
    controls, wanted = _controls(finder, asked, posed, land, spacing)

    matches = []
    for site, one, rows, best in zip(sites, posed, controls, wanted, strict=True):
        matches += _described(finder, site, one, rows)
        if len(rows) < asked.k:
            reason = _shortfall(asked, land, best, spacing)
            unmatched.append(Unmatched(site.name, len(rows), reason))
    balance = balance_table(atlas, treated, controls, land.rows)
    if poor := list(dict.fromkeys(each.site for each in matches if each.score < POOR_SCORE)):
        notes.append(f"Some controls are weak, and score under 50 of 100, for {_some(poor)}.")
    if matches and (left_out := [each.site for each in unmatched if not each.controls]):
        notes.append(
            f"The balance covers only {len(asked.sites) - len(left_out)} of the "
            f"{len(asked.sites)} sites. It leaves out those with no control: {_some(left_out)}."
        )
    if uneven := [row.label for row in balance if abs(row.after or 0) > BALANCED_BELOW]:
        notes.append(
            f"The groups differ by over {BALANCED_BELOW} deviations in: {'; '.join(uneven)}."
        )
    found = Matches(
        sites=[
            Subject(**vars(one.origin.site), site=name)
            for name, one in zip(names, posed, strict=True)
        ],
        matches=matches,
        unmatched=unmatched,
        unreadable=list(asked.unreadable),
        balance=balance,
        min_distance_km=least,
        spacing_km=spacing,
        passing=Land.of(atlas, len(land.rows)),
        notes=[*notes, CAVEAT],
    )
    return Outcome(atlas, asked, found)


def check_matching(finder: Finder, asked: Matching) -> None:
    """Refuses settings that are out of range."""
    finder.passing(asked.filters, finder.atlas)
    asked.criteria.weights_in(finder.atlas)
    check_distances(asked.min_distance_km, asked.spacing_km)
    if not (isinstance(asked.k, Integral) and 1 <= asked.k <= MOST_EACH):
        raise SearchError(f"Ask for 1 to {MOST_EACH} controls a site, not {quoted(asked.k)}.")
    if not 0 < asked.k * len(asked.sites) <= MOST_CONTROLS:
        raise SearchError(
            f"A matching finds 1 to {MOST_CONTROLS:,} controls. Ask for fewer a site."
        )
    if not np.isfinite([(site.lat, site.lon) for site in asked.sites]).all():
        raise SearchError("A site's latitude or longitude is not a number.")
    if len({site.name for site in asked.sites}) < len(asked.sites):
        raise SearchError("Two of the sites have one name. Rename one.")
    if not (is_finite(asked.min_score) and -1 <= asked.min_score <= 1):
        raise SearchError(f"The least score must be from -1 to 1, not {quoted(asked.min_score)}.")


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _controls(
    finder: Finder, asked: Matching, posed: list[Posed], land: Passing, spacing_km: float
) -> tuple[list[Ints], list[float]]:
    """Each site's controls, and the best score that it could have had."""
    index = finder.index() if len(land.rows) > SCANNED_UP_TO else None

    def score(site: int, rows: Ints) -> Floats:
        scores = posed[site].query.scores(rows)
        return np.where(scores >= asked.min_score, scores, np.nan)

    def candidates(site: int, count: int) -> tuple[Ints, float]:
        rows = index.candidates(posed[site].query, 2 * count, land) if index else land.rows
        scores = np.nan_to_num(posed[site].query.scores(rows), nan=-np.inf)
        order = np.argsort(-scores, kind="stable")[:count]
        return rows[order[scores[order] >= asked.min_score]].astype("i4"), scores.max(
            initial=-np.inf
        )

    count, sites = _FIRST_CANDIDATES, range(len(posed))
    wishes = [candidates(site, count) for site in sites]
    while True:
        chosen = assign(
            [rows for rows, _ in wishes], score, finder.atlas.metres, asked.k, 1000 * spacing_km
        )
        # A site that is short of controls may have more candidates than were looked at.
        short = [n for n in sites if len(chosen[n]) < asked.k and len(wishes[n][0]) == count]
        count *= _WIDENING
        if not short or len(short) * min(count, len(land.rows)) > _MOST_CANDIDATES:
            return chosen, [best for _, best in wishes]
        for site in short:
            wishes[site] = candidates(site, count)


def _described(finder: Finder, treated: Treated, posed: Posed, rows: Ints) -> list[Control]:
    if not len(rows):
        return []
    rows = rows[np.argsort(-posed.query.scores(rows), kind="stable")]
    sites, footprint = (
        sites_at(finder.atlas, finder.gazetteer, rows.tolist()),
        posed.origin.footprint,
    )
    if treated.shape:
        footprint = Footprint.of_shape(finder.atlas, from_wkt(treated.shape))
    km = footprint.km_to(lat=[site.lat for site in sites], lon=[site.lon for site in sites])
    scores = posed.query.scores(rows)
    return [
        Control(
            **vars(site),
            site=treated.name,
            rank=n + 1,
            score=round(float(scores[n]), 6),
            distance_km=round(float(km[n]), 3),
        )
        for n, site in enumerate(sites)
    ]


def _shortfall(asked: Matching, land: Passing, best: float, spacing_km: float) -> str:
    if not len(land.rows):
        return "No land is left by the filters and the buffers."
    if best < asked.min_score:
        reach = f" The best scores {math.floor(100 * best)}." if np.isfinite(best) else ""
        return f"No allowed place scores {100 * asked.min_score:g} of 100.{reach}"
    return (
        f"Every other place that scores {100 * asked.min_score:g} of 100 lies within "
        f"{spacing_km:g} km of a control."
    )
