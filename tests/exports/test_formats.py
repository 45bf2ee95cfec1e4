import json
import shutil

import geopandas as gpd
import pandas as pd
import pytest

from sitekin import InputError
from tests.landscape import CREDIT, FORMULA, MARKUP, PLACES, TWINS, at


@pytest.fixture
def found(atlas):
    return atlas.search(**at(*TWINS[0]), k=4)


def test_the_frame_has_a_point_for_each_site(found):
    frame = found.to_geodataframe()
    assert frame.crs == "EPSG:4326"
    assert frame[["cell", "lat", "lon", "score"]].to_numpy().tolist() == [
        [site.cell, site.lat, site.lon, site.score] for site in found.results
    ]
    assert frame.geometry.x.tolist() == frame["lon"].tolist()


@pytest.mark.parametrize("suffix", [".csv", ".GPKG", ".geojson"])
def test_a_file_reads_back_with_the_query_first(found, tmp_path, suffix):
    found.save(path := tmp_path / f"sites{suffix}")
    table = pd.read_csv(path, dtype={"cell": str}) if suffix == ".csv" else gpd.read_file(path)
    sites = [found.query, *found.results]
    assert table["rank"].tolist() == [0, 1, 2, 3, 4]
    assert table["cell"].tolist() == [site.cell for site in sites]
    assert table["place"].tolist()[:2] == ["Ännes", MARKUP]
    assert table["window_topography_m"].tolist() == [site.values["topography"] for site in sites]
    assert set(table["credit"]) == {CREDIT}


def test_json_is_what_the_command_prints(found, tmp_path):
    found.save(tmp_path / "sites.json")
    assert json.loads((tmp_path / "sites.json").read_bytes()) == found.to_dict()


def test_a_name_cannot_become_a_formula(atlas, tmp_path):
    atlas.search(**at(*PLACES[FORMULA])).save(tmp_path / "sites.csv")
    assert pd.read_csv(tmp_path / "sites.csv")["place"][0] == f"'{FORMULA}"


@pytest.mark.parametrize(
    ("name", "message"), [("sites.doc", "must end in one of"), ("no/a.csv", "cannot be written")]
)
def test_a_bad_path_is_refused(found, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        found.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_geopackage_keeps_its_other_layers(found, inputs, tmp_path):
    project = shutil.copy(inputs["roads"], tmp_path)
    for _ in range(2):
        found.save(project)
    assert gpd.list_layers(project)["name"].tolist() == ["roads", "sitekin_sites"]
    assert len(gpd.read_file(project, layer="sitekin_sites")) == 5
    (other := tmp_path / "other.gpkg").write_text("not a GeoPackage")
    with pytest.raises(InputError, match="Choose another name"):
        found.save(other)
    assert other.read_text() == "not a GeoPackage"
