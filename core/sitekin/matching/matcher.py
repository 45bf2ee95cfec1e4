"""A whole matching: from treated sites to their controls and the balance between them."""

from numbers import Integral, Real

import numpy as np
from scipy.spatial import KDTree

from sitekin.errors import SearchError
from sitekin.grid import s2
from sitekin.grid.globe import bearing_and_km
from sitekin.grid.pixels import DEGREES, transformer
from sitekin.layers.areas import from_wkt
from sitekin.matching.assignment import assign
from sitekin.matching.balance import balance_table
from sitekin.matching.questions import MOST_CONTROLS, MOST_EACH, Matching
from sitekin.matching.results import (
    BALANCED_BELOW,
    CAVEAT,
    Control,
    Matches,
    Outcome,
    Subject,
    Unmatched,
)
from sitekin.search.filters import Passing, buffered, cells_in
from sitekin.search.finder import Finder, check_distances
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
    names, posed, unmatched = [], [], []
    for site in asked.sites:
        try:
            posed.append(finder.pose(Search(site.lat, site.lon, **vars(asked.criteria))))
            names.append(site.name)
            notes += [f"{site.name}: {note}" for note in posed[-1].notes]
        except SearchError as error:
            unmatched.append(Unmatched(site.name, 0, str(error)))
    if not posed:
        raise SearchError(f"No site can be matched. {unmatched[0].site}: {unmatched[0].reason}")
    treated = atlas.rows_of(
        np.array([s2.from_token(each.origin.site.cell) for each in posed], "u8")
    )
    first_in = dict[int, str]()
    for name, row in zip(names, treated.tolist(), strict=True):
        if first_in.setdefault(row, name) != name:
            notes.append(f"{first_in[row]} and {name} lie in one cell, and each gets controls.")
    land = _allowed(finder, asked, least)
    controls, wanted = _controls(finder, asked, posed, land, spacing)

    matches = []
    for name, one, rows, best in zip(names, posed, controls, wanted, strict=True):
        matches += _described(finder, name, one, rows)
        if len(rows) < asked.k:
            unmatched.append(Unmatched(name, len(rows), _shortfall(asked, land, best, spacing)))
    balance = balance_table(atlas, treated, controls, land.rows)
    if poor := list(dict.fromkeys(each.site for each in matches if each.score < POOR_SCORE)):
        more = f" and {len(poor) - _MOST_NAMED} more" * (len(poor) > _MOST_NAMED)
        notes.append(
            f"Some controls score under 50 of 100, for {', '.join(poor[:_MOST_NAMED])}{more}."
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
        raise SearchError(f"Ask for 1 to {MOST_EACH} controls a site, not {asked.k!r}.")
    if not 0 < asked.k * len(asked.sites) <= MOST_CONTROLS:
        raise SearchError(
            f"A matching finds 1 to {MOST_CONTROLS:,} controls. Ask for fewer a site."
        )
    if not np.isfinite([(site.lat, site.lon) for site in asked.sites]).all():
        raise SearchError("A site's latitude or longitude is not a number.")
    if len({site.name for site in asked.sites}) < len(asked.sites):
        raise SearchError("Two of the sites have one name. Rename one.")
    if not (isinstance(asked.min_score, Real) and -1 <= asked.min_score <= 1):
        raise SearchError(f"The least score must be from -1 to 1, not {asked.min_score!r}.")


def _allowed(finder: Finder, asked: Matching, least_km: float) -> Passing:
    """A control stays clear of every treated site, also of one just outside the atlas."""
    atlas = finder.atlas
    passing = finder.passing(asked.filters, atlas)
    mask = passing.mask.copy() if passing else np.ones(len(atlas.cells), bool)
    lats, lons = np.array([(site.lat, site.lon) for site in asked.sites]).T
    points = np.column_stack(transformer(DEGREES, atlas.manifest.grid.crs).transform(lons, lats))
    tree = KDTree(points[np.isfinite(points).all(axis=1)])
    cells = np.column_stack([axis[mask] for axis in atlas.metres])
    mask[mask] = np.isinf(tree.query(cells, distance_upper_bound=1000 * least_km)[0])
    if shapes := [from_wkt(site.shape) for site in asked.sites if site.shape]:
        mask &= ~cells_in(atlas, buffered(atlas, shapes, least_km))
    own = atlas.rows_of(s2.cell_ids(lat=np.nan_to_num(lats), lon=np.nan_to_num(lons)))
    mask[own[own >= 0]] = False
    return Passing(mask)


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


def _described(finder: Finder, name: str, posed: Posed, rows: Ints) -> list[Control]:
    scores, origin = posed.query.scores(rows), posed.origin.site
    order = np.argsort(-scores, kind="stable")
    controls: list[Control] = []
    for n, site in zip(
        order, sites_at(finder.atlas, finder.gazetteer, rows[order].tolist()), strict=True
    ):
        _, km = bearing_and_km(lat=origin.lat, lon=origin.lon, to_lat=site.lat, to_lon=site.lon)
        score, away = round(float(scores[n]), 6), round(float(km), 3)
        controls.append(
            Control(**vars(site), site=name, rank=len(controls) + 1, score=score, distance_km=away)
        )
    return controls


def _shortfall(asked: Matching, land: Passing, best: float, spacing_km: float) -> str:
    if not len(land.rows):
        return "No land is left by the filters and the buffers."
    if best < asked.min_score:
        reach = f" The best scores {100 * best:.0f}." if np.isfinite(best) else ""
        return f"No allowed place scores {100 * asked.min_score:g} of 100.{reach}"
    return (
        f"Every other place that scores {100 * asked.min_score:g} of 100 lies within "
        f"{spacing_km:g} km of a control."
    )
