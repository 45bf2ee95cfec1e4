"""Pooled features, cached in shards of chips with a file for each statistic."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sitekin.errors import InputError
from sitekin.io.storage import atomic_write
from sitekin.jobs.workers import Workers
from sitekin.pooling import Patch, width_of
from sitekin.research import cache
from sitekin.research.datasets.chips import Reader
from sitekin.research.pooling.sources import PixelSource
from sitekin.types import Floats, Ints

_SHARD_CHIPS = 128
_BLOCK_COLUMNS = 1024
_PROBLEMS = "problems.json"


@dataclass(frozen=True)
class ChipShard:
    """A run of chips. Its folder changes with any of their files."""

    reader: Reader
    paths: list[Path]
    folder: Path

    def file(self, statistic: str) -> Path:
        """Float32, with a row for each chip. A bad chip's is zero."""
        return self.folder / f"{statistic}.npy"

    def problems(self) -> dict[int, str]:
        """What has been found wrong with its chips, by position."""
        file = self.folder / _PROBLEMS
        return dict(json.loads(file.read_bytes())) if file.exists() else {}


@dataclass(frozen=True)
class Features:
    """A matrix with a row for each chip, which is read a few columns at a time."""

    files: list[list[Path]]
    """For each run of columns, the files that hold its rows."""
    width: int

    @classmethod
    def of(cls, shards: Sequence[ChipShard], statistics: Sequence[str]) -> "Features":
        """Some statistics side by side."""
        files = [[shard.file(name) for shard in shards] for name in statistics]
        return cls(files, width_of(statistics, shards[0].reader.bands))

    def blocks(self, rows: Ints) -> Iterator[Floats]:
        """These rows, from the left columns to the right. What is not finite is 0."""
        for files in self.files:
            for start in range(0, np.load(files[0], mmap_mode="r").shape[1], _BLOCK_COLUMNS):
                columns = slice(start, start + _BLOCK_COLUMNS)
                # Copied file by file, so that only one is mapped at a time.
                parts = [np.load(file, mmap_mode="r")[:, columns].copy() for file in files]
                yield np.nan_to_num(np.concatenate(parts)[rows], copy=False, posinf=0, neginf=0)


def shards_of(source: PixelSource) -> list[ChipShard]:
    """A source's chips in shards."""
    runs = [source.paths[n : n + _SHARD_CHIPS] for n in range(0, len(source.paths), _SHARD_CHIPS)]
    return [
        ChipShard(source.reader, paths, cache.entry(source.reader, cache.fingerprint(paths)))
        for paths in runs
    ]


def pool_shards(
    name: str, shards: Sequence[ChipShard], statistics: Sequence[str], workers: Workers
) -> dict[int, str]:
    """Caches the missing statistics, and tells what is wrong with any chip, by position."""
    tasks = [
        (shard, missing)
        for shard in shards
        if (missing := [each for each in statistics if not shard.file(each).exists()])
    ]
    size = sum(4 * len(shard.paths) * width_of(each, shard.reader.bands) for shard, each in tasks)
    cache.require_space(size, "leave out flattened_cov")
    workers.map(f"Pooling {name}", _pool_shard, tasks)
    return {
        n * _SHARD_CHIPS + position: problem
        for n, shard in enumerate(shards)
        for position, problem in shard.problems().items()
    }


def _pool_shard(shard: ChipShard, statistics: Sequence[str]) -> None:
    """Reads each chip once."""
    pooled = {
        name: np.zeros((len(shard.paths), width_of([name], shard.reader.bands)), "f4")
        for name in statistics
    }
    # A chip that failed before has zeros in the earlier statistics, so it stays bad.
    problems = shard.problems()
    for position, path in enumerate(shard.paths):
        try:
            patch = Patch.from_image(*shard.reader.read(path))
        except InputError as error:
            problems[position] = str(error)
            continue
        for name, rows in pooled.items():
            rows[position] = patch.statistic(name)
    with atomic_write(shard.folder / _PROBLEMS, parents=True) as partial:
        partial.write_text(json.dumps(list(problems.items())))
    for name, rows in pooled.items():
        cache.save_array(shard.file(name), rows)
