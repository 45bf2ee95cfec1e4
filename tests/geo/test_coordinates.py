import pytest

from sitekin import InputError
from sitekin.geo.coordinates import parse_point
from sitekin.geo.globe import format_point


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
        "47 08 27.6 N 9 31 15.6 E",
        "https://www.google.com/maps/place/Vaduz/@47.2,9.6,14z/data=!3m1!8m2!3d47.141!4d9.521",
        "https://www.google.ch/maps/@47.141,9.521,15z",
        "https://maps.google.com/?q=47.141%2C9.521",
        "https://www.openstreetmap.org/#map=15/47.141/9.521",
        "https://www.openstreetmap.org/?mlat=47.141&mlon=9.521#map=9/47/9",
        "https://www.bing.com/maps?cp=47.141~9.521&lvl=11",
        "geo:47.141,9.521",
        "geo:0,0?q=47.141,9.521(Vaduz)",
        "https://www.google.com/maps/place/47.141,9.521/@47.2,9.6,12z",
        "https://www.bing.com/maps?cp=47.2~9.6&sp=point.47.141_9.521",
        "47.141, 9.521 WGS84",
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


@pytest.mark.parametrize(
    "text",
    [
        "2600000, 1200000 EPSG:2056",
        "LV95 2'600'000 / 1'200'000",
        "E 2 600 000,0 N 1 200 000,0 (epsg 2056)",
        "1200000 2600000 EPSG:2056",
        "600000, 200000 LV03",
        "UTM 32N 381189 5200911",
        "WGS84 / UTM 32N 381189 5200911",
        "2600000 1200000 CH1903+ / LV95 (EPSG:2056)",
        "https://map.geo.admin.ch/#/map?center=2601000,1201000&crosshair=marker,2600000,1200000",
        "https://map.geo.admin.ch/#/map?lang=de&center=2600000,1200000&z=8",
    ],
)
def test_spellings_of_berns_observatory_in_grids(text):
    assert parse_point(text) == pytest.approx((46.95108, 7.43863), abs=5e-5)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("2600000, 1200000", "Add its coordinate system"),
        ("600000, 200000 EPSG:2056", "lies far from where"),
        ("2600000 1200000 455 LV95", "Give two numbers"),
        ("1, 2 EPSG:999999", "not a known coordinate system"),
        ("https://maps.app.goo.gl/abc", "holds no coordinates"),
    ],
)
def test_what_a_grid_position_or_a_link_lacks_is_named(text, said):
    with pytest.raises(InputError, match=said):
        parse_point(text)
