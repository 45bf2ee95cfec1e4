"""How often water is there, from tiles of 10° that are named by their north-west corner."""

import numpy as np
import shapely

from sitekin.io.raster.files import RasterFile
from sitekin.sources.services import SURFACE_WATER
from sitekin.sources.transfers import DownloadPlan
from sitekin.sources.windows import Remote, degree_tiles
from sitekin.types import Floats

_SOUTH, _NORTH, _STEP, _BLOCK_PX = -60, 80, 10, 1024


def plan(area: shapely.Geometry) -> list[DownloadPlan]:
    """The windows that cover an area. The dataset ends at 60° S and 80° N."""
    return [
        Remote(SURFACE_WATER, _url(lat + _STEP, lon), _BLOCK_PX).plan(area)
        for lat, lon in degree_tiles(area, _STEP)
        if _SOUTH <= lat < _NORTH
    ]


def is_wet(percent: Floats, _: RasterFile) -> Floats:
    """1 for half of the time or more. The files do not declare that 255 is no data."""
    return np.where(percent <= 100, percent >= 50, np.nan)


def _url(north: int, west: int) -> str:
    corner = f"{abs(west)}{'W' if west < 0 else 'E'}_{abs(north)}{'S' if north < 0 else 'N'}"
    return f"{SURFACE_WATER.url}/downloads2021/occurrence/occurrence_{corner}v1_4_2021.tif"
