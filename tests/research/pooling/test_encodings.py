import numpy as np
import pytest
import rasterio
from PIL import Image

from sitekin import InputError
from sitekin.research.datasets.chips import ChipFiles, survey
from tests.research.pooling.chips import alphaearth_codes, alphaearth_values, write_tif

RANDOM = np.random.default_rng(0)
CODES = alphaearth_codes(RANDOM.normal(size=(6, 5, 64)))
TESSERA = RANDOM.integers(-127, 128, (6, 5, 128), "i1")


def read(path, encoding="auto"):
    values, has_data = survey(ChipFiles([path], encoding)).read(path)
    return np.moveaxis(values, 0, 2), has_data


def test_alphaearths_integers_are_recognised_and_dequantised(tmp_path):
    signed = CODES.copy()
    signed[0, 0] = -128
    values, has_data = read(write_tif(tmp_path / "cog.tif", signed))
    assert np.flatnonzero(~has_data).tolist() == [0]
    np.testing.assert_allclose(values[1:], alphaearth_values(CODES)[1:], 1e-6)

    shifted = write_tif(tmp_path / "chip.tif", (CODES.astype("i2") + 127).astype("u1"))
    np.testing.assert_allclose(read(shifted)[0], alphaearth_values(CODES), 1e-6)
    np.testing.assert_array_equal(read(shifted, "raw")[0], CODES + 127.0)


def test_an_undeclared_fill_is_no_data_and_does_not_hide_the_product(tmp_path):
    stored = (CODES.astype("i2") + 127).astype("u1")
    stored[:4] = 0
    values, has_data = read(write_tif(tmp_path / "a.tif", stored))
    assert has_data.sum() == 10
    np.testing.assert_allclose(values[4:], alphaearth_values(CODES)[4:], 1e-6)


def test_a_named_encoding_takes_real_values_as_they_are_and_refuses_widened_codes(tmp_path):
    real = alphaearth_values(CODES).astype("f4")
    np.testing.assert_array_equal(read(write_tif(tmp_path / "a.tif", real), "alphaearth")[0], real)
    for dtype in ("i2", "f4"):
        with pytest.raises(InputError, match="reads 8 bits"):
            read(write_tif(tmp_path / "b.tif", CODES.astype(dtype)), "alphaearth")


def test_an_array_with_its_bands_first_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((384, 16, 16)))
    with pytest.raises(InputError, match="bands last"):
        read(tmp_path / "a.npy")


def test_another_product_of_64_integers_is_not_taken_for_alphaearth(tmp_path):
    other = TESSERA[..., :64]
    np.testing.assert_array_equal(read(write_tif(tmp_path / "a.tif", other))[0], other)


def test_a_real_alphaearth_tile_is_dequantised_to_its_float_export(real_data):
    folder = real_data / "imagery" / "alphaearth_tile"
    found, expected = (read(folder / f"wisconsin_2024_{t}.tif")[0] for t in ("int8", "float32"))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_tesseras_chips_lose_their_offset_and_their_padding_unless_raw(tmp_path):
    stored = (TESSERA.astype("i2") + 128).astype("u1")
    stored[:, -1] = 128
    path = write_tif(tmp_path / "chip.tif", stored)
    values, has_data = read(path, "tessera")
    assert has_data.sum(axis=0).tolist() == [6, 6, 6, 6, 0]
    np.testing.assert_array_equal(values[:, :-1], TESSERA[:, :-1])
    values, has_data = read(path, "raw")
    assert has_data.all()
    np.testing.assert_array_equal(values, stored)
    assert read(write_tif(path, stored, nodata=128), "tessera")[1].sum() == 24


@pytest.mark.parametrize("shape", [(6, 5), (6, 5, 128)])
def test_tesseras_tiles_take_their_scales(tmp_path, shape):
    np.save(path := tmp_path / "grid_0.15_52.05.npy", TESSERA)
    with pytest.raises(InputError, match=r"needs grid_0.15_52.05_scales.npy"):
        read(path)
    scales = np.random.default_rng(1).uniform(0.01, 0.1, shape).astype("f4")
    scales[0, 0] = np.inf
    np.save(tmp_path / "grid_0.15_52.05_scales.npy", scales)
    values, has_data = read(path)
    assert np.flatnonzero(~has_data).tolist() == [0]
    np.testing.assert_allclose(values[1:], (TESSERA * np.atleast_3d(scales))[1:], 1e-6)


def test_a_declared_scale_and_no_data_value_are_applied(tmp_path):
    stored = np.array([[[10, 20], [-99, -99]]], "i2")
    with rasterio.open(path := write_tif(tmp_path / "a.tif", stored, nodata=-99), "r+") as file:
        file.scales, file.offsets = (0.5, 0.1), (1, 0)
    values, has_data = read(path)
    assert values[has_data].tolist() == [[6, 2]]


def test_alpha_is_a_mask_but_a_fourth_band_is_data(tmp_path):
    pixels = np.array([[[0, 0, 0, 255], [9, 9, 9, 0], [1, 2, 3, 255]]], "u1")
    Image.fromarray(pixels).save(tmp_path / "a.png")
    values, has_data = read(tmp_path / "a.png")
    assert values[has_data].tolist() == [[0, 0, 0], [1, 2, 3]]
    pixels[0, 0, 3] = 77
    values, has_data = read(write_tif(tmp_path / "rgbn.tif", pixels))
    assert values[has_data].tolist() == pixels[0].tolist()
