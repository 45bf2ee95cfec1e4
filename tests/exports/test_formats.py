import html
import json
import re
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from sitekin import InputError
from tests.landscape import CREDIT, CRS, FORMULA, MARKUP, PLACES, TWINS, at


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
    table = (
        pd.read_csv(path, dtype={"cell": str})
        if suffix == ".csv"
        else gpd.read_file(path, layer=0, rows=5)
    )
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
    assert gpd.list_layers(project)["name"].tolist() == [
        "roads",
        "sitekin_sites",
        "sitekin_cells",
        "sitekin_windows",
    ]
    assert len(gpd.read_file(project, layer="sitekin_sites")) == 5
    (other := tmp_path / "other.gpkg").write_text("not a GeoPackage")
    with pytest.raises(InputError, match="Choose another name"):
        found.save(other)
    assert other.read_text() == "not a GeoPackage"


def test_gis_files_have_each_sites_cell_and_window(found, tmp_path):
    found.save(tmp_path / "a.gpkg")
    found.save(tmp_path / "a.geojson")
    joined = gpd.read_file(tmp_path / "a.geojson")
    for shape, km2 in [("cell", 0.0152), ("window", 2.56)]:
        layer = gpd.read_file(tmp_path / "a.gpkg", layer=f"sitekin_{shape}s")
        for outlines in (layer, joined[joined["shape"] == shape].reset_index()):
            assert outlines.to_crs(CRS).area.tolist() == pytest.approx([km2 * 1e6] * 5, rel=0.03)
            assert shapely.contains_xy(outlines.geometry.values, outlines.lon, outlines.lat).all()


def test_the_heat_map_holds_each_cells_score_and_whether_it_passes(atlas, tmp_path):
    found = atlas.search(**at(*TWINS[0]), inside="Ostmark", k=3)
    found.save(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as raster:
        points = gpd.points_from_xy(
            *zip(*[(s.lon, s.lat) for s in (found.query, *found.results)], strict=True), crs=4326
        )
        values = np.array([*raster.sample(shapely.get_coordinates(points.to_crs(raster.crs)))])
        assert raster.tags()["TIFFTAG_COPYRIGHT"] == CREDIT
    np.testing.assert_allclose(values, [(1, 0), *((s.score, 1) for s in found.results)], atol=1e-5)


def test_a_spreadsheet_with_decimal_commas_has_the_same_table_and_the_notes(found, tmp_path):
    kept = found.keep(2, FORMULA)
    kept.save(tmp_path / "a.csv")
    kept.save(tmp_path / "a.semicolon.csv")
    table = pd.read_csv(tmp_path / "a.semicolon.csv", sep=";", decimal=",")
    pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "a.csv"))
    assert table.loc[2, ["kept", "note"]].tolist() == ["yes", f"'{FORMULA}"]


def test_a_notebook_shows_a_leafmap_that_needs_no_network(found):
    assert type(found.to_map()).__module__ == "leafmap.foliumap"
    page = html.unescape(found._repr_html_())
    assert page.count("L.marker(") >= 5
    assert not re.search(r'(src|href)="https?:', page)


def test_plain_html_is_the_web_map_and_the_report_has_its_own_suffix(found, tmp_path):
    for name, is_web_map in [("a.html", True), ("a.report.html", False)]:
        found.save(tmp_path / name)
        assert ("L.map(" in (tmp_path / name).read_text("utf-8")) == is_web_map
