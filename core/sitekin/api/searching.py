"""Opening an atlas, and what can be asked of it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd

from sitekin.api.mapping import EmbeddingMap
from sitekin.api.towns import TownRanking
from sitekin.atlas.catalogue import find_atlas
from sitekin.atlas.reader import AtlasData, read_atlas
from sitekin.atlas.summary import summarise
from sitekin.errors import SearchError
from sitekin.exports import formats, tables
from sitekin.maps.embedding import DEFAULT_TYPES, PCA, TYPES, Painting
from sitekin.search.criteria import BALANCED, Criteria
from sitekin.search.finder import Finder
from sitekin.search.results import Findings
from sitekin.towns.outlines import Towns
from sitekin.towns.ranking import Ranker
from sitekin.towns.results import Options
from sitekin.towns.spaces import DEFAULT

if TYPE_CHECKING:
    import folium


class SearchResult:
    """The answer to one search.

    Attributes:
        query: The site that was asked about.
        results: The sites like it, best first.
        notes: Anything that the reader should know, such as a feature with no data.
    """

    def __init__(self, found: Findings, data: AtlasData) -> None:
        self._found, self._data = found, data
        self.query, self.results, self.notes = found.query, found.results, found.notes

    def __repr__(self) -> str:
        return f"<SearchResult: {len(self.results)} sites like {self.query.place}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin search --json` prints it."""
        return formats.to_dict(self._found, self._data)

    def to_geodataframe(self) -> gpd.GeoDataFrame:
        """A row and a point for each result."""
        return tables.to_table(self._found, self._data)

    def to_map(self) -> "folium.Map":
        """The results on the atlas's own base map, for a notebook."""
        from sitekin.exports.web_map import to_folium  # folium takes a second to import

        return to_folium(self._found, self._data)

    def save(self, path: str | Path) -> None:
        """Writes the query and the results as .csv, .gpkg, .geojson, .html or .json."""
        formats.save(self._found, self._data, Path(path))


class Atlas:
    """A region's cells, ready to be searched. Get one from `open_atlas` or `build_atlas`."""

    def __init__(self, data: AtlasData) -> None:
        self._data, self._finder = data, Finder(data)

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
        found = self._finder.gazetteer.find(text)
        if len(found) > 1:
            options = "; ".join(place.label for place in found)
            raise SearchError(f'"{text}" could be: {options}. Give the coordinates of one.')
        return found[0].lat, found[0].lon

    def search(
        self,
        *,
        lat: float,
        lon: float,
        weights: Mapping[str, float] | None = None,
        pattern: float = BALANCED,
        learned_blend: bool = False,
        k: int = 10,
        min_distance_km: float | None = None,
        spacing_km: float | None = None,
        exact: bool = False,
    ) -> SearchResult:
        """Finds the sites most like the one at a point.

        Args:
            lat: Degrees north.
            lon: Degrees east.
            weights: How much each feature counts; one left out counts 0. By default all are equal.
            pattern: From 0, for the same amounts (elevation, tree cover), to 1, for the same
                patterns (landform, street layout) whatever their amounts.
            learned_blend: Compare by the learned fusion of all features, instead of by weights.
            k: How many sites to find, up to 1,000. The first ones do not depend on it.
            min_distance_km: The least distance from the point. By default 2.
            spacing_km: The least distance between two results. By default 1.6. Both defaults
                scale with the atlas's window, and shrink in an atlas too small for them.
            exact: Score every cell, not only those that the index proposes.

        Raises:
            SearchError: The point is outside the atlas, or an argument is out of range.
        """
        found = self._finder.search(
            lat=lat,
            lon=lon,
            criteria=Criteria(weights, pattern, bool(learned_blend)),
            k=k,
            min_distance_km=min_distance_km,
            spacing_km=spacing_km,
            exact=exact,
        )
        return SearchResult(found, self._data)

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
        criteria = Criteria(weights, pattern, bool(learned_blend))
        if types is not None and kind != TYPES:
            raise SearchError('A number of types needs the kind of map "types".')
        count = DEFAULT_TYPES if types is None else types
        return EmbeddingMap(Painting.of(self._data, criteria, kind, count))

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
        options = Options(
            among, weights, learned_blend, whole_area, min_km2, max_km2, preset, k, exact
        )
        if boundaries is None:
            ranker = self._ranker
        else:
            ranker = Ranker(Towns.of_file(self._data, Path(boundaries).expanduser()))
        return TownRanking(ranker.rank(query, options), ranker)

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(Towns.of_atlas(self._data))


def open_atlas(atlas: str | Path) -> Atlas:
    """Opens an atlas by its folder, by the name that it was built under, or by a sample's name.

    Raises:
        AtlasError: There is no such atlas, or it is damaged or of a newer format.
    """
    return Atlas(read_atlas(find_atlas(atlas)))
