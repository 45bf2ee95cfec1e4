"""Arrays with a row for each cell, written and read a part at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from sitekin.io.storage import atomic_write
from sitekin.types import Ints, Mask

_CHUNK = 1 << 18


def save_array(path: Path, array: np.ndarray) -> None:
    """Writes an .npy file, which is whole or not there."""
    save_rows(path, len(array), [array])


def save_rows(path: Path, count: int, parts: Iterable[np.ndarray]) -> None:
    """The same for `count` rows that come in parts, of which only one is in memory at a time."""
    first = next(parts := iter(parts))
    with atomic_write(path, durable=True) as partial:
        shape = count, *first.shape[1:]
        header = np.lib.format.open_memmap(partial, "w+", first.dtype, shape).offset
        # Not through that mapping, where a full disk would be a crash and not an error.
        with partial.open("rb+") as stream:
            stream.seek(header)
            for part in chain([first], parts):
                stream.write(part.tobytes())
                count -= len(part)
        assert count == 0


def chunks(count: int, size: int = _CHUNK) -> Iterator[slice]:
    """Runs of rows that together make `count`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def count_rows(is_wanted: Callable[[slice], Mask], count: int) -> int:
    """How many of `count` rows are wanted."""
    return sum(int(is_wanted(rows).sum()) for rows in chunks(count))


def thinned_rows(is_wanted: Callable[[slice], Mask], count: int, most: int) -> Ints:
    """The wanted rows or, if there are `most` or more, every nth of them."""
    step, seen, found = count_rows(is_wanted, count) // most + 1, 0, []
    for rows in chunks(count):
        wanted = rows.start + np.flatnonzero(is_wanted(rows))
        found.append(wanted[-seen % step :: step].copy())
        seen += len(wanted)
    return np.concatenate(found)
