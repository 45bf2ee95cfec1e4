"""Comparisons of towns."""

from pathlib import Path
from typing import Any

import geopandas as gpd

from sitekin.analysis.towns.pairs import contrasts, sentence
from sitekin.analysis.towns.ranking import TownRanker
from sitekin.analysis.towns.results import RankedTowns
from sitekin.exports import towns as files


class TownRanking:
    """The towns most like one town. Get one from `Atlas.compare_towns`.

    Attributes:
        query: The town that was asked about.
        results: The towns like it, best first.
        notes: Anything that the reader should know, such as towns too small to judge.
    """

    def __init__(self, ranking: RankedTowns, ranker: TownRanker) -> None:
        self._ranking, self._ranker = ranking, ranker
        self.query, self.results, self.notes = ranking.query, ranking.results, ranking.notes

    def __repr__(self) -> str:
        return f"<TownRanking: {len(self.results)} towns like {self.query.name}>"

    def explain(self, other: str) -> str:
        """A sentence on where the query's town and another agree and differ, by the weights."""
        ranking, towns = self._ranking, self._ranker.towns
        survey = self._ranker.survey(whole_area=ranking.whole_area, preset=ranking.preset)
        town = towns.find(other)
        found = contrasts(survey, self.query.id, town, weights=ranking.weights)
        return sentence(self.query.name, towns.labels[town], found)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin towns --json` prints it."""
        return self._ranking.to_dict() | {"credits": self._ranker.towns.atlas.manifest.credits}

    def to_geodataframe(self) -> gpd.GeoDataFrame:
        """A row and an outline for each result."""
        return files.to_table(self._ranking, self._ranker.towns).iloc[1:].reset_index(drop=True)

    def save(self, path: str | Path) -> None:
        """Writes the query and the results as .csv or .gpkg."""
        files.save(files.to_table(self._ranking, self._ranker.towns), Path(path))
