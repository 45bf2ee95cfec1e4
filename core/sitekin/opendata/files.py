"""Whole files, fetched once and kept."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlsplit

from sitekin.errors import InputError
from sitekin.opendata.requesting import ask, downloads_folder, failure, patiently, size_of
from sitekin.opendata.services import Service
from sitekin.storage import staged

Content = TypeVar("Content")
Advance = Callable[[int], None]
"""Called with the bytes that have arrived since the last call."""
_CHUNK_BYTES = 2**18
_PARTIAL_CONTENT = 206


@dataclass(frozen=True)
class Order:
    """Files in the cache that a build needs, and how to get those that are not there yet."""

    service: Service
    files: list[Path]
    missing_bytes: int
    whole_bytes: int
    fetch: Callable[[Advance], object]


def cache_path(service: Service, url: str) -> Path:
    """It depends on the whole address, so that one mirror's files never stand for another's."""
    name = re.sub(r"[^\w.-]", "_", urlsplit(url).path.rpartition("/")[2])[-80:]
    digest = hashlib.sha256(url.encode()).hexdigest()[:12]
    return downloads_folder() / service.key / f"{digest}-{name}"


def order_file(service: Service, url: str, read: Callable[[Path], object], refresh: bool) -> Order:
    """A large file. `read` must fail on one that is not what it should be."""
    path = cache_path(service, url)
    if path.exists() and not refresh:
        return Order(service, [path], 0, path.stat().st_size, lambda _: None)
    size = size_of(service, url)
    return Order(service, [path], size, size, lambda step: _download(service, url, read, step))


def read_file(
    service: Service, url: str, read: Callable[[Path], Content], refresh: bool = False
) -> Content:
    """What `read` makes of an index or an answer. One that it cannot read is not kept."""
    if (path := cache_path(service, url)).exists() and not refresh:
        return read(path)
    return _download(service, url, read, lambda _: None)


def read_json(path: Path) -> Any:  # noqa: ANN401
    """A JSON file's content."""
    return json.loads(path.read_bytes())


def _download(
    service: Service, url: str, read: Callable[[Path], Content], advance: Advance
) -> Content:
    path, seen_version = cache_path(service, url), dict[str, str]()

    def attempt(file: BinaryIO) -> None:
        # A broken transfer goes on where it stopped, unless the file has changed since.
        rest = {"Range": f"bytes={file.tell()}-", **seen_version} if seen_version else {}
        with ask(service, "GET", url, **rest) as response:
            if response.status_code != _PARTIAL_CONTENT:
                advance(-file.tell())
                file.truncate(file.seek(0))
            if tag := response.headers.get("ETag"):
                seen_version["If_Range"] = tag
            for chunk in response.iter_content(_CHUNK_BYTES):
                advance(file.write(chunk))

    with staged(path) as partial:
        with partial.open("wb") as file:
            patiently(service, lambda: attempt(file))
        try:
            return read(partial)
        except (InputError, ValueError, LookupError, TypeError):
            name = path.name.partition("-")[2]
            raise failure(service, f"sent something else than {name}, such as a log-in") from None
