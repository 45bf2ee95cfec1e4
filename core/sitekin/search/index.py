"""The FAISS index, which proposes the cells worth scoring under any weights.

It has two halves, because good matches lie differently under different weights:

- Under mixed weights they are rare and come in patches. The mean codes of small blocks of
  neighbouring cells are scanned with the weighted query, and the best blocks give their cells.
- Under one feature they are scattered over the whole region, and a block's mean hides them. Each
  feature's cells are clustered by their codes, and the nearest clusters give theirs.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import faiss
import numpy as np

from sitekin.atlas.caches import Arrays, cached
from sitekin.atlas.reader import AtlasData, Embedding
from sitekin.grid import s2
from sitekin.search.filters import Passing
from sitekin.search.scoring import Query, column_weights, even_sample
from sitekin.types import Floats, Ints, Mask

_FILE = "index-1.npz"
_BLOCK_LEVEL = s2.LEVEL - 2
_BLOCK_CELLS = 16
_CHUNK = 1 << 16
_TRAINING_CELLS_PER_CLUSTER = 48
_LEAST_SHARE_FOR_CLUSTERS = 0.75


@dataclass(frozen=True, eq=False)
class Clusters:
    """One feature's cells, grouped by their codes."""

    centres: Floats
    rows: Ints
    starts: Ints
    """Cluster n holds `rows[starts[n]:starts[n + 1]]`."""

    def among(self, mask: Mask) -> "Clusters":
        """With only some of the atlas's cells."""
        is_kept = mask[self.rows]
        return Clusters(self.centres, self.rows[is_kept], np.r_[0, is_kept.cumsum()][self.starts])

    def nearest_rows(self, point: Floats, stress: Floats, count: int) -> Ints:
        """The cells of the nearest clusters, until there are at least `count`.

        `stress` weighs the columns anew, for a query that shifts between amount and pattern.
        """
        order = np.argsort(np.square(self.centres - point) @ stress, kind="stable")
        enough = np.searchsorted(np.cumsum(np.diff(self.starts)[order]), count) + 1
        return self.rows[_runs(self.starts, order[:enough])]


@dataclass(frozen=True, eq=False)
class Index:
    """An atlas's index."""

    blocks: faiss.Index
    block_starts: Ints
    clusters: Mapping[str, Clusters]

    @property
    def size_bytes(self) -> int:
        """Its size, without the codes that it leads to."""
        arrays = [array for each in self.clusters.values() for array in vars(each).values()]
        arrays += [faiss.serialize_index(self.blocks), self.block_starts]
        return sum(array.nbytes for array in arrays)

    def candidates(self, query: Query, count: int, passing: Passing | None = None) -> Ints:
        """About `count` sorted rows that are likely to score best, among those that pass."""
        found = []
        for name, share in query.shares.items():
            if share >= _LEAST_SHARE_FOR_CLUSTERS:
                data, clusters = query.atlas.embeddings[name], self.clusters[name]
                if passing:
                    clusters = passing.remembered(f"clusters of {name}", clusters.among)
                stress = column_weights(data, query.pattern) / column_weights(data)
                found.append(clusters.nearest_rows(_points(data, query.codes[name]), stress, count))
        if len(query.shares) > 1:
            found.append(self._best_blocks(_weighted_codes(query), count, passing))
        rows = np.sort(np.concatenate(found))
        return rows[np.diff(rows, prepend=-1) > 0]

    def _best_blocks(self, vector: Floats, count: int, passing: Passing | None) -> Ints:
        if not passing:
            _, best = self.blocks.search(
                vector[None], min(count // _BLOCK_CELLS, self.blocks.ntotal)
            )
            return _runs(self.block_starts, best[best >= 0])
        blocks, bitmap = passing.remembered("blocks", self._blocks_among)
        only = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))  # type: ignore[call-arg, arg-type]
        wanted = min(math.ceil(count * blocks / len(passing.rows)), blocks)
        _, best = self.blocks.search(vector[None], wanted, params=only)
        rows = _runs(self.block_starts, best[best >= 0])
        return rows[passing.mask[rows]]

    def _blocks_among(self, mask: Mask) -> tuple[int, np.ndarray]:
        has_any = np.logical_or.reduceat(mask, self.block_starts[:-1])
        return int(has_any.sum()), np.packbits(has_any, bitorder="little")


def open_index(atlas: AtlasData) -> Index:
    """The atlas's index. It is only a cache: a missing or damaged one is made again."""
    return cached(atlas, _FILE, partial(_make_arrays, atlas), partial(_from_arrays, atlas))


def _weighted_codes(query: Query) -> Floats:
    """All features' codes in one vector. FAISS may cast it to bytes, so it fills their range."""
    vector = np.concatenate(
        [
            query.shares[name] * column_weights(data, query.pattern) * query.codes[name]
            if name in query.shares
            else np.zeros(data.codes.shape[1])
            for name, data in query.atlas.features.items()
        ],
        dtype="f4",
    )
    return np.rint(vector * 127 / (np.abs(vector).max() or 1))


def _from_arrays(atlas: AtlasData, arrays: Arrays) -> Index:
    clusters = {
        name: Clusters(*(arrays[f"{name}.{field}"] for field in ("centres", "rows", "starts")))
        for name in atlas.embeddings
    }
    return Index(faiss.deserialize_index(arrays["blocks"]), arrays["block_starts"], clusters)


def _make_arrays(atlas: AtlasData) -> dict[str, np.ndarray]:
    parents = s2.parents(atlas.cells, _BLOCK_LEVEL)
    starts = np.flatnonzero(np.r_[True, parents[1:] != parents[:-1], True])
    arrays: dict[str, np.ndarray] = {
        "block_starts": starts,
        "blocks": faiss.serialize_index(_index_blocks(atlas, starts)),
    }
    for name, data in atlas.embeddings.items():
        arrays |= {f"{name}.{field}": value for field, value in vars(_cluster(data)).items()}
    return arrays


def _index_blocks(atlas: AtlasData, starts: Ints) -> faiss.Index:
    width = sum(data.codes.shape[1] for data in atlas.features.values())
    index = faiss.IndexScalarQuantizer(
        width, faiss.ScalarQuantizer.QT_8bit_direct_signed, faiss.METRIC_INNER_PRODUCT
    )
    step = _CHUNK // _BLOCK_CELLS
    for first in range(0, len(starts) - 1, step):
        edges = starts[first : first + step + 1]
        index.add(np.hstack([_block_means(data, edges) for data in atlas.features.values()]))
    return index


def _block_means(data: Embedding, edges: Ints) -> Floats:
    """Each part at full length again, so that a varied block is not marked down for it."""
    rows = slice(edges[0], edges[-1])
    codes = data.codes[rows] * data.has_data(rows)[:, None]
    sums = np.add.reduceat(codes, edges[:-1] - edges[0], dtype="f4")
    parts = np.split(sums, np.cumsum([part.width for part in data.parts])[:-1], axis=1)
    return np.rint(
        np.hstack([127 * p / np.linalg.norm(p, axis=1, keepdims=True).clip(1) for p in parts])
    )


def _cluster(data: Embedding) -> Clusters:
    rows = np.flatnonzero(data.has_data(slice(None))).astype("u4")
    count = max(1, min(math.isqrt(len(rows)), len(rows) // _TRAINING_CELLS_PER_CLUSTER))
    sample = rows[even_sample(len(rows), count * _TRAINING_CELLS_PER_CLUSTER)]
    means = faiss.Kmeans(data.codes.shape[1], count, niter=10, min_points_per_centroid=1)
    means.train(_points(data, data.codes[sample]))
    cluster = np.concatenate(
        [
            means.assign(_points(data, data.codes[rows[start : start + _CHUNK]]))[1]
            for start in range(0, len(rows), _CHUNK)
        ]
    )
    starts = np.r_[0, np.cumsum(np.bincount(cluster, minlength=count))]
    return Clusters(np.asarray(means.centroids), rows[np.argsort(cluster, kind="stable")], starts)


def _points(data: Embedding, codes: Ints) -> Floats:
    """Codes scaled so that squared distance is the loss in score."""
    return codes.astype("f4") * np.sqrt(column_weights(data))


def _runs(starts: Ints, chosen: Ints) -> Ints:
    """All positions from `starts[n]` up to `starts[n + 1]`, for each chosen n."""
    lengths = starts[chosen + 1] - starts[chosen]
    return np.arange(lengths.sum()) + np.repeat(
        starts[chosen] - lengths.cumsum() + lengths, lengths
    )
