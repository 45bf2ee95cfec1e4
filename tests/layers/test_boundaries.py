import geopandas as gpd
import numpy as np
import pytest
import shapely

from sitekin.layers.boundaries import mapped_part, municipalities, outline_of

BOX, NO_SEA = shapely.box(0, 0, 1, 1), shapely.Polygon()
ALL_OVER = np.random.default_rng(0).random((4000, 2))
WEST = ALL_OVER[ALL_OVER[:, 0] < 0.5]


def areas(**named):
    levels, bounds = zip(*named.values(), strict=True)
    shapes = [shapely.box(*each) for each in bounds]
    return gpd.GeoDataFrame({"name": list(named), "level": levels}, geometry=shapes)


def test_a_province_is_the_outline_and_a_small_country_within_it_is_not():
    found = areas(province=(4, (0, 0, 0.5, 1)), enclave=(2, (0.1, 0.1, 0.2, 0.2)))
    assert outline_of(found, WEST, BOX).area == pytest.approx(0.5)
    assert outline_of(found, ALL_OVER, BOX) is None


def test_without_an_outline_unmapped_land_is_left_out_but_the_sea_is_not():
    assert mapped_part(ALL_OVER, BOX, NO_SEA) is BOX
    assert mapped_part(WEST, BOX, NO_SEA).area == pytest.approx(0.5, abs=0.02)
    assert mapped_part(WEST, BOX, shapely.box(0.5, 0, 1, 1)) is BOX


def test_a_city_outside_any_district_is_a_town_and_a_district_is_not():
    found = areas(
        village=(8, (0, 0, 1, 1)),
        district=(6, (0, 0, 2, 2)),
        city=(6, (2, 0, 3, 2)),
        borough=(9, (2, 0, 3, 1)),
    )
    assert municipalities(found)["name"].tolist() == ["village", "city"]
