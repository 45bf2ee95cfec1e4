import numpy as np
import pytest
import shapely

from sitekin import InputError
from sitekin.build.inputs.downloads import plan_downloads
from sitekin.build.settings import BuildSettings
from sitekin.geo.grid import DEGREES, Grid, transformer
from sitekin.sources import alphaearth, copernicus, nominatim, surface_water
from tests.sources.fetching import LAND
from tests.sources.world import SHORE_LAT, coast_heights


def drawn_heights(box):
    grid = Grid.around(region := shapely.box(*box), 25)
    downloads = plan_downloads(BuildSettings(download="topography"), region, grid, print)
    downloads.fetch(print)
    found = downloads.inputs(None, print)["topography"]
    rows, cols = np.indices((tile := grid.whole.grown(-24)).shape) + 0.5
    lon, lat = transformer(grid.crs, DEGREES).transform(*grid.transform(tile) @ (cols, rows))
    return found.names, found.rasters[0].draw(grid, tile), lon, lat


def test_withheld_land_comes_from_the_coarser_model_and_only_the_rest_is_sea(services):
    names, heights, lon, lat = drawn_heights((-43.04, -23.02, -42.96, -22.94))
    assert names == ["Copernicus DEM GLO-30", "Copernicus DEM GLO-90"]
    assert np.isnan(heights).mean() < 0.003  # at most a seam between the two models
    assert np.nanmax(abs(heights - coast_heights(lon, lat))) < 25
    assert np.nanmean(abs(heights - coast_heights(lon, lat))) < 0.2
    assert (heights[lat < -23.001] == 0).all()
    assert np.nanmin(heights[lat > SHORE_LAT + 0.01]) > 20


def test_the_narrower_tiles_of_high_latitudes_land_where_they_belong(services):
    _, heights, _, lat = drawn_heights((18.94, 69.64, 18.95, 69.66))
    np.testing.assert_allclose(heights, 9000 * (lat - 69.6), atol=0.4)  # half a pixel is 1.25 m


def test_a_second_fetch_leaves_all_files_as_they_are_so_that_a_build_can_go_on(services):
    orders, stamps = copernicus.plan(shapely.box(-43.04, -23.02, -43.02, -22.94)), []
    for _ in range(2):
        for order in orders:
            order.fetch(print)
        stamps.append([file.stat().st_mtime_ns for order in orders for file in order.files])
    assert stamps[0] == stamps[1]


def test_open_sea_is_refused(services):
    with pytest.raises(InputError, match="open sea"):
        copernicus.plan(shapely.box(-30.5, 10.2, -30.4, 10.3))


@pytest.mark.parametrize(
    ("lat", "lon", "name"),
    [(46.9, 7.4, "0E_50N"), (-25, -55, "60W_20S"), (-5, -5, "10W_0N"), (75, 175, "170E_80N")],
)
def test_water_tiles_are_named_by_their_north_west_corner(services, monkeypatch, lat, lon, name):
    monkeypatch.setattr(surface_water.Remote, "plan", lambda remote, _: remote.url)
    [url] = surface_water.plan(shapely.Point(lon, lat).buffer(0.1))
    assert url.endswith(f"/occurrence_{name}v1_4_2021.tif")
    assert surface_water.plan(shapely.Point(lon, 81).buffer(0.1)) == []


def test_only_the_windows_that_are_needed_are_read(services):
    [order] = copernicus.plan(shapely.box(-43.5, -22.5, -43.49, -22.49))
    order.fetch(print)
    size = next((services.folder / "copernicus_30").glob("*W044*/*.tif")).stat().st_size
    assert len(order.files) == 1
    assert sum(request.sent for request in services.requests) < size / 2


def test_a_name_means_its_area_and_not_its_station_point_or_district(services):
    assert [place.kind for place in nominatim.search("Porto Novo")] == ["town", "county"]
    assert nominatim.find_place("porto novo", None).id == "R100"


def test_namesakes_are_a_choice(services):
    with pytest.raises(InputError, match=r"(?s)--place-id R100 .*Costa.*--place-id N101 .*Norte"):
        nominatim.find_place("Au", None)
    village = nominatim.find_place("Au", "n101")
    assert village.outline.bounds == pytest.approx((18.98, 68.98, 19.02, 69.02))
    with pytest.raises(InputError, match="knows no town or region called 'Nowhere'"):
        nominatim.search("Nowhere")


def test_a_year_that_alphaearth_lacks_is_refused_before_other_downloads(services):
    settings, grid = BuildSettings(download="topography", alphaearth=2019), Grid.around(LAND, 25)
    downloads = plan_downloads(settings, LAND, grid, print)
    with pytest.raises(InputError, match="It has 2024"):
        downloads.fetch(print)
    assert not downloads.rasters["topography"][0].files[0].exists()
    with pytest.raises(InputError, match="It has 2024"):  # at once, now that the index is there
        plan_downloads(settings, LAND, grid, print)


def test_the_index_of_alphaearth_is_in_the_estimate_and_comes_after_it(services):
    size = (services.folder / "alphaearth/aef_index.parquet").stat().st_size
    [order] = alphaearth.plan(LAND, 2024, refresh=False)
    assert [request.method for request in services.requests] == ["HEAD"]
    assert order.missing_bytes - size == pytest.approx((2.05 + 10.24) * (2.2 + 10.24) * 6e5, 0.01)
    order.fetch((arrived := []).append)
    assert sum(arrived) == sum(request.sent for request in services.requests) - 2**15  # a header
    assert order.files == alphaearth.plan(LAND, 2024, refresh=False)[0].files != []


def test_an_exact_spelling_does_not_beat_a_more_prominent_answer():
    names = ["München, Bayern", "Munich, North Dakota"]
    places = [
        nominatim.NamedRegion("R1", name, "city", shapely.box(0, 0, 1, 1), False) for name in names
    ]
    assert nominatim.meant("Munich", places) is None
    assert nominatim.meant("münchen", places) is places[0]
