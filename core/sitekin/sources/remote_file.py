"""A raster on a server, which GDAL reads through Sitekin's own transfers.

GDAL's /vsicurl/ is a second client, with certificates and proxies of its own. It does not resume
a broken range, and does not hear Ctrl-C.
"""

import io
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from sitekin.errors import reason
from sitekin.sources.requesting import ServiceError, file_name
from sitekin.sources.services import Service
from sitekin.sources.transfers import Advance, fetch_range, version_of

_LEAST_BYTES, _MOST_AHEAD_BYTES, _HELD_RANGES = 2**15, 2**20, 16


class RemoteFile:
    """A file whose bytes are fetched as they are read, and kept in a folder until `settle`."""

    def __init__(self, service: Service, url: str, folder: Path, advance: Advance) -> None:
        self._service, self._url, self._advance = service, url, advance
        self.size_bytes = version_of(service, url).size_bytes
        self._folder = folder / f".ranges-of-{self.size_bytes}"
        self._held: deque[tuple[int, bytes]] = deque(maxlen=_HELD_RANGES)
        self._ahead = _LEAST_BYTES
        self._fault: BaseException | None = None

    @contextmanager
    def raster(self) -> Iterator[DatasetReader]:
        """The file as a GeoTIFF."""
        name = file_name(self._url)

        def opener(path: str, mode: str = "rb") -> _Handle:
            if path != name:
                raise FileNotFoundError(path)
            return _Handle(self)

        try:
            with (
                rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"),
                rasterio.open(name, driver="GTiff", opener=opener) as dataset,
            ):
                yield dataset
        except RasterioError as error:
            self.settle()
            problem = f"sent {name}, which cannot be read as a GeoTIFF ({reason(error)})"
            raise ServiceError(self._service, problem) from None

    def settle(self) -> None:
        """Raises what stopped a read, which GDAL may have taken for empty; or drops the ranges."""
        if self._fault:
            raise self._fault from None
        shutil.rmtree(self._folder, ignore_errors=True)

    def read(self, first: int, stop: int) -> bytes:
        """Gives too few bytes after a fault, since no exception passes through GDAL."""
        pieces = []
        try:
            while first < min(stop, self.size_bytes) and not self._fault:
                start, content = self._range_from(first, stop)
                pieces.append(content[first - start : stop - start])
                first += len(pieces[-1])
        except BaseException as fault:  # noqa: BLE001
            self._fault = fault
        return b"".join(pieces)

    def _range_from(self, first: int, stop: int) -> tuple[int, bytes]:
        for start, content in self._held:
            if start <= first < start + len(content):
                return start, content
        # A header or a run of strips is read in small steps, which must not each be a request.
        follows = any(start + len(content) == first for start, content in self._held)
        self._ahead = min(2 * self._ahead, _MOST_AHEAD_BYTES) if follows else _LEAST_BYTES
        span = range(first, min(max(stop, first + self._ahead), self.size_bytes))
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._folder / str(first)
        self._held.append((first, fetch_range(self._service, self._url, span, file, self._advance)))
        return self._held[-1]


class _Handle(io.RawIOBase):
    """A position in the file. GDAL may open it several times."""

    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size_bytes)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        stop = self._file.size_bytes if size < 0 else self._position + size
        content = self._file.read(self._position, stop)
        self._position += len(content)
        return content
