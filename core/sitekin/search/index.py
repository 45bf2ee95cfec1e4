"""The FAISS index, which proposes the cells worth scoring under any weights.

It has two halves, because good matches lie differently under different weights:

- Under mixed weights they are rare and come in patches, which the means of small blocks find.
- Under one feature they are scattered over the whole region, and a block's mean hides them. The
  nearest clusters of that feature's codes hold them.

A large atlas is indexed in shards, so that making the index takes the same memory at any size.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import faiss
import numpy as np

from sitekin.atlas.arrays import chunks
from sitekin.atlas.caches import Arrays, cached
from sitekin.atlas.reader import AtlasData, Embedding
from sitekin.search.blocks import Blocks
from sitekin.search.clusters import Clusters
from sitekin.search.filters import Passing
from sitekin.search.scoring import Query, column_weights
from sitekin.types import Ints

_SHARD_CELLS = 3_000_000
_DOMINANT_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Shard:
    """The index of a run of rows, which it numbers from 0."""

    rows: slice
    blocks: Blocks
    clusters: Mapping[str, Clusters]

    def candidates(self, query: Query, count: int, passing: Passing | None) -> Ints:
        """See `Index.candidates`."""
        name = max(query.shares, key=query.shares.__getitem__)
        is_dominant, is_mixed = query.shares[name] >= _DOMINANT_SHARE, len(query.shares) > 1
        count //= is_dominant + is_mixed
        if not is_dominant:
            return self._in_blocks(query, count, passing)
        rows = self._in_clusters(query, name, count, passing)
        rows = np.sort(np.r_[rows, self._in_blocks(query, count, passing)] if is_mixed else rows)
        return rows[np.diff(rows, prepend=-1) > 0]

    def _in_blocks(self, query: Query, count: int, passing: Passing | None) -> Ints:
        if not passing:
            return self.blocks.best_rows(query, count, None)
        key = "blocks", self.rows.start
        choice = passing.remembered(key, lambda mask: self.blocks.holding(mask[self.rows]))
        rows = self.blocks.best_rows(query, count, choice)
        return rows[passing.mask[self.rows][rows]]

    def _in_clusters(self, query: Query, name: str, count: int, passing: Passing | None) -> Ints:
        clusters = whole = self.clusters[name]
        if passing:
            key = "clusters", name, self.rows.start
            clusters = passing.remembered(key, lambda mask: whole.among(mask[self.rows]))
        weights = column_weights(query.atlas.embeddings[name], query.pattern)
        return clusters.nearest_rows(query.codes[name], weights, count).astype(int)


@dataclass(frozen=True, eq=False)
class Index:
    """An atlas's index."""

    shards: list[Shard]

    @property
    def size_bytes(self) -> int:
        """Its size, without the codes that it leads to."""
        stored = (_as_arrays(shard.blocks, shard.clusters) for shard in self.shards)
        return sum(array.nbytes for arrays in stored for array in arrays.values())

    def candidates(self, query: Query, count: int, passing: Passing | None = None) -> Ints:
        """Sorted rows that pass and are likely to score best, about `count` from each shard."""
        return np.concatenate(
            [shard.rows.start + shard.candidates(query, count, passing) for shard in self.shards]
        )


def open_index(atlas: AtlasData) -> Index:
    """The atlas's index."""
    return Index(list(shards_of(atlas)))


def shards_of(atlas: AtlasData) -> Iterator[Shard]:
    """One at a time. They are only a cache: a missing or damaged one is made again."""
    cells = len(atlas.cells)
    for rows in chunks(cells, math.ceil(cells / math.ceil(cells / _SHARD_CELLS))):
        name = f"index-2-{rows.start}-{rows.stop}.npz"
        yield cached(atlas, name, partial(_make, atlas, rows), partial(_load, atlas, rows))


def _make(atlas: AtlasData, rows: slice) -> Arrays:
    parts = {name: Embedding(d.codes[rows], d.parts) for name, d in atlas.embeddings.items()}
    blocks = Blocks.of(atlas.cells[rows], [parts[name] for name in atlas.features])
    return _as_arrays(blocks, {name: Clusters.of(data) for name, data in parts.items()})


def _as_arrays(blocks: Blocks, clusters: Mapping[str, Clusters]) -> Arrays:
    return {"blocks": faiss.serialize_index(blocks.means), "block_starts": blocks.starts} | {
        f"{name}.{field}": array
        for name, each in clusters.items()
        for field, array in vars(each).items()
    }


def _load(atlas: AtlasData, rows: slice, arrays: Arrays) -> Shard:
    clusters = {
        name: Clusters(*(arrays[f"{name}.{field}"] for field in ("centres", "rows", "starts")))
        for name in atlas.embeddings
    }
    blocks = Blocks(faiss.deserialize_index(arrays["blocks"]), arrays["block_starts"])
    return Shard(rows, blocks, clusters)
