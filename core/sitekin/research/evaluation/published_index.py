"""CivicEmbed's index, which is a baseline for benchmarks and is in no atlas."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import faiss
import numpy as np

from sitekin.types import Floats, Ints

_MOST_LISTS, _TRAINING_ROWS, _BITS = 32_768, 300_000, 8


class PublishedIndex:
    """IVF-PQ over unit vectors, with 4√N lists, of which the square root are probed."""

    def __init__(self, vectors: Floats, code_bytes: int) -> None:
        count, width = vectors.shape
        lists = min(_MOST_LISTS, int(4 * math.sqrt(count)))
        self._index = faiss.IndexIVFPQ(
            faiss.IndexFlatIP(width), width, lists, code_bytes, _BITS, faiss.METRIC_INNER_PRODUCT
        )
        self._index.cp.min_points_per_centroid = self._index.pq.cp.min_points_per_centroid = 1
        self._index.train(vectors[np.random.default_rng(0).permutation(count)[:_TRAINING_ROWS]])
        self._index.add(vectors)
        self._index.nprobe = round(math.sqrt(lists))

    def search(self, queries: Floats, k: int) -> Ints:
        """Each query's best rows, with -1 where too few were found."""
        return self._index.search(queries, k)[1]

    @property
    def size_bytes(self) -> int:
        """Its size as a file."""
        return len(faiss.serialize_index(self._index))


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps FAISS on one core, as the paper's timings did."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
