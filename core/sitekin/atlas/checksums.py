"""Noticing a damaged file before its data is used, without reading a large atlas at every open.

A large file that was found intact is trusted while its size, times and inode stay the same. That
is remembered in the user's data folder, so it works for an atlas that cannot be written to.
"""

import hashlib
import time
import zlib
from contextlib import suppress
from pathlib import Path

from sitekin.atlas.manifest import Manifest, damaged
from sitekin.config import data_home

_BLOCK_BYTES = 2**20
_ALWAYS_READ_BYTES = 2**22
_TRUSTED_S = 24 * 3600
"""A failing disk changes data and no time stamp, so trust runs out."""
_TICK_S = 2
"""The coarsest file times, FAT's. A change within the same tick would not show."""

Stamp = tuple[int, ...]


def checksum(file: Path) -> str:
    """The CRC-32 of a file, as zip computes it."""
    crc = 0
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


def stamp(file: Path) -> Stamp:
    """Changes whenever a file is written or replaced, even if its date is set back."""
    found = file.stat()
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def require_intact(atlas: Path, manifest: Manifest, names: list[str] | None = None) -> None:
    """Refuses an atlas with a damaged file, among all or some of those in its data folder."""
    for name in manifest.sizes if names is None else names:
        if not is_intact(atlas, manifest, name):
            raise damaged(atlas, f"{manifest.folder}/{name}")


def is_intact(atlas: Path, manifest: Manifest, name: str, *, reread: bool = False) -> bool:
    """Whether a file is as it was written, as far as the manifest can tell."""
    file, expected = atlas / manifest.folder / name, manifest.checksums.get(name)
    try:
        if (found := file.stat()).st_size < manifest.sizes.get(name, 0):
            return False
        if expected is None:
            return True
        if found.st_size <= _ALWAYS_READ_BYTES:
            return checksum(file) == expected
        receipt = _receipt(file, expected)
        if not reread and _is_fresh(receipt):
            return True
        is_settled = time.time() - found.st_ctime > _TICK_S
        is_same = checksum(file) == expected
    except OSError:
        return False
    with suppress(OSError):  # without a data folder, the file is read each time
        if is_same and is_settled:
            _leave(receipt)
        else:
            receipt.unlink()
    return is_same


def _receipt(file: Path, expected: str) -> Path:
    name = hashlib.sha256(repr((stamp(file), expected)).encode()).hexdigest()[:32]
    return data_home() / "checked" / name


def _is_fresh(receipt: Path) -> bool:
    with suppress(OSError):
        return abs(time.time() - receipt.stat().st_mtime) < _TRUSTED_S
    return False


def _leave(receipt: Path) -> None:
    receipt.parent.mkdir(parents=True, exist_ok=True)
    receipt.touch()
    for other in receipt.parent.iterdir():
        if not _is_fresh(other):
            other.unlink(missing_ok=True)
