"""Services that fail, for whole files and for windows that GDAL reads."""

import numpy as np
import pytest
import rasterio
import shapely

from sitekin import DownloadError
from sitekin.opendata import copernicus, geofabrik, nominatim
from sitekin.opendata.files import order_file
from sitekin.opendata.requesting import downloads_folder
from sitekin.opendata.services import COPERNICUS_30, GEOFABRIK
from tests.commands import run

LAND = shapely.box(-43.05, -22.97, -43.03, -22.95)
DEM = "copernicus_30/Copernicus_DSM_COG_10_S23_00_W044_00_DEM"
DEM += f"/{DEM.partition('/')[2]}.tif"


def fetch_extract():
    [order], _ = geofabrik.order(LAND, refresh=False)
    order.fetch(lambda _: None)
    return order.files[0].read_bytes()


def fetch_window():
    [order] = copernicus.order(LAND)
    order.fetch(lambda _: None)
    with rasterio.open(order.files[0]) as window:
        return window.read(1)


def expected_window(services):
    with rasterio.open(services.folder / DEM) as tile:
        return tile.read(1)[3072:, 3072:]


@pytest.mark.parametrize("fault", [429, 500, "stall", "cut"])
def test_a_passing_fault_is_overcome(services, fault):
    services.fail("west-261224", fault, times=1)
    services.fail("W044.*tif", fault, times=1, after=2)
    assert fetch_extract() == (services.folder / "coast.osm.pbf").read_bytes()
    np.testing.assert_array_equal(fetch_window(), expected_window(services))
    assert all(times <= 0 for _, _, times, _ in services.faults)


@pytest.mark.parametrize(
    ("fault", "said"),
    [(404, "404"), (429, "429"), (500, "500"), ("stall", "stalled"), ("cut", "stalled")],
)
def test_a_lasting_fault_is_named_and_leaves_nothing_half_written(services, fault, said):
    services.fail("pbf|tif", fault)
    with pytest.raises(DownloadError, match=rf"Geofabrik.* 127\.0\.0\.1 .*{said}.*--osm FILE"):
        fetch_extract()
    with pytest.raises(DownloadError, match=f"Copernicus DEM.*{said}.*--dem FILE"):
        fetch_window()
    kept = [file.name for file in downloads_folder().rglob("*.*") if file.is_file()]
    assert not [name for name in kept if name.endswith((".pbf", ".tif"))]
    services.faults.clear()
    assert fetch_extract() == (services.folder / "coast.osm.pbf").read_bytes()
    np.testing.assert_array_equal(fetch_window(), expected_window(services))


def test_a_listed_tile_that_is_missing_is_not_taken_for_sea(services):
    services.fail("W044.*tif", 404)
    with pytest.raises(DownloadError, match="404"):
        copernicus.order(LAND)
    assert sum(".tif" in request.path for request in services.requests) == 1


def test_the_pause_that_a_service_asks_for_is_kept(services):
    services.fail("index-v1", 429, times=1)
    fetch_extract()
    assert services.requests[1].time - services.requests[0].time >= 1


def test_a_broken_transfer_goes_on_where_it_stopped(services):
    body = np.random.default_rng(0).bytes(2**21)
    (services.folder / "geofabrik/large").write_bytes(body)
    services.fail("large", "cut", times=1)
    order, arrived = order_file(GEOFABRIK, f"{GEOFABRIK.url}/large", str, False), []
    order.fetch(arrived.append)
    assert order.files[0].read_bytes() == body
    assert sum(request.sent for request in services.requests) == sum(arrived) == len(body)


@pytest.mark.parametrize("pattern", ["index-v1", "west-261224"])
def test_a_log_in_page_is_not_kept_as_data(services, pattern):
    services.fail(pattern, "portal", times=1)
    with pytest.raises(DownloadError, match="sent something else"):
        fetch_extract()
    assert fetch_extract()


def test_the_search_is_asked_once_a_second_by_name_and_never_twice(services):
    for name in ("Porto Novo", "Au", "porto  novo"):
        nominatim.search(name)
    first, second = services.requests
    assert second.time - first.time >= 1
    assert first.headers["User-Agent"].startswith("Sitekin/")


def test_without_a_network_the_service_and_the_way_around_it_are_named(tmp_path):
    done = run("build", tmp_path / "a", "--bbox=9.5,47.1,9.6,47.2", "--download")
    assert done.returncode == 1
    assert f"{COPERNICUS_30.name} at 127.0.0.1 could not be reached" in done.stderr
    assert "--dem FILE" in done.stderr
    assert not (tmp_path / "a").exists()
