import pytest

from sitekin.grid.coordinates import parse_point
from sitekin.grid.globe import format_point


@pytest.mark.parametrize(
    "text",
    [
        "47.141, 9.521",
        "47.141,9.521",
        " (47.141 9.521) ",
        "47,141; 9,521",
        "47,141 9,521",
        "47.141°N 9.521°E",
        "9.521 e, 47.141 n",
        "N47.141 E9.521",
        "4.7141E+01, 9.521e+00",
        "47°08'27.6\"N 9°31'15.6\"E",
        "47° 8.46′ N, 9° 31.26′ E",
    ],
)
def test_spellings_of_one_point(text):
    assert parse_point(text) == pytest.approx((47.141, 9.521))


@pytest.mark.parametrize("point", [(-33.9, -70.6), (0.0, 0.0), (-0.5, 179.25)])
def test_what_is_shown_can_be_typed_back(point):
    assert parse_point(format_point(lat=point[0], lon=point[1])) == point


@pytest.mark.parametrize(
    "text", ["", "Vaduz", "47.1", "91, 9", "47, 181", "47,1,9", "47 N, 9 N", "47°61' N 9° E"]
)
def test_doubtful_text_is_not_a_point(text):
    assert parse_point(text) is None
