"""A whole file and a raster's window from the generated coast."""

import rasterio
import shapely

from sitekin.sources import copernicus, geofabrik

LAND = shapely.box(-43.05, -22.97, -43.03, -22.95)
DEM = "copernicus_30/Copernicus_DSM_COG_10_S23_00_W044_00_DEM"
DEM += f"/{DEM.partition('/')[2]}.tif"


def fetch_extract():
    [order], _ = geofabrik.plan(LAND, LAND, False, print)
    order.fetch(lambda _: None)
    return order.files[0].read_bytes()


def fetch_window():
    [order] = copernicus.plan(LAND)
    order.fetch(lambda _: None)
    with rasterio.open(order.files[0]) as window:
        return window.read(1)


def expected_window(services):
    with rasterio.open(services.folder / DEM) as tile:
        return tile.read(1)[3072:, 3072:]
