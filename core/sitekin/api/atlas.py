"""Opening an atlas, and what can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from sitekin.analysis.matching.matcher import match
from sitekin.analysis.matching.reading import frame_rows, read_sites, sorted_out
from sitekin.analysis.spec import DEFAULT_MIN_SCORE, Matching
from sitekin.analysis.towns.outlines import Towns
from sitekin.analysis.towns.ranking import TownRanker
from sitekin.analysis.towns.results import TownComparison
from sitekin.analysis.towns.spaces import DEFAULT
from sitekin.api.arguments import AreaLike, Conditions, Shapes, make_filters, shapes_as_wkt
from sitekin.api.results import EmbeddingMap, MatchResult, SearchResult, TownRanking
from sitekin.atlas.catalogue import find_atlas, name_of
from sitekin.atlas.reader import AtlasData, read_atlas
from sitekin.atlas.summary import summarise
from sitekin.errors import SearchError
from sitekin.io.crs import parse_crs
from sitekin.io.source import ReadOptions, options_after, validated
from sitekin.io.vector.files import GeometryKind
from sitekin.io.vector.polygons import placed
from sitekin.render.embedding import DEFAULT_TYPES, PCA, TYPES, EmbeddingLayer
from sitekin.search.criteria import BALANCED, Similarity
from sitekin.search.engine import SearchEngine
from sitekin.search.saved import load_saved
from sitekin.search.spec import Search
from sitekin.types import Point


class Atlas:
    """A region's cells, ready to be searched. Get one from `open_atlas` or `build_atlas`."""

    def __init__(self, data: AtlasData) -> None:
        self._data, self._engine = data, SearchEngine(data)

    def __repr__(self) -> str:
        return f"<Atlas {self._data.manifest.title}: {len(self._data.cells):,} cells>"

    @property
    def path(self) -> Path:
        """The atlas's folder."""
        return self._data.path

    @property
    def features(self) -> list[str]:
        """The names that weights can be given for."""
        return list(self._data.features)

    def info(self) -> dict[str, Any]:
        """What the atlas holds, as `sitekin info --json` prints it."""
        return summarise(self._data)

    def locate(self, text: str) -> tuple[float, float]:
        """The latitude and longitude of one of the atlas's places, or of typed coordinates."""
        found = self._engine.gazetteer.find(text)
        if len(found) > 1:
            options = "; ".join(place.label for place in found)
            raise SearchError(f'"{text}" could be: {options}. Give the coordinates of one.')
        return found[0].lat, found[0].lon

    def search(
        self,
        *,
        lat: float | None = None,
        lon: float | None = None,
        area: Shapes | None = None,
        source: "Atlas | str | Path | None" = None,
        like: Sequence[Point | str] = (),
        unlike: Sequence[Point | str] = (),
        rejected: Sequence[Point | str] = (),
        weights: Mapping[str, float] | None = None,
        pattern: float = BALANCED,
        learned_blend: bool = False,
        k: int = 10,
        min_distance_km: float | None = None,
        spacing_km: float | None = None,
        filters: Conditions | None = None,
        settled: bool = False,
        inside: AreaLike | None = None,
        inside_buffer_km: float = 0,
        outside: AreaLike | None = None,
        outside_buffer_km: float = 0,
        crs: str | None = None,
        exact: bool = False,
    ) -> SearchResult:
        """Finds the sites most like the one at a point, or like an area.

        Args:
            lat: Degrees north.
            lon: Degrees east.
            area: Polygons, in place of the point. They are compared with squares of their size.
            source: Another atlas with the same encoders, in which the point or the area lies.
            like: More examples in this atlas, each a latitude and a longitude, or a name.
            unlike: Examples of what is not wanted.
            rejected: Sites to leave out, without changing what is looked for.
            weights: How much each feature counts; one left out counts 0. By default all are equal.
            pattern: From 0, for the same amounts (elevation, tree cover), to 1, for the same
                patterns (landform, street layout) whatever their amounts.
            learned_blend: Compare by the learned fusion of all features, instead of by weights.
            k: How many sites to find, up to 1,000. The first ones do not depend on it.
                The list ends sooner if the rest are no better than chance.
            min_distance_km: The least distance from the point or the area's outline. By default 2.
            spacing_km: The least distance between two results. By default 1.6. Both defaults
                scale with the atlas's window, and shrink in an atlas too small for them.
            filters: By a value's name, its least and its most, or None; or a text as for --filter.
            settled: Settled land only.
            inside: Towns' names, files, shapes or frames, in one of which a result must lie.
            inside_buffer_km: Widens those.
            outside: The same, for where a result must not lie.
            outside_buffer_km: Widens those.
            crs: The coordinate system of files and frames that state none.
            exact: Score every cell, not only those that the index proposes.

        Raises:
            SearchError: The point is outside the atlas, or an argument is out of range.
        """
        home = open_atlas(source) if isinstance(source, str | Path) else source
        zones = (inside, inside_buffer_km), (outside, outside_buffer_km)
        search = Search(
            lat,
            lon,
            None if area is None else shapes_as_wkt(area, [GeometryKind.POLYGONS], crs),
            source=name_of(home.path) if home else None,
            like=self._points(like),
            unlike=self._points(unlike),
            rejected=self._points(rejected),
            weights=dict(weights) if isinstance(weights, Mapping) else weights,
            pattern=pattern,
            learned_blend=bool(learned_blend),
            k=k,
            min_distance_km=min_distance_km,
            spacing_km=spacing_km,
            filters=make_filters(self._data, filters, settled, zones, crs),
        )
        return SearchResult(
            self._engine.search(search, home._engine if home else None, exact=exact)
        )

    def load_search(self, path: str | Path, *, exact: bool = False) -> SearchResult:
        """Runs a search that was saved as .search.json or .json, here or in the dashboard."""
        search, notes = load_saved(Search, Path(path).expanduser(), self._data)
        prepared = self._engine.prepare(
            search, open_atlas(search.source)._engine if search.source else None
        )
        prepared = replace(prepared, notes=[*notes, *prepared.notes])
        return SearchResult(self._engine.answer(prepared, exact=exact))

    def match(
        self,
        sites: str | Path | gpd.GeoDataFrame,
        *,
        k: int = 3,
        min_score: float = DEFAULT_MIN_SCORE,
        min_distance_km: float | None = None,
        spacing_km: float | None = None,
        weights: Mapping[str, float] | None = None,
        pattern: float = BALANCED,
        learned_blend: bool = False,
        filters: Conditions | None = None,
        settled: bool = False,
        inside: AreaLike | None = None,
        inside_buffer_km: float = 0,
        outside: AreaLike | None = None,
        outside_buffer_km: float = 0,
        crs: str | None = None,
        name_column: str | None = None,
        layer: str | None = None,
        encoding: str | None = None,
    ) -> MatchResult:
        """Gives each of some treated sites `k` controls, and uses none twice.

        `sites` is a CSV, a vector file or a frame, which the last three arguments help to read.
        A control scores at least `min_score`, and lies `min_distance_km` from every treated site
        and `spacing_km` from every other control. The other arguments are those of `search`.

        Raises:
            InputError: The file has no site that can be read.
            SearchError: An argument is out of range, or no site lies in the atlas.
        """
        reading = validated(
            ReadOptions, {"attribute": name_column, "layer": layer, "encoding": encoding}
        )
        notes, system = list[str](), crs and parse_crs(crs)
        if isinstance(sites, gpd.GeoDataFrame):
            frame = placed(sites, Path("The frame"), system)
            read = sorted_out(
                list(frame_rows(frame, notes.append, reading)), "The frame", notes.append
            )
        else:
            with options_after("--"):
                read = read_sites(Path(sites).expanduser(), system, notes.append, reading)
        zones = (inside, inside_buffer_km), (outside, outside_buffer_km)
        asked = Matching(
            *read,
            k=k,
            min_score=min_score,
            min_distance_km=min_distance_km,
            spacing_km=spacing_km,
            weights=dict(weights) if isinstance(weights, Mapping) else weights,
            pattern=pattern,
            learned_blend=bool(learned_blend),
            filters=make_filters(self._data, filters, settled, zones, crs),
        )
        return MatchResult(match(self._engine, asked, notes))

    def load_matching(self, path: str | Path) -> MatchResult:
        """Repeats a matching that was saved as .json."""
        return MatchResult(
            match(self._engine, *load_saved(Matching, Path(path).expanduser(), self._data))
        )

    def embedding_map(
        self,
        *,
        weights: Mapping[str, float] | None = None,
        pattern: float = BALANCED,
        learned_blend: bool = False,
        kind: str = PCA,
        types: int | None = None,
    ) -> EmbeddingMap:
        """Maps the embedding that `search` compares under the same first three arguments.

        Args:
            weights: Such as {"water": 1}, for one feature's map.
            pattern: See `search`.
            learned_blend: See `search`.
            kind: "pca" for the first principal component, "pca3" for three, or "types".
            types: How many landscape types k-means finds, from 2 to 8. By default 6.

        Raises:
            SearchError: An argument is out of range, or no cell has all the features.
        """
        similarity = Similarity(weights, pattern, bool(learned_blend))
        if types is not None and kind != TYPES:
            raise SearchError('A number of types needs the kind of map "types".')
        count = DEFAULT_TYPES if types is None else types
        return EmbeddingMap(EmbeddingLayer.of(self._data, similarity, kind, count))

    def compare_towns(
        self,
        query: str,
        *,
        among: Sequence[str] | None = None,
        weights: Mapping[str, float] | None = None,
        learned_blend: bool = False,
        whole_area: bool = False,
        min_km2: float = 0,
        max_km2: float | None = None,
        boundaries: str | Path | None = None,
        preset: str = DEFAULT,
        k: int = 5,
        exact: bool = False,
    ) -> TownRanking:
        """Ranks the towns most like one town.

        Args:
            query: The town's name.
            among: The names of the towns to rank. By default all.
            weights: See `search`.
            learned_blend: See `search`.
            whole_area: Compare all of each town's land, not only its settled land.
            min_km2: Leave out towns with less of that land.
            max_km2: Leave out towns with more of it.
            boundaries: A file of named polygons, in place of the atlas's towns.
            preset: "paper" or "paper-pca" for CivicEmbed's method.
            k: How many towns to list.
            exact: Score every town exactly, not only a shortlist.

        Raises:
            SearchError: A name is unknown or ambiguous, or the town is too small to judge.
            InputError: The file of boundaries cannot be used.
        """
        options = TownComparison(
            among, weights, learned_blend, whole_area, min_km2, max_km2, preset, k, exact
        )
        if boundaries is None:
            ranker = self._ranker
        else:
            ranker = TownRanker(Towns.of_file(self._data, Path(boundaries).expanduser()))
        return TownRanking(ranker.rank(query, options), ranker)

    def _points(self, given: Sequence[Point | str]) -> tuple[Point, ...]:
        each = [given] if isinstance(given, str) else given
        points = tuple(self.locate(at) if isinstance(at, str) else at for at in each)
        if not all(np.shape(point) == (2,) for point in points):
            raise SearchError("Give examples as a list of (lat, lon) or of names.")
        return tuple((lat, lon) for lat, lon in points)

    @cached_property
    def _ranker(self) -> TownRanker:
        return TownRanker(Towns.of_atlas(self._data))


def open_atlas(atlas: str | Path) -> Atlas:
    """Opens an atlas by its folder, by the name that it was built under, or by a sample's name.

    Raises:
        AtlasError: There is no such atlas, or it is damaged or of a newer format.
    """
    return Atlas(read_atlas(find_atlas(atlas)))
