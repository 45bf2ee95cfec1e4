"""Writing files so that none is ever seen half done."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sitekin.errors import InputError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Where to write a file or a folder, which gets its name only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        if not path.is_dir():  # another process may have been quicker
            partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


def require_space(folder: Path, size_bytes: float, remedy: str) -> None:
    """Refuses work that would fill the disk of a folder, which need not exist yet."""
    existing = next(filter(Path.exists, [folder, *folder.parents]))
    if size_bytes > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"This needs {size_bytes / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB. "
            f"Make room, set SITEKIN_HOME to a larger disk, or {remedy}."
        )
