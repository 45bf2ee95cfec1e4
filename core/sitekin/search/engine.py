"""A whole search: from a question to named sites with their values."""

import math
import threading
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from itertools import islice
from numbers import Integral

import numpy as np

from sitekin.atlas.reader import AtlasData
from sitekin.atlas.water import open_water
from sitekin.errors import SearchError
from sitekin.geo import s2
from sitekin.geo.globe import earth_centred_km
from sitekin.search import targets
from sitekin.search.criteria import BALANCED, has_pattern
from sitekin.search.filters import FilterMask, check_numbers, filter_mask
from sitekin.search.gazetteer import Gazetteer
from sitekin.search.index import SearchIndex, open_index
from sitekin.search.options import quoted
from sitekin.search.prepared import PreparedSearch, RankedSites, default_distances_km
from sitekin.search.remarks import remarks
from sitekin.search.results import (
    CHANCE,
    POOR_SCORE,
    Findings,
    Match,
    SearchedArea,
    ShortlistedSite,
    Site,
)
from sitekin.search.scales import LEAST_SIDE_KM, Scale, at_scale
from sitekin.search.scorer import Scorer
from sitekin.search.selection import SCANNED_UP_TO, ExclusionZones, Pick, distinct_sites, picks_at
from sitekin.search.sites import plain_number, row_at, sites_at
from sitekin.search.spec import LONGEST_NOTE, MOST_POINTS, Filters, Search
from sitekin.search.targets import check_distances
from sitekin.search.weights import as_shares
from sitekin.types import Ints, Mask, Point

MOST_SITES = 1000
_KEPT_FILTERS = 16


class SearchEngine:
    """Searches one atlas. It may be shared between threads."""

    def __init__(self, atlas: AtlasData) -> None:
        self.atlas = atlas
        self.gazetteer = Gazetteer(atlas)
        self._index = open_index(atlas)
        self._water = open_water(atlas)  # now, since a rebuild removes the files that tell it
        self._everywhere = FilterMask(np.ones(len(atlas.cells), bool))
        self._lock = threading.Lock()
        self._at_scale = lru_cache(maxsize=2)(partial(at_scale, atlas))
        self._passing: dict[tuple[AtlasData, str], FilterMask] = {}

    def index(self) -> SearchIndex | None:
        """The atlas's index, if it is large enough to need one."""
        return self._index if len(self.atlas.cells) > SCANNED_UP_TO else None

    def row_at(self, *, lat: float, lon: float) -> int:
        """The row of the cell at a point, or an error that says why there is none."""
        return row_at(self.atlas, lat=lat, lon=lon)

    def search(
        self, search: Search, source: "SearchEngine | None" = None, *, exact: bool = False
    ) -> RankedSites:
        """See `Atlas.search`. `source` is the atlas that the search names as that."""
        return self.answer(self.prepare(search, source), exact=exact)

    def prepare(self, search: Search, source: "SearchEngine | None" = None) -> PreparedSearch:
        """Checks a search, and works out its query and the cells that it allows."""
        weights, home = search.similarity.weights_in(self.atlas), source or self
        _check_options(search)
        target = targets.resolve_target(home.atlas, home.gazetteer, search)
        if home.atlas.path != self.atlas.path:
            target = targets.transfer(target, self.atlas, weights)
        notes = [*target.notes, *targets.missing_feature_notes(target, weights)]
        if search.pattern != BALANCED and not has_pattern(self.atlas):
            notes.append("This atlas's encoders do not tell amount from pattern, so both count.")
        is_large = target.side_km >= LEAST_SIDE_KM
        scale = self._at_scale(target.side_km) if is_large else Scale.of_cells(self.atlas)
        like, unlike = (
            [targets.vectors_at(scale.atlas, row) for row in self._rows(scale, points)[:, None]]
            for points in (search.like, search.unlike)
        )
        self._rows(scale, [*search.rejected, *_kept_points(search)])  # all must lie in the atlas
        codes = targets.blend(target.vectors, like, unlike)
        shares = as_shares({name: weights.get(name, 0) for name in codes})
        barred = None if target.is_water else scale.water
        scorer = Scorer(scale.atlas, codes, shares, search.pattern, barred)
        return PreparedSearch(
            search, target, scale, scorer, self.passing(search.filters, scale.atlas), notes
        )

    def passing(self, filters: Filters, atlas: AtlasData) -> FilterMask | None:
        """The cells that pass, of this atlas at some scale. Recent ones are remembered."""
        check_numbers(filters)
        if not filters:
            return None
        found = self._passing.get(key := (atlas, repr(filters))) or filter_mask(atlas, filters)
        with self._lock:
            recent = [item for item in self._passing.items() if item[0] != key][-_KEPT_FILTERS:]
            self._passing = dict([*recent, (key, found)])
        return found

    def comparable(self, embeddings: Collection[str], *, with_water: bool) -> Mask:
        """The cells that get a score when these are compared."""
        mask = np.ones(len(self.atlas.cells), bool) if with_water else ~self._water
        for name in embeddings:
            mask &= self._has_data(name)
        return mask

    def answer(self, prepared: PreparedSearch, *, exact: bool = False) -> RankedSites:
        """Ranks the sites."""
        search, scale, scorer, notes = (
            prepared.search,
            prepared.scale,
            prepared.scorer,
            list(prepared.notes),
        )
        _check_options(search)
        least, spacing = default_distances_km(self.atlas, scale.square_km)
        own_km = scale.square_km or scale.side_km
        if search.spacing_km is None and spacing < round(own_km, 2):
            notes.append(
                f"This atlas is small, so sites are only {spacing:g} km apart, "
                "and the ground compared around them overlaps."
            )
        least = least if search.min_distance_km is None else float(search.min_distance_km)
        spacing = spacing if search.spacing_km is None else float(search.spacing_km)
        index = None if exact or scale.square_km else self.index()
        best = distinct_sites(
            scorer, self._room(prepared, least, spacing), index, spacing, prepared.passing
        )
        picks, ends_at_chance = [], False
        for pick in islice(best, int(search.k)):
            if ends_at_chance := pick.score <= CHANCE:
                break
            picks.append(pick)

        weights = search.similarity.weights_in(self.atlas)
        # A kept site stays where it is, also when a square nearby gives its score.
        own = self._rows(Scale.of_cells(self.atlas), _kept_points(search))
        kept = self._matches(prepared, picks_at(scorer, scale.rows_for(own)), own)
        land = self._land(prepared)
        found = Findings(
            query=prepared.target.site,
            results=self._matches(prepared, picks),
            shortlist=[
                ShortlistedSite(**vars(match), note=entry.note)
                for match, entry in zip(kept, search.shortlist, strict=True)
            ],
            weights=None
            if search.learned_blend
            else {n: scorer.shares.get(n, 0.0) for n in weights},
            pattern=float(search.pattern),
            learned_blend=search.learned_blend,
            min_distance_km=least,
            spacing_km=spacing,
            side_km=scale.side_km,
            passing=land,
            notes=notes
            + remarks(prepared, land, picks, least, spacing, ends_at_chance=ends_at_chance),
        )
        return RankedSites(prepared, found, partial(self.answer, exact=exact))

    def _room(self, prepared: PreparedSearch, least_km: float, spacing_km: float) -> ExclusionZones:
        """Distances count from the points as they were given. Their cells are never results."""
        search, scale, target = prepared.search, prepared.scale, prepared.target
        aside = [*search.like, *search.unlike, *search.rejected]
        room = ExclusionZones.around(np.array([s2.from_token(target.site.cell)]), 0)
        room = room.without(scale.atlas.cells[self._rows(scale, aside)], 0)
        lats, lons = np.array(aside, float).reshape(-1, 2).T
        room = room.less(earth_centred_km(lat=lats, lon=lons), spacing_km)
        return room.clear_of(target.footprint, least_km)

    def _land(self, prepared: PreparedSearch) -> SearchedArea:
        """What passes the filters and gets a score."""
        names, with_water = tuple(sorted(prepared.scorer.shares)), prepared.target.is_water

        def count(mask: Mask) -> int:
            return int(np.count_nonzero(mask & self.comparable(names, with_water=with_water)))

        among = self.passing(prepared.search.filters, self.atlas) or self._everywhere
        return SearchedArea.of(self.atlas, among.cached(("scored", names, with_water), count))

    def _has_data(self, name: str) -> Mask:
        """The codes are only read where the manifest says that some are missing."""
        features = self.atlas.features
        parts = [features[name]] if name in features else features.values()
        if all(data.record.coverage == 1 for data in parts):
            return self._everywhere.mask
        data = self.atlas.embeddings[name]
        return self._everywhere.cached(("data", name), lambda _: data.has_data(slice(None)))

    def _rows(self, scale: Scale, points: Sequence[Point]) -> Ints:
        return scale.rows_for(np.array([self.row_at(lat=lat, lon=lon) for lat, lon in points], int))

    def _matches(
        self, prepared: PreparedSearch, picks: Sequence[Pick], own: Ints | None = None
    ) -> list[Match]:
        if not picks:
            return []
        scorer, rows = prepared.scorer, [pick.row for pick in picks]
        sites: list[Site] = sites_at(scorer.atlas, self.gazetteer, rows)
        for n, row in enumerate([] if own is None else own.tolist()):
            if scorer.atlas.cells[rows[n]] != self.atlas.cells[row]:
                [sites[n]] = sites_at(self.atlas, self.gazetteer, [row])
        scores = {name: scorer.feature_scores(name, np.array(rows)) for name in scorer.codes}
        lats, lons = [site.lat for site in sites], [site.lon for site in sites]
        km = prepared.target.footprint.km_to(lat=lats, lon=lons)
        return [
            Match(
                **vars(site),
                rank=n + 1,
                score=plain_number(pick.score, 6) or 0.0,
                scores={
                    name: plain_number(scores[name][n], 6) if name in scores else None
                    for name in scorer.atlas.features
                },
                percentile=math.floor(pick.percentile * 1e4) / 1e4,
                distance_km=round(float(km[n]), 3),
                weak=not pick.score >= POOR_SCORE,
            )
            for n, (site, pick) in enumerate(zip(sites, picks, strict=True))
        ]


def _kept_points(search: Search) -> list[Point]:
    return [(entry.lat, entry.lon) for entry in search.shortlist]


def _check_options(search: Search) -> None:
    if not (isinstance(search.k, Integral) and 1 <= search.k <= MOST_SITES):
        raise SearchError(f"Ask for 1 to {MOST_SITES:,} sites, not {quoted(search.k)}.")
    check_distances(search.min_distance_km, search.spacing_km)
    if max(map(len, (search.like, search.unlike, search.rejected, search.shortlist))) > MOST_POINTS:
        raise SearchError(f"Examples, rejected sites and the shortlist take {MOST_POINTS} each.")
    if any(len(entry.note) > LONGEST_NOTE for entry in search.shortlist):
        raise SearchError(f"A note may have {LONGEST_NOTE} characters.")
