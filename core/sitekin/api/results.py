"""What an atlas's methods return: the engine's results, with the ways to explain and save them."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
from numpy.typing import ArrayLike

from sitekin.analysis.matching.results import MatchedControls
from sitekin.analysis.towns.results import RankedTowns, contrasts, sentence
from sitekin.errors import SearchError
from sitekin.exports import embedding_maps, matches, searches, tables
from sitekin.exports import towns as town_files
from sitekin.render.embedding import EmbeddingLayer
from sitekin.search.explanations import Explanation, explain
from sitekin.search.options import quoted
from sitekin.search.results import Match, RankedSites
from sitekin.search.spec import ShortlistEntry
from sitekin.types import Floats

if TYPE_CHECKING:
    import leafmap.foliumap


class SearchResult(RankedSites):
    """The sites that one search found.

    Attributes:
        query: The site that was asked about.
        results: The sites like it, best first.
        shortlist: The sites that are kept, each with its `note`.
        passing: The `cells`, `km2` and `percent` of the region that pass the filters and
            can be compared with the site.
        notes: Anything that the reader should know, such as a feature with no data.
    """

    def __repr__(self) -> str:
        return f"<SearchResult: {len(self.results)} sites like {self.query.place}>"

    def _repr_html_(self) -> str:
        return self.to_map()._repr_html_()

    def explain(self, rank: int) -> Explanation:
        """One result beside the site: a sentence, the differences, and how firm it is."""
        return self._explanations[self._at(rank).rank - 1]

    def keep(self, rank: int, note: str = "") -> "SearchResult":
        """The same sites with a result on its shortlist, which exports and saved searches hold."""
        site = self._at(rank)
        others = [each for each in self.search.shortlist if each.point != (site.lat, site.lon)]
        search = replace(self.search, shortlist=(*others, ShortlistEntry(site.lat, site.lon, note)))
        return SearchResult(**vars(self.rerun(replace(self.prepared, search=search))))

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin search --json` prints it."""
        return searches.to_dict(self)

    def to_geodataframe(self) -> gpd.GeoDataFrame:
        """A row and a point for each result."""
        return tables.to_table(self)

    def to_map(self) -> "leafmap.foliumap.Map":
        """The results on the atlas's own base map, which is also how a notebook shows them."""
        from sitekin.exports.web_map import to_leafmap  # takes seconds to import

        return to_leafmap(self)

    def save(self, path: str | Path) -> None:
        """Writes the format that the name ends in; docs/reference/files.md lists them."""
        searches.save(self, Path(path).expanduser())

    @cached_property
    def _explanations(self) -> list[Explanation]:
        return explain(self, self.results)

    def _at(self, rank: int) -> Match:
        if rank not in range(1, len(self.results) + 1):
            raise SearchError(
                f"There is no result {quoted(rank)}, but {len(self.results)} from 1 up."
            )
        return self.results[int(rank) - 1]


class MatchResult(MatchedControls):
    """The controls for some treated sites.

    Attributes:
        matches: Each control, with the name of its treated `site`.
        unmatched: The sites that have too few, each with the `reason`.
        unreadable: The rows that gave no site, each with the `reason`.
        balance: For each value, the groups' means and standardised differences.
        notes: Anything that the reader should know.
    """

    def __repr__(self) -> str:
        return f"<MatchResult: {len(self.matches)} controls>"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin match --json` prints it."""
        return matches.to_dict(self)

    def to_geodataframe(self) -> gpd.GeoDataFrame:
        """A row and a point for each treated site and each control, told apart by `role`."""
        return matches.to_table(self)

    def save(self, path: str | Path) -> None:
        """Writes the format that the name ends in; docs/reference/files.md lists them."""
        matches.save(self, Path(path).expanduser())


class TownRanking(RankedTowns):
    """The towns most like one town. Get one from `Atlas.compare_towns`.

    Attributes:
        query: The town that was asked about.
        results: The towns like it, best first.
        notes: Anything that the reader should know, such as towns too small to judge.
    """

    def __repr__(self) -> str:
        return f"<TownRanking: {len(self.results)} towns like {self.query.name}>"

    def explain(self, other: str) -> str:
        """A sentence on where the query's town and another agree and differ, by the weights."""
        towns = self.survey.towns
        town = towns.find(other)
        found = contrasts(self.survey, self.query.id, town, weights=self.weights)
        return sentence(self.query.name, towns.labels[town], found)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin towns --json` prints it."""
        return town_files.to_dict(self)

    def to_geodataframe(self) -> gpd.GeoDataFrame:
        """A row and an outline for each result."""
        return town_files.to_table(self).iloc[1:].reset_index(drop=True)

    def save(self, path: str | Path) -> None:
        """Writes the query and the results as .csv or .gpkg."""
        town_files.save(self, Path(path).expanduser())


class EmbeddingMap(EmbeddingLayer):
    """An embedding, reduced to what a map can show. Get one from `Atlas.embedding_map`.

    Attributes:
        explained_variance: The share that each component holds, or that lies between the types.
        legend: For each of some colours, a typical cell and the real values of those like it.
    """

    def __repr__(self) -> str:
        return f"<EmbeddingMap: {self.title}. {self.caption}>"

    def at(self, *, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """The components from 0 to 1, or the type, along a new last axis. NaN is no data."""
        try:
            lats, lons = np.broadcast_arrays(np.asarray(lat, float), np.asarray(lon, float))
        except (OverflowError, TypeError, ValueError):
            raise SearchError(
                "Give lat and lon in degrees, as two numbers or like arrays."
            ) from None
        is_point = (abs(lats) <= 90) & np.isfinite(lons)
        values = self.values_at(lats[is_point], lons[is_point])
        found = np.full((*lats.shape, values.shape[-1]), np.nan)
        found[is_point] = values
        return found

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin map --json` prints it."""
        return {
            "title": self.title,
            "kind": self.kind,
            "explained_variance": self.explained_variance,
            "legend": [asdict(entry) for entry in self.legend],
            "credits": self.embedding.atlas.manifest.credits,
        }

    def save(self, path: str | Path) -> None:
        """Writes the values as .tif, or a picture with its legend as .png."""
        embedding_maps.save(self, Path(path).expanduser())
