"""A whole search: from a point and weights to named sites with their values."""

import math
import threading
from collections.abc import Mapping
from itertools import islice
from numbers import Integral, Real

import numpy as np
import shapely

from sitekin.atlas.reader import BLEND, AtlasData
from sitekin.errors import SearchError
from sitekin.grid import s2
from sitekin.grid.globe import bearing_and_km, format_point
from sitekin.search.criteria import BALANCED, Criteria, has_pattern
from sitekin.search.gazetteer import Gazetteer
from sitekin.search.index import Index, open_index
from sitekin.search.ranking import Pick, distinct_sites
from sitekin.search.results import Findings, Match, Site
from sitekin.search.scoring import Query

MOST_SITES = 1000
SCANNED_UP_TO = 100_000
"""An atlas of no more cells is scanned whole, which takes about as long as asking an index."""
_MANY_TIES = 50
_BORDER_CELL_DEG = 0.001


class Finder:
    """Searches one atlas. It may be shared between threads."""

    def __init__(self, atlas: AtlasData) -> None:
        self.atlas = atlas
        self.gazetteer = Gazetteer(atlas)
        self._index: Index | None = None
        self._index_lock = threading.Lock()

    def index(self) -> Index | None:
        """The atlas's index, if it is large enough to need one."""
        with self._index_lock:
            if self._index is None and len(self.atlas.cells) > SCANNED_UP_TO:
                self._index = open_index(self.atlas)
        return self._index

    def default_distances_km(self) -> tuple[float, float]:
        """From the query and between sites: such that windows hardly overlap, given room."""
        grid = self.atlas.manifest.grid
        side_km = math.sqrt(len(self.atlas.cells)) * s2.CELL_M / 1000
        spacing = round(min(grid.window_km, side_km / 4), 2)
        return round(1.25 * spacing, 2), spacing

    def search(
        self,
        *,
        lat: float,
        lon: float,
        criteria: Criteria,
        k: int,
        min_distance_km: float | None,
        spacing_km: float | None,
        exact: bool,
    ) -> Findings:
        """See `Atlas.search`."""
        weights = criteria.weights_in(self.atlas)
        _check_options(k, min_distance_km, spacing_km)
        row = self.row_at(lat=lat, lon=lon)
        query = Query.at_row(self.atlas, row, criteria)
        notes = _missing_feature_notes(query, weights)
        if criteria.pattern != BALANCED and not has_pattern(self.atlas):
            notes.append("This atlas's encoders do not tell amount from pattern, so both count.")

        least, spacing = self.default_distances_km()
        if spacing_km is None and spacing < round(self.atlas.manifest.grid.window_km, 2):
            notes.append(
                f"This atlas is small, so sites are only {spacing:g} km apart, "
                "and the ground compared around them overlaps."
            )
        least = least if min_distance_km is None else float(min_distance_km)
        spacing = spacing if spacing_km is None else float(spacing_km)
        index = None if exact else self.index()
        sites = distinct_sites(query, row, index, min_distance_km=least, spacing_km=spacing)
        picks = list(islice(sites, k))
        if len(picks) < k:
            notes.append(
                f"{len(picks)} of {k} sites were found. No more lie {least:g} km from this site "
                f"and {spacing:g} km from each other; shorten those distances to get more."
            )
        if (ties := max((pick.ties for pick in picks), default=0)) >= _MANY_TIES:
            notes.append(
                f"About {ties:,} cells tie under these weights, so their order here means nothing. "
                "Give another feature some weight to tell them apart."
            )

        origin, *found = self._sites([row, *(pick.row for pick in picks)])
        shares = {name: query.shares.get(name, 0.0) for name in weights}
        return Findings(
            query=origin,
            results=_matches(query, origin, found, picks),
            weights=None if criteria.learned_blend else shares,
            pattern=float(criteria.pattern),
            learned_blend=criteria.learned_blend,
            min_distance_km=least,
            spacing_km=spacing,
            notes=notes,
        )

    def row_at(self, *, lat: float, lon: float) -> int:
        """The row of the cell at a point, or an error that says why there is none."""
        if not all(isinstance(v, Real) and abs(v) <= most for v, most in [(lat, 90), (lon, 180)]):
            raise SearchError(
                f"{lat!r}, {lon!r} is not a point on Earth. "
                "Give latitude from -90 to 90 and longitude from -180 to 180, in degrees."
            )
        atlas, point = self.atlas, format_point(lat=lat, lon=lon)
        row, swapped = atlas.rows_of(s2.cell_ids(lat=[lat, lon], lon=[lon, lat]))
        if row >= 0:
            return int(row)
        if shapely.intersects_xy(atlas.outline, lon, lat):
            # Just inside the border, a point's cell may have its centre outside.
            steps = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
            north, east = np.concatenate([steps / 2, steps]).T * _BORDER_CELL_DEG
            around = s2.cell_ids(lat=lat + north, lon=lon + east / math.cos(math.radians(lat)))
            if len(rows := [row for row in atlas.rows_of(around) if row >= 0]):
                return int(rows[0])
            raise SearchError(f"There is too little data around {point} to compare it.")
        west, south, east, north = atlas.manifest.bounds
        hint = " With latitude and longitude swapped, it would be inside." if swapped >= 0 else ""
        raise SearchError(
            f"{point} is outside this atlas, which lies between "
            f"{format_point(lat=south, lon=west)} and {format_point(lat=north, lon=east)}.{hint}"
        )

    def _sites(self, rows: list[int]) -> list[Site]:
        ids = self.atlas.cells[rows]
        lats, lons = (degrees.round(6).tolist() for degrees in s2.cell_centres(ids))
        sites = []
        for row, cell, lat, lon in zip(rows, ids, lats, lons, strict=True):
            values: dict[str, float | None] = {}
            own: dict[str, float | None] = {}
            for name, data in self.atlas.features.items():
                stored = data.values[row]
                feature = data.record.feature
                decimals = max(3, feature.window.decimals + 1)
                values[name] = _number(stored[name], decimals)
                own |= {m.name: _number(stored[m.name], decimals) for m in feature.own}
            place, town = self.gazetteer.describe(lat=lat, lon=lon), self.gazetteer.town_at(row)
            sites.append(Site(s2.token(cell), lat, lon, place, town, values, own))
        return sites


def _matches(query: Query, origin: Site, sites: list[Site], picks: list[Pick]) -> list[Match]:
    rows = np.array([pick.row for pick in picks], int)
    scores = {name: query.feature_scores(name, rows) for name in query.codes}
    lats, lons = [site.lat for site in sites], [site.lon for site in sites]
    _, km = bearing_and_km(lat=origin.lat, lon=origin.lon, to_lat=lats, to_lon=lons)
    return [
        Match(
            **vars(site),
            rank=n + 1,
            score=round(pick.score, 6),
            scores={
                name: _number(scores[name][n], 6) if name in scores else None
                for name in query.atlas.features
            },
            percentile=math.floor(pick.percentile * 1e4) / 1e4,
            distance_km=round(float(km[n]), 3),
        )
        for n, (site, pick) in enumerate(zip(sites, picks, strict=True))
    ]


def _missing_feature_notes(query: Query, weights: Mapping[str, float]) -> list[str]:
    if BLEND in weights and not query.shares:
        absent = " or ".join(name for name in query.atlas.features if name not in query.codes)
        raise SearchError(f"This site has no data for {absent}, which the learned blend needs.")
    missing = " or ".join(
        name for name, weight in weights.items() if weight and name not in query.codes
    )
    if not query.shares:
        raise SearchError(
            f"This site has no data for {missing}. "
            f"Give {' or '.join(query.codes)} some weight, or choose another site."
        )
    used = ", ".join(query.shares)
    return (
        [f"This site has no data for {missing}, so it was compared by {used}."] if missing else []
    )


def _check_options(k: int, *distances_km: float | None) -> None:
    if not (isinstance(k, Integral) and 1 <= k <= MOST_SITES):
        raise SearchError(f"Ask for 1 to {MOST_SITES:,} sites, not {k!r}.")
    for km in distances_km:
        if km is not None and not (isinstance(km, Real) and math.isfinite(km) and km >= 0):
            raise SearchError(f"A distance must be 0 km or more, not {km!r}.")


def _number(value: np.floating, decimals: int) -> float | None:
    return None if np.isnan(value) else round(float(value), decimals) + 0.0
