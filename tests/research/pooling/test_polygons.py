import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import geometry_mask

from sitekin import InputError, pool_polygons
from sitekin.pooling import POOLINGS
from tests.commands import call
from tests.research.pooling import reference
from tests.research.pooling.chips import alphaearth_codes, alphaearth_values, write_tif

CRS, TRANSFORM = "EPSG:32632", Affine(10, 0, 500_000, 0, -10, 5_200_000)
PLACE = {"crs": CRS, "transform": TRANSFORM}
PIXELS = np.random.default_rng(0).normal(1, 1, (300, 280, 3)).astype("f4")
PIXELS[100:140, 120:135] = np.nan


def parcels(*in_pixels, **columns):
    shapes = gpd.GeoSeries(in_pixels).affine_transform(TRANSFORM.to_shapely())
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    return write_tif(tmp_path_factory.mktemp("raster") / "embeddings.tif", PIXELS, **PLACE)


@given(st.floats(0, 280), st.floats(0, 300), st.floats(30, 120), st.sampled_from(list(POOLINGS)))
def test_a_polygon_is_pooled_as_its_masked_pixels_are(raster, x, y, radius, pooling):
    centre = shapely.Point(x + 0.123, y + 0.321)
    ring = parcels(centre.buffer(radius) - centre.buffer(radius / 3))
    inside = geometry_mask(ring.geometry, PIXELS.shape[:2], TRANSFORM, invert=True)
    rows, cols = np.nonzero(inside)
    box = np.s_[rows.min() : rows.max() + 1, cols.min() : cols.max() + 1]
    has_data = inside & np.isfinite(PIXELS).all(axis=2)
    found = pool_polygons(raster, ring, poolings=pooling)
    assert found["pixels"].item() == has_data.sum()
    expected = reference.pool(PIXELS[box].astype("f8"), pooling, has_data[box])
    np.testing.assert_allclose(found.iloc[0, 3:].astype(float), expected, 1e-4, 1e-5)


def test_every_row_is_kept_and_the_odd_ones_are_noted(raster):
    notes = []
    frame = parcels(
        shapely.box(0, 0, 10, 10),
        shapely.box(5.1, 7.1, 5.3, 7.3),
        shapely.box(270, 0, 310, 10),
        shapely.box(900, 0, 910, 10),
        None,
        shapely.Polygon([(0, 0), (20, 20), (20, 0), (0, 20)]),
    )
    found = pool_polygons(raster, frame, poolings="mean", on_note=notes.append)
    assert found["pixels"].tolist() == [100, 1, 100, 0, 0, 200]
    assert found["coverage"].tolist() == [1, 1, 0.25, 0, 0, 1]
    assert found["mean_0"][1] == PIXELS[7, 5, 0]
    assert found["mean_0"].isna().tolist() == [False] * 3 + [True] * 2 + [False]
    assert [note.split(": ")[-1] for note in notes[1:]] == [
        "2 of 6, from row 4.",
        "1 of 6, from row 3.",
        "1 of 6, from row 2.",
    ]


def test_neighbours_share_no_pixel_even_where_their_border_runs_through_centres(raster):
    halves = parcels(shapely.box(0, 0, 10.5, 10), shapely.box(10.5, 0, 20, 10))
    assert pool_polygons(raster, halves)["pixels"].sum() == 200


@pytest.mark.parametrize(
    ("name", "crs"), [("a.gpkg", 2056), ("a.geojson", 4326), ("a.shp", 3857), ("a.parquet", 4326)]
)
def test_the_format_and_crs_of_the_polygons_do_not_matter(raster, tmp_path, name, crs):
    frame = parcels(shapely.box(3, 4, 50, 60), shapely.box(99, 99, 160, 170), id=["007", "Grün"])
    moved = frame.to_crs(crs)
    (moved.to_parquet if name.endswith("parquet") else moved.to_file)(tmp_path / name)
    found = pool_polygons(raster, tmp_path / name)
    assert found.crs == moved.crs
    pd.testing.assert_frame_equal(
        found.drop(columns=["geometry", "fid"], errors="ignore"),
        pool_polygons(raster, frame).drop(columns="geometry"),
        check_dtype=False,
    )


def test_alphaearths_south_up_integers_are_dequantised_before_pooling(tmp_path):
    codes = alphaearth_codes(np.random.default_rng(0).normal(size=(20, 20, 64)))
    south_up = TRANSFORM @ Affine(1, 0, 0, 0, -1, 20)
    path = write_tif(tmp_path / "a.tif", codes[::-1], crs=CRS, transform=south_up, nodata=-128)
    found = pool_polygons(path, parcels(shapely.box(0, 0, 5, 8)), poolings="mean")
    expected = alphaearth_values(codes[:8, :5]).mean((0, 1))
    np.testing.assert_allclose(found.filter(like="mean_").iloc[0], expected, atol=1e-6)


def test_a_numpy_tile_is_placed_by_its_landmask(raster, tmp_path):
    np.save(tile := tmp_path / "tile.npy", PIXELS)
    mask = write_tif(tmp_path / "mask.tiff", np.ones((300, 280, 1), "u1"), **PLACE)
    frame = parcels(shapely.box(3, 4, 50, 60))
    with pytest.raises(InputError, match="--landmask"):
        pool_polygons(tile, frame)
    assert pool_polygons(tile, frame, landmask=mask).equals(pool_polygons(raster, frame))


def test_polygons_elsewhere_and_clashing_columns_are_refused(raster):
    with pytest.raises(InputError, match=r"No polygon has data .* and the raster in 9\.000"):
        pool_polygons(raster, parcels(shapely.box(900, 0, 910, 10)))
    once = pool_polygons(raster, parcels(shapely.box(0, 0, 9, 9)))
    with pytest.raises(InputError, match="--prefix"):
        pool_polygons(raster, once)
    assert "next_std_2" in pool_polygons(raster, once, prefix="next_")


def test_the_command_writes_geoparquet_and_a_csv_without_formulas(raster, tmp_path):
    frame = parcels(shapely.box(0, 0, 10, 10), shapely.box(900, 0, 910, 9), name=["=1+1", "b"])
    frame.to_file(polygons := tmp_path / "fields.gpkg")
    done = call("pool", raster, polygons, "-o", "out.parquet", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["pooled"] == 1
    written = gpd.read_parquet(tmp_path / "out.parquet")
    assert written.geom_equals(frame).all()
    assert written["max_1"][0] == PIXELS[:10, :10, 1].max()
    call("pool", raster, polygons, "-o", "out.csv", "--poolings", "mean,mean_max", cwd=tmp_path)
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["name"].tolist() == ["'=1+1", "b"]
    added = [f"{name}_{band}" for name in ("mean", "max") for band in range(3)]
    assert list(table) == ["fid", "name", "pixels", "coverage", *added]
