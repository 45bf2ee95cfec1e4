"""Recall and speed of the index against the exact search.

python benchmarks/search.py ATLAS [--queries 100] [--passing 0.5]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

import sitekin
from sitekin.atlas.reader import AtlasData, read_atlas
from sitekin.grid import s2

TOLERANCE = 1e-4
Draw = Callable[[], dict[str, float]]


def kinds_of_weights(features: list[str], rng: np.random.Generator) -> Iterator[tuple[str, Draw]]:
    """Each feature alone; then, if there are several, all equal, pairs and random mixes."""

    def mix(names: list[str]) -> dict[str, float]:
        return dict(zip(names, rng.dirichlet(np.ones(len(names))).tolist(), strict=True))

    for name in features:
        yield f"{name} alone", partial(mix, [name])
    if len(features) > 1:
        yield "all equal", lambda: dict.fromkeys(features, 1.0)
        yield "random mix", partial(mix, features)
    if len(pairs := list(combinations(features, 2))) > 1:
        yield "random pair", lambda: mix(list(pairs[rng.integers(len(pairs))]))


def some_filter(
    data: AtlasData, share: float, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    """A random range of a random value that passes this share, wherever the query lies."""
    while True:
        measure = list(data.measures)[rng.integers(len(data.measures))]
        values, start = data.measures[measure], rng.uniform(0, 1 - share)
        low, high = np.nanquantile(values, [start, start + share]).tolist()
        if 0.8 < np.mean((values >= low) & (values <= high)) / share < 1.25:
            return {measure.name: (low, high)}


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--passing", type=float, help="The share of cells that a filter passes.")
    options = parser.parse_args()
    atlas = sitekin.open_atlas(options.atlas)
    data = read_atlas(atlas.path)
    rng = np.random.default_rng(0)
    complete = np.all([feature.has_data(slice(None)) for feature in data.features.values()], axis=0)

    print(f"{len(data.cells):,} cells, {options.queries} queries a row, ten sites each\n")
    print("| Weights | Recall | Same cells | Index, median | Index, 95% | `--exact`, median |")
    print("| --- | --- | --- | --- | --- | --- |")
    for label, draw in kinds_of_weights(atlas.features, rng):
        recalls: list[float] = []
        same, fast_ms, exact_ms = [], [], []
        while len(recalls) < options.queries:
            lat, lon = (float(at[0]) for at in s2.cell_centres(rng.choice(data.cells[complete], 1)))
            search = partial(atlas.search, lat=lat, lon=lon, weights=draw())
            if options.passing:
                search = partial(search, filters=some_filter(data, options.passing, rng))
                search(k=1)  # a filter's cells are found once, for all searches under it
            times = [time.perf_counter()]
            fast = search()
            times.append(time.perf_counter())
            exact = search(exact=True)
            times.append(time.perf_counter())
            if any(" tie " in note for note in exact.notes):
                continue  # any order of tied cells would count as right
            bar = exact.results[-1].score - TOLERANCE
            recalls.append(sum(site.score >= bar for site in fast.results) / len(exact.results))
            cells = {site.cell for site in fast.results}
            same.append(np.mean([site.cell in cells for site in exact.results]))
            fast_ms.append(1000 * (times[1] - times[0]))
            exact_ms.append(1000 * (times[2] - times[1]))
        print(
            f"| {label} | {np.mean(recalls):.3f} | {np.mean(same):.3f} "
            f"| {np.median(fast_ms):.0f} ms | {np.percentile(fast_ms, 95):.0f} ms "
            f"| {np.median(exact_ms):.0f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main()
