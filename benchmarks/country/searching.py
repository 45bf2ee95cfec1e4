"""Ten distinct sites through the index, beside FAISS's flat scan and the exact search."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice
from pathlib import Path

import faiss
import numpy as np

import sitekin
from benchmarks.country.measuring import print_heading, print_row, spread, timed
from sitekin.atlas.reader import AtlasData, read_atlas
from sitekin.grid import s2
from sitekin.search.criteria import Criteria
from sitekin.search.filters import Passing, passing
from sitekin.search.index import Index, open_index
from sitekin.search.posing import default_distances_km
from sitekin.search.questions import Filters
from sitekin.search.ranking import Pick, Room, distinct_sites
from sitekin.search.scoring import Query, column_weights

QUERIES, FLAT_QUERIES, TOLERANCE, SHARE = 60, 12, 1e-4, 0.01
Weights = dict[str, float]
Asked = tuple[int, Weights]


def kinds_of_weights(
    features: list[str], rng: np.random.Generator
) -> Iterator[tuple[str, Callable[[], Weights]]]:
    """Each kind's name, and what draws weights of that kind."""
    pairs = list(combinations(features, 2))

    def mix(names: tuple[str, ...]) -> Weights:
        return dict(zip(names, rng.dirichlet(np.ones(len(names))).tolist(), strict=True))

    for name in features:
        yield f"{name} alone", partial(mix, (name,))
    yield "all equal", lambda: dict.fromkeys(features, 1.0)
    yield "random mix", partial(mix, tuple(features))
    yield "random pair", lambda: mix(pairs[rng.integers(len(pairs))])
    yield "one at 10, others 1", lambda: dict.fromkeys(features, 1.0) | {rng.choice(features): 10}


def ten_sites(
    atlas: AtlasData, index: Index | None, asked: Asked, among: Passing | None = None
) -> list[Pick]:
    """Rows and scores, as a flat scan gives them, at the default distances."""
    (row, weights), (least, spacing) = asked, default_distances_km(atlas)
    query, room = (
        Query.at_row(atlas, row, Criteria(weights)),
        Room.around(atlas.cells[[row]], least),
    )
    return list(islice(distinct_sites(query, room, index, spacing, among), 10))


def first_search(atlas: AtlasData, index: Index, asked: Asked, filters: Filters) -> Passing:
    """Finds a new filter's cells, which later searches share, and searches them."""
    ten_sites(atlas, index, asked, among := passing(atlas, filters))
    return among


def recall(found: list[Pick], exact: list[Pick]) -> float:
    """The share that score within the tolerance of the exact search's tenth, or better."""
    return sum(pick.score >= exact[-1].score - TOLERANCE for pick in found) / len(exact)


def draw_queries(
    atlas: AtlasData, draw: Callable[[], Weights], rng: np.random.Generator
) -> Iterator[Asked]:
    """Random cells, without those that have an empty window of a weighted feature."""
    while True:
        row, weights = int(rng.integers(len(atlas.cells))), draw()
        if all(atlas.features[name].values[name][row] > 0 for name in weights):
            yield row, weights


def draw_filter(atlas: AtlasData, rng: np.random.Generator) -> Filters:
    """A random range of a random value that passes 1%, wherever the query lies."""
    while True:
        measure = list(atlas.measures)[rng.integers(len(atlas.measures))]
        values, start = atlas.measures[measure][::7], rng.uniform(0, 1 - SHARE)
        low, high = np.nanquantile(values, [start, start + SHARE]).tolist()
        if 0.8 < np.mean((values >= low) & (values <= high)) / SHARE < 1.25:
            return Filters({measure.name: (low, high)})


class FlatScan:
    """All features' codes as float32, under a weighted query: it too serves any weights."""

    def __init__(self, atlas: AtlasData) -> None:
        features = atlas.features.values()
        self.atlas = atlas
        self.index = faiss.IndexFlatIP(sum(data.codes.shape[1] for data in features))
        self.index.add(np.hstack([data.codes for data in features], dtype="f4"))
        self.threads = min((1, faiss.omp_get_max_threads()), key=self._least_ms)

    def search(self, asked: Asked) -> None:
        """The plain top ten, on whichever number of threads is faster."""
        row, weights = asked
        vector = np.hstack(
            [
                weights.get(name, 0) * column_weights(data) * data.codes[row]
                for name, data in self.atlas.features.items()
            ]
        )
        faiss.omp_set_num_threads(self.threads)
        self.index.search(vector[None], 10)

    def _least_ms(self, threads: int) -> float:
        self.threads, times = threads, list[float]()
        for _ in range(4):
            timed(partial(self.search, (0, dict.fromkeys(self.atlas.features, 1))), times)
        return min(times)


def main(folder: Path) -> None:
    """Prints two tables."""
    atlas, api, rng = read_atlas(folder), sitekin.open_atlas(folder), np.random.default_rng(0)
    index, flat, filtered = open_index(atlas), FlatScan(atlas), []
    for shard in index.shards:
        shard.load()
    columns = "Recall", "Ten sites, ms", "Flat scan, ms", "Times as fast", "`Atlas.search`, ms"
    print_heading("Weights", *columns)
    for label, draw in kinds_of_weights(api.features, rng):
        queries = list(islice(draw_queries(atlas, draw, rng), QUERIES))
        ours, theirs, whole, narrow, masks = (list[float]() for _ in range(5))
        exact = [ten_sites(atlas, None, asked) for asked in queries]
        found = [timed(partial(ten_sites, atlas, index, asked), ours) for asked in queries]
        hits = []
        for asked in queries:
            other = next(draw_queries(atlas, asked[1].copy, rng))
            first = partial(first_search, atlas, index, other, draw_filter(atlas, rng))
            among = timed(first, masks)
            picks = timed(partial(ten_sites, atlas, index, asked, among), narrow)
            hits.append(recall(picks, ten_sites(atlas, None, asked, among)))
        for asked in queries[:FLAT_QUERIES]:
            timed(partial(flat.search, asked), theirs)
        for row, weights in queries:
            lat, lon = (float(at[0]) for at in s2.cell_centres(atlas.cells[[row]]))
            timed(partial(api.search, lat=lat, lon=lon, weights=weights), whole)
        share, ratio = np.mean(list(map(recall, found, exact))), np.median(theirs) / np.median(ours)
        print_row(
            label, f"{share:.3f}", spread(ours), spread(theirs), f"{ratio:.0f}", spread(whole)
        )
        slower = f"{np.median(narrow) / np.median(ours):.1f}"
        filtered.append([label, f"{np.mean(hits):.3f}", spread(narrow), slower, spread(masks)])
    print_heading("With 1% passing", *columns[:2], "Times as long", "Under a new filter, ms")
    for cells in filtered:
        print_row(*cells)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
