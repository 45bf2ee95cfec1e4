"""Transfers that break off, are stopped, or meet another file when they go on."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine

from sitekin import DownloadError
from sitekin.sources.connection import downloads_folder
from sitekin.sources.services import GEOFABRIK
from sitekin.sources.transfers import plan_file
from sitekin.sources.windows import Remote
from tests.sources.standin import using

SIZE = 2**20
BODY = np.random.default_rng(0).bytes(SIZE)
PIXELS = np.frombuffer(BODY, "u1").reshape(1, 1024, 1024)


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "geofabrik").mkdir()
    (tmp_path / "geofabrik/large").write_bytes(BODY)
    with using(tmp_path, tmp_path, monkeypatch) as standin:
        yield standin


def order_large():
    return plan_file(GEOFABRIK, f"{GEOFABRIK.url}/large", str, False)


def fetch_large():
    (order := order_large()).fetch(lambda _: None)
    return order.files[0].read_bytes()


def order_raster(server, **layout):
    """Of one window, which is as large as the file."""
    profile = 1024, 1024, 1, "EPSG:4326", Affine(0.001, 0, 9, 0, -0.001, 48), "uint8"
    with rasterio.open(server.folder / "geofabrik/a.tif", "w", "GTiff", *profile, **layout) as file:
        file.write(PIXELS)
    return Remote(GEOFABRIK, f"{GEOFABRIK.url}/a.tif", 1024).plan(shapely.box(9, 47, 10, 48))


def stop_after(count):
    arrived = []

    def advance(more):
        arrived.append(more)
        if sum(arrived) >= count:
            raise KeyboardInterrupt

    return advance


def stop_halfway(server):
    server.most_bytes = SIZE // 2
    with pytest.raises(KeyboardInterrupt):
        order_large().fetch(stop_after(SIZE // 2))
    server.most_bytes = None


def sent(server):
    return sum(request.sent for request in server.requests)


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_progress_renews_the_attempts(server, validator):
    server.most_bytes, server.validator = 50_000, validator
    (order := order_large()).fetch((arrived := []).append)
    assert order.files[0].read_bytes() == BODY
    assert sent(server) == sum(arrived) == SIZE


@pytest.mark.parametrize("lack", [{"validator": None}, {"heeds": ()}])
def test_starting_again_and_again_is_no_progress(server, lack):
    vars(server).update(lack, most_bytes=50_000)
    with pytest.raises(DownloadError, match=r"broke off .* in 4 tries"):
        fetch_large()
    server.most_bytes = None
    assert fetch_large() == BODY


@pytest.mark.parametrize("fault", [503, 403, "portal"])
def test_a_part_outlives_ctrl_c_and_then_a_failure(server, fault):
    stop_halfway(server)
    order = order_large()
    assert (order.missing_bytes, order.whole_bytes) == (SIZE // 2, SIZE)
    server.fail("large", fault)
    with pytest.raises(DownloadError, match="What was fetched is kept"):
        order.fetch(print)
    assert not order.files[0].exists()
    server.faults.clear()
    server.requests.clear()
    assert fetch_large() == BODY
    assert sent(server) == SIZE // 2
    assert not list(downloads_folder().rglob("*.part"))


def test_a_transfer_that_was_stopped_at_its_last_byte_is_not_repeated(server):
    with pytest.raises(KeyboardInterrupt):
        order_large().fetch(stop_after(SIZE))
    assert fetch_large() == BODY
    assert sent(server) == SIZE


@pytest.mark.parametrize("heeds", [("Range", "If-Range"), ("Range",)])
@pytest.mark.parametrize("size", [SIZE, SIZE // 4])
def test_a_part_is_never_joined_to_a_newer_file(server, heeds, size):
    server.heeds = heeds
    stop_halfway(server)
    (server.folder / "geofabrik/large").write_bytes(newer := BODY[::-1][:size])
    assert order_large().missing_bytes == size
    assert fetch_large() == newer


def test_two_builds_at_once_fetch_a_file_once(server):
    server.most_bytes = 50_000
    with ThreadPoolExecutor() as pool:
        fetches = [pool.submit(fetch_large) for _ in range(2)]
    assert [each.result() for each in fetches] == [BODY, BODY]
    assert sent(server) == SIZE


def test_one_block_of_a_raster_outlives_breaks_and_ctrl_c(server):
    order = order_raster(server, tiled=True, blockxsize=1024, blockysize=1024)
    server.most_bytes = 50_000
    with pytest.raises(KeyboardInterrupt):
        order.fetch(stop_after(SIZE // 2))
    assert not order.files[0].exists()
    order.fetch(print)
    with rasterio.open(order.files[0]) as window:
        np.testing.assert_array_equal(window.read(), PIXELS)
    assert sent(server) < 1.1 * SIZE
    assert not list(downloads_folder().rglob(".ranges*"))


def test_a_raster_in_strips_takes_few_requests(server):
    (order := order_raster(server, blockysize=1, compress="deflate")).fetch(print)
    with rasterio.open(order.files[0]) as window:
        np.testing.assert_array_equal(window.read(), PIXELS)
    assert len(server.requests) < 15


def test_a_server_without_ranges_is_named_for_it(server):
    server.heeds = ()
    with pytest.raises(DownloadError, match=r"does not send parts of a\.tif"):
        order_raster(server)


def test_an_overview_takes_a_small_part_of_a_cloud_optimised_file(server):
    order_raster(server)
    folder = server.folder / "geofabrik"
    rasterio.shutil.copy(folder / "a.tif", folder / "b.tif", "COG", blocksize=128)
    server.requests.clear()
    file = Remote(GEOFABRIK, f"{GEOFABRIK.url}/b.tif", 1024).overview(shapely.box(8, 46, 11, 49))
    with rasterio.open(file) as overview, rasterio.open(folder / "b.tif", overview_level=1) as own:
        assert overview.transform.almost_equals(own.transform)
        np.testing.assert_array_equal(overview.read(), own.read())
    assert sent(server) < SIZE / 4
