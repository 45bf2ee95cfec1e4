"""Downloads that are fetched once and kept, and that resume after a fault or after Ctrl-C."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import requests
from filelock import FileLock, Timeout

from sitekin.errors import DownloadError, reason
from sitekin.io.storage import flush
from sitekin.sources.connection import downloads_folder
from sitekin.sources.requesting import ServiceError, TransientError, ask, file_name, with_retries
from sitekin.sources.services import Service

Content = TypeVar("Content")
Advance = Callable[[int], None]
"""Called with the bytes that have arrived since the last call."""
_UNREADABLE = (ValueError, LookupError, TypeError, RuntimeError)
"""What a reader raises on a file that is not what it should be."""
_CHUNK_BYTES = 2**18
_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|meta|script)", re.IGNORECASE
)


def no_advance(_count: int) -> None:
    """An `Advance` that shows nothing."""


@dataclass(frozen=True)
class Version:
    """What tells a file on a server from the one that takes its place tomorrow."""

    size_bytes: int = 0
    """0 if the service does not say."""
    validator: str = ""
    """For `If-Range`, which takes a strong ETag or a date. Without one, no part can be trusted."""

    @classmethod
    def of(cls, response: requests.Response) -> "Version":
        """The version of the file that a response carries."""
        headers = response.headers
        if headers.get("Content-Encoding", "identity") != "identity":
            return cls()  # ranges would count the packed bytes
        size = headers.get("Content-Range", headers.get("Content-Length", "")).rpartition("/")[2]
        tag = headers.get("ETag", "")
        validator = tag if tag and not tag.startswith("W/") else headers.get("Last-Modified", "")
        return cls(int(size) if size.isdecimal() else 0, validator)


@dataclass(frozen=True)
class PartialFile:
    """What has arrived of a file. It lies hidden beside where the file will be."""

    path: Path
    stamp: Path

    @classmethod
    def of(cls, whole: Path) -> "PartialFile":
        """The part of a file, which may not exist."""
        return cls(*(whole.with_name(f".{whole.name}.{end}") for end in ("part", "version")))

    @property
    def version(self) -> Version:
        """The version of the file that this is a part of."""
        with suppress(FileNotFoundError, ValueError):
            size, _, validator = self.stamp.read_text("utf-8").partition(" ")
            return Version(int(size), validator)
        return Version()

    def bytes_of(self, version: Version) -> int:
        """How much of that version is there."""
        is_of_use = version.validator and version == self.version and self.path.exists()
        return self.path.stat().st_size if is_of_use else 0

    def begin(self, version: Version) -> None:
        """Records the version, once the part is empty."""
        self.stamp.write_text(f"{version.size_bytes} {version.validator}", "utf-8")


def version_of(service: Service, url: str) -> Version:
    """Asks for the headers alone or, if they lack the size, for one byte."""

    def attempt() -> Version:
        with ask(service, "HEAD", url) as response:
            if (version := Version.of(response)).size_bytes:
                return version
        with ask(service, "GET", url, {"Range": "bytes=0-0"}) as response:
            return Version.of(response)

    return with_retries(service, attempt)


def fetch_file(
    service: Service, url: str, path: Path, read: Callable[[Path], Content], advance: Advance
) -> Content:
    """Fetches a file, and gives what `read` makes of it. One that it cannot read is not kept."""
    part = PartialFile.of(path)
    with part.path.open("ab") as file:
        if not part.version.validator:  # or its bytes would hide the next try's progress
            file.truncate(file.seek(0))
        with_retries(service, lambda: _complete(service, url, part, file, advance), file.tell)
    flush(part.path)
    try:
        content = read(part.path)
    except _UNREADABLE as error:
        part.path.unlink()
        raise _something_else(service, url, reason(error)) from None
    part.path.replace(path)
    part.stamp.unlink(missing_ok=True)
    return content


def fetch_range(service: Service, url: str, span: range, path: Path, advance: Advance) -> bytes:
    """Some bytes of a file, by way of a file of their own that may hold the first ones already."""

    def attempt(file: BinaryIO) -> None:
        first = span.start + file.tell()
        with ask(service, "GET", url, {"Range": f"bytes={first}-{span.stop - 1}"}) as response:
            chunks = _chunks(service, url, response)
            if _first_byte(response) != first:
                next(chunks, None)  # a log-in is the likelier cause, and this tells
                remedy = "Have the server or the proxy allow range requests"
                raise ServiceError(service, f"does not send parts of {file_name(url)}", remedy)
            for chunk in chunks:
                advance(file.write(chunk))
        if file.tell() < len(span):
            raise TransientError("broke off its answer")

    with path.open("ab") as file:
        if file.tell() < len(span):
            with_retries(service, lambda: attempt(file), file.tell)
    return path.read_bytes()


@contextmanager
def fetching(path: Path, advance: Advance) -> Iterator[None]:
    """The sole right to fetch into a file or a folder, since two builds may need the same."""
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0.5)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                advance(0)  # so that a run can be cancelled while it waits
        yield
    except OSError as error:
        raise DownloadError(
            f"A download cannot be written to {path.parent} ({reason(error)}). What was fetched "
            "is kept. Make room, or set SITEKIN_HOME to another folder."
        ) from None
    finally:
        lock.release()


def _complete(
    service: Service, url: str, part: PartialFile, file: BinaryIO, advance: Advance
) -> None:
    kept, rest = part.version, {}
    if file.tell() and kept.validator:
        rest = {"Range": f"bytes={file.tell()}-", "If-Range": kept.validator}
    with ask(service, "GET", url, rest) as response:
        sent = Version.of(response)
        # Not every server heeds If-Range, and one that does need not repeat the date.
        is_same = sent.validator in ("", kept.validator) and kept.size_bytes in (0, sent.size_bytes)
        if response.status_code == requests.codes.ok:
            chunks = _chunks(service, url, response)
            first = next(chunks, b"")  # before the part is given up, as this may be a log-in
            _empty(file, advance)
            part.begin(sent)
            advance(file.write(first))
        elif rest and is_same and _first_byte(response) == file.tell():
            chunks = _chunks(service, url, response)
        elif rest and is_same and file.tell() == kept.size_bytes:
            return  # it was stopped after its last byte
        else:
            _empty(file, advance)
            raise TransientError(f"sent another part of {file_name(url)} than was asked for")
        for chunk in chunks:
            advance(file.write(chunk))
    if file.tell() < sent.size_bytes:
        raise TransientError("broke off its answer")


def _empty(file: BinaryIO, advance: Advance) -> None:
    lost = file.tell()
    file.truncate(file.seek(0))
    advance(-lost)


def _first_byte(response: requests.Response) -> int | None:
    found = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
    return int(found[1]) if found else None


def _chunks(service: Service, url: str, response: requests.Response) -> Iterator[bytes]:
    """The body as it arrives. `iter_content` would lose the chunk that a fault cuts short."""
    chunk = response.raw.read1(_CHUNK_BYTES, decode_content=True)
    if response.status_code == requests.codes.ok and _WEB_PAGE.match(chunk):
        raise _something_else(service, url, "a web page, such as a network's log-in")
    while chunk:
        yield chunk
        chunk = response.raw.read1(_CHUNK_BYTES, decode_content=True)


def _something_else(service: Service, url: str, what: str) -> DownloadError:
    return ServiceError(service, f"sent something else than {file_name(url)} ({what})")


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
    fetch = partial(read_file, service, url, read, refresh)
    return DownloadPlan(service, [path], missing, version.size_bytes, fetch)


def read_file(
    service: Service,
    url: str,
    read: Callable[[Path], Content],
    refresh: bool = False,
    advance: Advance = no_advance,
) -> Content:
    """What `read` makes of a file, which is fetched unless the cache has a sound copy."""
    path = cache_path(service, url)
    was_there = path.exists()
    if was_there and not refresh:
        with suppress(*_UNREADABLE):
            return read(path)
    with fetching(path, advance):
        if path.exists() and not was_there:  # another build has fetched it meanwhile
            return read(path)
        return fetch_file(service, url, path, read, advance)


def read_json(path: Path) -> Any:  # noqa: ANN401
    """A JSON file's content."""
    return json.loads(path.read_bytes())
