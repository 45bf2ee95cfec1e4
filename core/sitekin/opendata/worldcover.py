"""Land cover from ESA WorldCover, in tiles of 3° that are named by their south-west corner."""

from pathlib import Path

import shapely

from sitekin.opendata.files import Order, read_file, read_json
from sitekin.opendata.services import WORLDCOVER
from sitekin.opendata.windows import Remote, corner_name, degree_tiles, order_sea

TREES, BUILT_UP = (10, 95), (50,)
"""Class codes. Mangroves are trees too."""
EXTENT = shapely.box(-180, -60, 180, 84)
_STEP, _WINDOW_PX = 3, 2048


def order(area: shapely.Geometry) -> list[Order]:
    """Within its extent, a missing tile is sea, and so is a pixel without a class."""
    listed = read_file(WORLDCOVER, f"{WORLDCOVER.url}/esa_worldcover_grid.geojson", _tile_names)
    land, sea = [], []
    for lat, lon in degree_tiles(area & EXTENT, _STEP):
        if (name := "".join(corner_name(lat, lon))) in listed:
            url = f"{WORLDCOVER.url}/v200/2021/map/ESA_WorldCover_10m_2021_v200_{name}_Map.tif"
            land.append(Remote(WORLDCOVER, url, _WINDOW_PX, keeps_nodata=False).order(area))
        else:
            sea.append(order_sea(WORLDCOVER, lat, lon, _STEP))
    return land + sea


def _tile_names(path: Path) -> set[str]:
    return {tile["properties"]["ll_tile"] for tile in read_json(path)["features"]}
