"""Whole files, fetched once and kept."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sitekin.sources.connection import downloads_folder
from sitekin.sources.requesting import file_name
from sitekin.sources.services import Service
from sitekin.sources.transfers import (
    UNREADABLE,
    Advance,
    Content,
    PartialFile,
    fetch_file,
    fetching,
    version_of,
)


@dataclass(frozen=True)
class DownloadPlan:
    """Files in the cache that a build needs, and how to get those that are not there yet."""

    service: Service
    files: list[Path]
    missing_bytes: int
    whole_bytes: int
    fetch: Callable[[Advance], object]


def cache_path(service: Service, url: str) -> Path:
    """It depends on the whole address, so that one mirror's files never stand for another's."""
    name = re.sub(r"[^\w.-]", "_", file_name(url))[-80:]
    digest = hashlib.sha256(url.encode()).hexdigest()[:12]
    return downloads_folder() / service.key / f"{digest}-{name}"


def plan_file(
    service: Service, url: str, read: Callable[[Path], object], refresh: bool
) -> DownloadPlan:
    """A large file. `read` must fail on one that is not what it should be."""
    path = cache_path(service, url)
    if path.exists() and not refresh:
        return DownloadPlan(service, [path], 0, path.stat().st_size, lambda _: None)
    version = version_of(service, url)
    missing = max(0, version.size_bytes - PartialFile.of(path).bytes_of(version))

    def fetch(advance: Advance) -> None:
        read_file(service, url, read, refresh, advance)

    return DownloadPlan(service, [path], missing, version.size_bytes, fetch)


def read_file(
    service: Service,
    url: str,
    read: Callable[[Path], Content],
    refresh: bool = False,
    advance: Advance = lambda _: None,
) -> Content:
    """What `read` makes of a file, which is fetched unless the cache has a sound copy."""
    path = cache_path(service, url)
    was_there = path.exists()
    if was_there and not refresh:
        with suppress(*UNREADABLE):
            return read(path)
    with fetching(path, advance):
        if path.exists() and not was_there:  # another build has fetched it meanwhile
            return read(path)
        return fetch_file(service, url, path, read, advance)


def read_json(path: Path) -> Any:  # noqa: ANN401
    """A JSON file's content."""
    return json.loads(path.read_bytes())
