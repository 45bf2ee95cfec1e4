"""Windows of rasters on a server, read by GDAL and kept as GeoTIFFs on a fixed lattice."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from pydantic import BaseModel
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window
from shapely.affinity import affine_transform

from sitekin.grid.pixels import DEGREES, Tile, reproject
from sitekin.opendata.files import Advance, Order, cache_path
from sitekin.opendata.requesting import (
    PassingError,
    downloads_folder,
    patiently,
    size_of,
    timeout_s,
    user_agent,
)
from sitekin.opendata.services import Service
from sitekin.storage import staged

_SEA_PX = 100


class _Header(BaseModel):
    crs: str
    transform: tuple[float, float, float, float, float, float]
    shape: tuple[int, int]
    size_bytes: int


@dataclass(frozen=True)
class Remote:
    """A tiled GeoTIFF on a server."""

    service: Service
    url: str
    window_px: int
    """A multiple of its blocks' side."""
    keeps_nodata: bool = True

    def order(self, area: shapely.Geometry) -> Order:
        """The windows that touch an area in degrees. Their size is judged by their share."""
        header = self._header()
        to_pixels = (~Affine(*header.transform)).to_shapely()
        wanted = affine_transform(reproject(area, DEGREES, header.crs), to_pixels)
        folder, whole = cache_path(self.service, self.url), Tile(0, 0, *header.shape)
        windows = {
            folder / f"{at.name}.tif": at
            for at in whole.split(self.window_px)
            if wanted.intersects(shapely.box(at.col, at.row, at.col + at.width, at.row + at.height))
        }
        per_pixel = header.size_bytes / math.prod(header.shape)
        sizes = {file: round(per_pixel * math.prod(at.shape)) for file, at in windows.items()}

        def attempt(advance: Advance) -> None:
            with self._opened() as dataset:
                for file in (file for file in windows if not file.exists()):
                    self._copy(dataset, windows[file], file)
                    advance(sizes[file])

        def fetch(advance: Advance) -> None:
            if not all(map(Path.exists, windows)):
                patiently(self.service, lambda: attempt(advance))

        missing = sum(size for file, size in sizes.items() if not file.exists())
        return Order(self.service, list(windows), missing, sum(sizes.values()), fetch)

    def _header(self) -> _Header:
        def read() -> _Header:
            with self._opened() as dataset:
                crs, transform = dataset.crs.to_wkt(), dataset.transform[:6]
                return _Header(crs=crs, transform=transform, shape=dataset.shape, size_bytes=size)

        if not (file := cache_path(self.service, self.url) / "header.json").exists():
            size = size_of(self.service, self.url)  # unlike GDAL, this tells why a request fails
            with staged(file) as partial:
                partial.write_text(patiently(self.service, read).model_dump_json(), "utf-8")
        return _Header.model_validate_json(file.read_bytes())

    @contextmanager
    def _opened(self) -> Iterator[DatasetReader]:
        address = f"/vsicurl/{self.url}"
        settings = {
            "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
            "GDAL_HTTP_USERAGENT": user_agent(),
            "GDAL_HTTP_CONNECTTIMEOUT": str(timeout_s()),
            "GDAL_HTTP_LOW_SPEED_TIME": str(timeout_s()),
            "GDAL_HTTP_LOW_SPEED_LIMIT": "100",
            "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/",  # or another try would meet the same fault
        }
        try:
            with rasterio.Env(**settings), rasterio.open(address, driver="GTiff") as dataset:
                yield dataset
        except RasterioError:
            name = self.url.rpartition("/")[2]
            raise PassingError(f"stalled or failed while sending {name}") from None

    def _copy(self, dataset: DatasetReader, at: Tile, file: Path) -> None:
        pixels = dataset.read(window=Window(at.col, at.row, at.width, at.height))
        transform = dataset.transform @ Affine.translation(at.col, at.row)
        nodata = dataset.nodata if self.keeps_nodata else None
        _save(file, pixels, dataset.crs, transform, nodata)


def degree_tiles(area: shapely.Geometry, step: int) -> Iterator[tuple[int, int]]:
    """The latitude and longitude of the south-west corner of each tile that an area touches."""
    west, south, east, north = (math.floor(edge / step) * step for edge in area.bounds)
    for lat in range(south, min(north, 89) + 1, step):
        for lon in range(west, min(east, 179) + 1, step):
            if area.intersects(shapely.box(lon, lat, lon + step, lat + step)):
                yield lat, lon


def corner_name(lat: int, lon: int) -> tuple[str, str]:
    """Such as ("S03", "E027")."""
    return f"{'NS'[lat < 0]}{abs(lat):02}", f"{'EW'[lon < 0]}{abs(lon):03}"


def order_sea(service: Service, lat: int, lon: int, step: int) -> Order:
    """Zeros for a tile that a provider leaves out, a little larger so as to leave no seam."""
    file = downloads_folder() / "sea" / f"{lat}_{lon}_{step}.tif"
    size = step / _SEA_PX
    transform = Affine(size, 0, lon - size, 0, -size, lat + step + size)
    pixels = np.zeros((1, _SEA_PX + 2, _SEA_PX + 2), "u1")
    return Order(service, [file], 0, 0, lambda _: _save(file, pixels, DEGREES, transform, None))


def _save(file: Path, pixels: np.ndarray, crs: str, at: Affine, nodata: float | None) -> None:
    count, height, width = pixels.shape
    layout = width, height, count, crs, at, pixels.dtype, nodata
    with (
        staged(file) as partial,
        rasterio.open(partial, "w", "GTiff", *layout, tiled=True, compress="zstd") as copy,
    ):
        copy.write(pixels)
