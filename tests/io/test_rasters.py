import numpy as np
import pytest
import rasterio.shutil
from affine import Affine

from sitekin import InputError
from sitekin.features.registry import built_in
from sitekin.geo.grid import DEGREES, Grid, transformer
from sitekin.io.raster import units as meaning
from sitekin.io.raster.files import inspect_raster, raster_addresses
from tests.landscape import CRS, HEIGHT_M, SOUTH, WEST, hills, pixel_centres, write_raster

X, Y = pixel_centres()
EAST = X > 6000
TREES, WATER = (built_in()[name].read_rasters for name in ("vegetation", "water"))


def mosaic(path, read=meaning.as_elevation, note=print):
    return read([inspect_raster(*found, None) for found in raster_addresses(path)], note)


def test_heights_in_degrees_land_where_they_belong(tmp_path, grid):
    transform = Affine(0.001, 0, 8.8, 0, -0.001, 47.0)
    lon, lat = transform @ np.meshgrid(np.arange(400) + 0.5, np.arange(400) + 0.5)
    x, y = transformer(DEGREES, CRS).transform(lon, lat)
    plane = (0.1 * (x - WEST) + 0.05 * (y - SOUTH) + 3000).astype("f4")
    path = write_raster(tmp_path / "a.tif", plane, transform=transform, crs=DEGREES)
    drawn = mosaic(path).draw(grid, grid.whole)
    np.testing.assert_allclose(drawn, 0.1 * X + 0.05 * Y + 3000, atol=0.2)


@pytest.mark.parametrize("saved_as", ["feet", "south up", "two tiles"])
def test_heights_do_not_depend_on_how_they_were_saved(tmp_path, grid, saved_as):
    heights, shifted = hills(), Grid(CRS, WEST + 1007, SOUTH + 9004, 20, 400, 500)
    (folder := tmp_path / "other").mkdir()
    if saved_as == "feet":
        write_raster(folder / "a.tif", heights / 0.3048, unit="ft")
    elif saved_as == "south up":
        write_raster(folder / "a.TIF", heights[::-1], transform=Affine(25, 0, WEST, 0, 25, SOUTH))
    else:
        east = Affine(25, 0, WEST + 5000, 0, -25, SOUTH + HEIGHT_M)
        write_raster(folder / "a.tif", heights[:, :200])
        write_raster(folder / "b.tif", heights[:, 200:], transform=east)
    clean = mosaic(write_raster(tmp_path / "clean.tif", heights)).draw(shifted, shifted.whole)
    assert np.isfinite(clean).all()
    np.testing.assert_allclose(mosaic(folder).draw(shifted, shifted.whole), clean, atol=0.01)


@pytest.mark.parametrize(("filler", "tag"), [(-1234, -1234), (-32768, None), (-9999, None)])
def test_holes_never_leak_into_heights(tmp_path, filler, tag):
    heights = np.where(np.hypot(X - 5000, Y - 5000) < 900, filler, 700).astype("i2")
    shifted = Grid(CRS, WEST + 1007, SOUTH + 9004, 20, 400, 500)
    source = mosaic(write_raster(tmp_path / "a.tif", heights, nodata=tag))
    drawn = source.draw(shifted, shifted.whole)
    assert np.isnan(drawn).sum() * 20**2 == pytest.approx(np.pi * 900**2, rel=0.05)
    np.testing.assert_allclose(drawn[~np.isnan(drawn)], 700, atol=0.01)


@pytest.mark.parametrize(
    ("pixels", "tag", "said"),
    [
        (EAST.astype("u1"), None, "mask, with 1 as trees"),
        (EAST.astype("u1") * 255, None, "mask, with 255 as trees"),
        (EAST.astype("u1"), 0, "no-data pixels as none"),
        (np.clip((X - 5000) / 2000, 0, 1).astype("f4"), None, "from 0 to 1."),
        (np.clip((X - 5000) / 20, 0, 100).round().astype("u1"), None, "from 0 to 100%."),
        (np.clip((X - 5000) / 20, 0, 100).round().astype("u1"), 0, "100%, and no-data pixels as"),
    ],
)
def test_tree_cover_is_read_on_its_own_scale(tmp_path, grid, notes, pixels, tag, said):
    path = write_raster(tmp_path / "a.tif", pixels, nodata=tag)
    drawn = mosaic(path, TREES, notes.append).draw(grid, grid.whole)
    assert (drawn.min(), drawn.mean(), drawn.max()) == pytest.approx((0, 50, 100), abs=0.1)
    assert said in notes[0]


def test_a_thin_river_survives_coarser_pixels(tmp_path):
    path = write_raster(tmp_path / "a.tif", (abs(X - 3012.5) < 1).astype("u1"))
    coarse = Grid(CRS, WEST, SOUTH + HEIGHT_M, 200, 50, 60)
    assert mosaic(path, WATER).draw(coarse, coarse.whole).max(axis=1).all()


def test_a_road_mask_gives_its_length(tmp_path, grid):
    path = write_raster(tmp_path / "a.tif", (abs(X - 3012.5) < 1).astype("u1"))
    density = mosaic(path, meaning.as_road_density).draw(grid, grid.whole)
    assert density.sum() * 0.025**2 == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize(
    ("pixels", "options", "read", "message"),
    [
        ((X // 3000 * 30).astype("u1"), {}, TREES, "class codes"),
        (X.astype("f4"), {}, WATER, "outside 0 to 100"),
        (X.astype("f4") * 10, {}, meaning.as_elevation, "too high for metres"),
        (np.full(X.shape, np.nan, "f4"), {}, meaning.as_elevation, "nothing but no-data"),
        (X.astype("f4"), {"crs": None}, meaning.as_elevation, "coordinate system"),
        (X.astype("f4"), {"unit": "K"}, meaning.as_elevation, "metres or feet"),
    ],
)
def test_doubtful_rasters_are_refused(tmp_path, pixels, options, read, message):
    with pytest.raises(InputError, match=message):
        mosaic(write_raster(tmp_path / "a.tif", pixels, **options), read)


@pytest.mark.parametrize("kept", [0, 100, 20_000])
def test_a_file_cut_short_is_named(tmp_path, kept):
    path = write_raster(tmp_path / "cut.tif", hills())
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"cut\.tif"):
        mosaic(path)


def test_smoothed_overviews_do_not_hide_a_mask(tmp_path, notes):
    pixels = np.zeros((4200, 4200), "u1")
    pixels[::9] = 255
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", pixels), tmp_path / "b.tif", driver="COG")
    mosaic(tmp_path / "b.tif", meaning.as_road_density, notes.append)
    assert "mask of roads" in notes[0]


@pytest.mark.parametrize(
    ("pixels", "said"),
    [(hills() * EAST, "set its no-data value"), (EAST.astype("u1"), "hillshade")],
)
def test_suspicious_heights_get_a_note(tmp_path, notes, pixels, said):
    mosaic(write_raster(tmp_path / "a.tif", pixels), note=notes.append)
    assert said in notes[0]
