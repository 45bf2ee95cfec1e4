"""Arrays that are kept beside an atlas's data, and made again if they are missing or damaged."""

import zipfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from sitekin.atlas.reader import AtlasData
from sitekin.io.storage import atomic_write

Arrays = Mapping[str, np.ndarray]
Loaded = TypeVar("Loaded")
_UNREADABLE = OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile


def cached(
    atlas: AtlasData,
    name: str,
    make: Callable[[], Arrays],
    load: Callable[[Arrays], Loaded],
    *,
    must_store: bool = False,
) -> Loaded:
    """What `load` makes of the stored arrays, or else of new ones."""
    path = atlas.path / atlas.manifest.folder / name
    with suppress(*_UNREADABLE), path.open("rb") as stream, np.load(stream) as stored:
        # NumPy believes a damaged header, and then stops short of the zip's checksum.
        if stored.zip.testzip() is None:
            return load(stored)
    arrays = make()
    with nullcontext() if must_store else suppress(OSError):  # a read-only atlas works all the same
        _save(path, arrays)
    return load(arrays)


def _save(path: Path, arrays: Arrays) -> None:
    with atomic_write(path) as partial:
        np.savez(partial, allow_pickle=False, **arrays)
