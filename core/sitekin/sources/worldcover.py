"""Land cover from ESA WorldCover, in tiles of 3° that are named by their south-west corner."""

from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import geometry_mask, shapes
from shapely.geometry import shape

from sitekin.sources.services import WORLDCOVER
from sitekin.sources.transfers import DownloadPlan, read_file, read_json
from sitekin.sources.windows import Remote, corner_name, degree_tiles, plan_sea

TREES, BUILT_UP = (10, 95), (50,)
"""Class codes. Mangroves are trees too."""
_NOT_LAND = (0, 80)
"""No class, and permanent water."""
EXTENT = shapely.box(-180, -60, 180, 84)
_STEP, _BLOCK_PX = 3, 2048


def plan(area: shapely.Geometry) -> list[DownloadPlan]:
    """The windows that cover an area. A missing tile is sea, and so is a pixel without a class."""
    tiles = _tiles(area)
    land = [remote.plan(area) for remote in tiles.values() if remote]
    sea = [plan_sea(WORLDCOVER, *corner, _STEP) for corner, remote in tiles.items() if not remote]
    return land + sea


def has_tiles_of(area: shapely.Geometry) -> bool:
    """Whether it knows of any land near an area."""
    return EXTENT.intersects(area) and any(_tiles(area).values())


def land_in(area: shapely.Geometry) -> shapely.Geometry:
    """The part of an area that is not water, from the overviews: to within 40 to 170 m."""
    land = [area - EXTENT]
    for (lat, lon), remote in _tiles(area).items():
        part = area & shapely.box(lon, lat, lon + _STEP, lat + _STEP)
        if remote and part.area:
            with rasterio.open(remote.overview(part)) as overview:
                classes, transform = overview.read(1), overview.transform
            is_land = geometry_mask([part.buffer(0)], classes.shape, transform, invert=True)
            is_land &= ~np.isin(classes, _NOT_LAND)
            found = shapes(is_land.astype("u1"), is_land, transform=transform)
            land += [shape(outline) for outline, _ in found]
    return (shapely.union_all(land) & area).buffer(0)


def _tiles(area: shapely.Geometry) -> dict[tuple[int, int], Remote | None]:
    """The tiles that an area touches, by their corner. None is a tile that is not listed."""
    listed = read_file(WORLDCOVER, f"{WORLDCOVER.url}/esa_worldcover_grid.geojson", _tile_names)
    tiles = {}
    for corner in degree_tiles(area & EXTENT, _STEP):
        name = "".join(corner_name(*corner))
        url = f"{WORLDCOVER.url}/v200/2021/map/ESA_WorldCover_10m_2021_v200_{name}_Map.tif"
        remote = Remote(WORLDCOVER, url, _BLOCK_PX, keeps_nodata=False)
        tiles[corner] = remote if name in listed else None
    return tiles


def _tile_names(path: Path) -> set[str]:
    return {tile["properties"]["ll_tile"] for tile in read_json(path)["features"]}
