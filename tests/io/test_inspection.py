"""Awkward real files, against the readings that their manifest lists."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from rasterio.windows import Window

from sitekin import InputError, inspect_file
from sitekin.io.vector.files import GeometryKind, inspect_vector
from tests.commands import call

READ = {
    "rhone_dem_lv95.tif": {"min": 1374.66, "max": 3623.62},
    "luxembourg_elev.tif": {"min": 141, "max": 547},
    "N10W110.hgt.zip": {"min": 0, "max": 9},
    "south-up.tif": {"min": 0, "max": 93.325},
    "geomatrix.tif": {"min": 74, "max": 255},
    "tmmx_20190121.nc": {"min": 248.7, "max": 302.1},
    "landcover_paletted.tif": {"reading": "classes", "max": 95},
    "case_sensitive.ASC": {"min": 0, "max": 3450},
    "spaf27_epsg.tif": {"min": 74, "max": 255},
    "cog_dateline.tif": {"min": 1, "max": 63014},
    "derived_dem_lv03_feet.tif": {"min": 2290.14, "max": 2911, "unit": "m"},
    "nybb_16a.zip": {"features": 5},
    "olinda1.shp": {"features": 470},
    "samples.kml": {"features": 20},
    "null_geom.geojson": {"features": 1},
    "curvepolygon.gpkg": {"features": 1},
    "countries.fgb": {"features": 179},
    "example.parquet": {"features": 5},
    "derived_outline_lv03_z.geojson": {"features": 1},
}
REFUSED = {
    "float_nan.tif": ("coordinate system", {"crs": "EPSG:3857"}, {"min": -1.88, "max": 1.41}),
    "blockgroups.zip": ("coordinate system", {"crs": "EPSG:4326"}, {"features": 663}),
    "derived_dem_lv95.xyz": ("coordinate system", {"crs": "EPSG:2056"}, {"max": 2911}),
    "ynp_features.gpkg": (
        "ynp_bnd, roads, points_of_interest",
        {"layer": "Roads"},
        {"features": 2021},
    ),
}


@pytest.fixture(scope="module")
def files(real_data):
    return real_data / "files"


@pytest.fixture(scope="module")
def manifest(files):
    table = pd.read_csv(files / "MANIFEST.tsv", sep="\t", index_col="file", quoting=3)
    assert set(table.index) == {*READ, *REFUSED}
    return table


@pytest.mark.parametrize("name", READ)
def test_a_file_is_read_as_listed(files, manifest, name):
    found = inspect_file(files / name)
    bounds = [float(edge) for edge in manifest.loc[name, "lonlat_bounds_wsen"].split()]
    assert found["bounds"] == pytest.approx(bounds, abs=2e-4 if bounds[2] - bounds[0] < 1 else 0.02)
    assert {key: found[key] for key in READ[name]} == pytest.approx(READ[name], abs=0.01)
    assert found["kind"] == ("vector" if "features" in READ[name] else "raster")


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_file_is_refused_until_the_doubt_is_settled(files, name):
    said, options, expected = REFUSED[name]
    with pytest.raises(InputError, match=f"{re.escape(name)}.*{said}"):
        inspect_file(files / name)
    found = inspect_file(files / name, **options)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.01)


def test_the_command_shows_text_in_its_encoding(files):
    found = json.loads(call("inspect", files / "olinda1.shp", "--json").stdout)
    names = districts_of(files / "olinda1.shp")
    assert "Alto da Nação" in names
    assert set(found["columns"]["nm_bair"]) <= names
    refused = call("inspect", files / "olinda1.shp", "--set", "encoding=utf-8")
    assert "--set encoding=" in refused.stderr


def districts_of(path):
    return set(inspect_vector(path, list(GeometryKind), None).read()["nm_bair"])


@pytest.mark.parametrize(("bands", "block"), [(1, 4096), (64, 512)])
def test_a_trillion_sparse_pixels_are_inspected_by_the_blocks_that_hold_data(
    tmp_path, bands, block
):
    side, at = 1_000_000 // (4096 // block), Affine(0.01, 0, 500_000, 0, -0.01, 5_200_000)
    layout = {"tiled": True, "blockxsize": block, "blockysize": block, "compress": "deflate"}
    profile = "GTiff", side, side, bands, "EPSG:32632", at, "int16", -9999
    with rasterio.open(path := tmp_path / "a.tif", "w", *profile, sparse_ok=True, **layout) as file:
        values = (100 + np.arange(bands, dtype="i2"))[:, None, None]
        file.write(
            values.repeat(block, 1).repeat(block, 2), window=Window(9 * block, block, block, block)
        )
    assert [inspect_file(path)[end] for end in ("min", "max")] == [100, 99 + bands]
