"""Elevation from the Copernicus DEM, in tiles of 1° that are named by their south-west corner."""

from functools import cache
from pathlib import Path

import shapely

from sitekin.errors import InputError
from sitekin.sources.services import COPERNICUS_30, COPERNICUS_90, Service
from sitekin.sources.transfers import DownloadPlan, read_file
from sitekin.sources.windows import Remote, corner_name, degree_tiles, plan_sea

_ARC_TENTHS = {COPERNICUS_30: 10, COPERNICUS_90: 30}
_BLOCK_PX = 1024


def plan(area: shapely.Geometry) -> list[DownloadPlan]:
    """GLO-30, or GLO-90 for the land that it withholds. Only a tile that both lack is sea."""

    @cache
    def listed(service: Service) -> set[str]:
        return read_file(service, f"{service.url}/tileList.txt", _tile_names)

    land, sea = [], []
    for lat, lon in degree_tiles(area, 1):
        for service, tenths in _ARC_TENTHS.items():
            name = "Copernicus_DSM_COG_{}_{}_00_{}_00_DEM".format(tenths, *corner_name(lat, lon))
            if name in listed(service):
                url = f"{service.url}/{name}/{name}.tif"
                land.append(Remote(service, url, _BLOCK_PX).plan(area))
                break
        else:
            sea.append(plan_sea(COPERNICUS_30, lat, lon, 1))
    if not land:
        raise InputError(
            "The Copernicus DEM has no land in this region, so it is open sea. Check that its "
            "longitude comes before its latitude, and their signs."
        )
    return land + sea


def _tile_names(path: Path) -> set[str]:
    names = set(path.read_text("ascii").split())
    if not any(name.startswith("Copernicus_DSM") for name in names):
        raise ValueError("it names no tile")
    return names
