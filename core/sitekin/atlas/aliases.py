"""Stand-ins for paths, in files that may be passed on.

An alias such as `dem.tif#3fa2c1d49b07` shows a file's name and nothing of its folders. The user's
data folder holds the path, so it leads to the file only on the computer that made it.
"""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from sitekin.config import data_home
from sitekin.io.storage import atomic_write

_ALIAS = re.compile(r"([^/\\]*)#([0-9a-f]{12})")


def alias_of(path: Path) -> str:
    """The alias of an absolute path, which is the same each time."""
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
    if entry := min(_folder().glob(f"{digest}-*"), default=None):
        return f"{path.name}#{entry.name.partition('-')[2]}"
    tag = secrets.token_hex(6)  # not the digest, against which guessed paths could be tried
    with suppress(OSError), atomic_write(_folder() / f"{digest}-{tag}", parents=True) as partial:
        partial.write_bytes(os.fsencode(path))
    return f"{path.name}#{tag}"


def path_of(alias: str) -> Path | None:
    """The path behind an alias, if it was made on this computer."""
    found = _ALIAS.fullmatch(alias)
    entry = found and next(_folder().glob(f"*-{found[2]}"), None)
    return Path(os.fsdecode(entry.read_bytes())) if entry else None


def name_in(alias: str) -> str | None:
    """The file's name, or None if the text is no alias."""
    found = _ALIAS.fullmatch(alias)
    return found[1] if found else None


def foreign_alias(path: Path) -> str | None:
    """The alias that a path ends in, if it was made on another computer and so leads nowhere."""
    return path.name if name_in(path.name) and not path.exists() else None


def _folder() -> Path:
    return data_home() / "paths"
