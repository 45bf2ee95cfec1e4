import geopandas as gpd
import pytest
import shapely

from sitekin import InputError
from sitekin.layers.osm import read_extract

WAYS = [
    ({"highway": "motorway_link"}, [(1, 1), (2, 2)]),
    ({"highway": "footway"}, [(1, 2), (2, 3)]),
    ({"highway": "primary", "tunnel": "yes"}, [(1, 3), (2, 4)]),
    ({"highway": "proposed"}, [(1, 4), (2, 5)]),
    ({"highway": "track"}, [(1, 5), (2, 6), None, (3, 7), (4, 8)]),
    ({"waterway": "ditch"}, [(3, 1), (3, 2)]),
    ({"waterway": "river"}, [(4, 1), (4, 2)]),
    ({"landuse": "forest"}, [(5, 5), (6, 5), (6, 6), (5, 5)]),
    ({"natural": "coastline"}, [(8, -1), (8, 11)]),
]


@pytest.fixture
def extract(tmp_path, notes):
    ids = {point: n + 2 for n, point in enumerate({p: 0 for _, way in WAYS for p in way})}
    lines = ['<osm version="0.6"><bounds minlon="9" minlat="47" maxlon="9.1" maxlat="47.1"/>']
    lines += ['<node id="1" lon="9.02" lat="47.02"><tag k="place" v="village"/>']
    lines += ['<tag k="name" v="Au"/></node>']
    for point in filter(None, ids):
        lines += [
            f'<node id="{ids[point]}" lon="{9 + point[0] / 100}" lat="{47 + point[1] / 100}"/>'
        ]
    for n, (tags, way) in enumerate(WAYS):
        lines += [f'<way id="{n + 1}">', *(f'<nd ref="{ids[point]}"/>' for point in way)]
        lines += [*(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()), "</way>"]
    (tmp_path / "a.osm").write_text("\n".join([*lines, "</osm>"]))
    return read_extract(tmp_path / "a.osm", tmp_path, notes.append)


def test_themes_hold_what_lies_on_the_land(extract):
    assert {
        theme: sorted(gpd.read_file(file)["class"]) for theme, file in extract.files.items()
    } == {
        "roads": ["footway", "motorway", "track", "track"],
        "water": ["coastline", "river", "sea"],
        "vegetation": ["forest"],
        "places": ["village"],
    }


def test_the_sea_is_water_and_not_part_of_the_region(extract):
    assert extract.coverage.contains(shapely.Point(9.09, 47.05))
    assert not extract.land.contains(shapely.Point(9.09, 47.05))
    assert extract.land.contains(shapely.Point(9.04, 47.04))


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"\0\0\0\r\n\tOSMHeader"])
def test_a_broken_extract_is_named(tmp_path, content):
    (tmp_path / "bad.osm.pbf").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.osm\.pbf cannot be read"):
        read_extract(tmp_path / "bad.osm.pbf", tmp_path, print)
