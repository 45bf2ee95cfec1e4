import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sitekin import InputError, pool_pixels
from sitekin.pooling import POOLINGS, Patch, column_names, width_of
from sitekin.research.pooling.features import fit_pca, fit_words
from tests.research.pooling import reference


def patch_of(pixels):
    return Patch.from_image(np.moveaxis(pixels, 2, 0), np.ones(pixels.shape[:2], bool))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_full_chip_of_integers_is_pooled_as_defined(pooling):
    chip = np.random.default_rng(0).integers(-128, 128, (64, 64, 64), "i1")
    pooled = pool_pixels(chip, pooling)
    assert (pooled.dtype, len(pooled)) == ("float32", width_of(POOLINGS[pooling], 64))
    np.testing.assert_allclose(pooled, reference.pool(chip.astype("f8"), pooling), 1e-4, 2e-3)


@given(
    st.tuples(st.integers(2, 40), st.integers(2, 40), st.integers(1, 6)),
    st.sampled_from([0, -5, 3000]),
    st.floats(0.2, 1),
    st.integers(0, 99),
)
def test_pixels_without_data_are_left_out(shape, offset, share, seed):
    random = np.random.default_rng(seed)
    pixels = (random.lognormal(size=shape) + offset).astype("f4")
    has_data = random.random(shape[:2]) < share
    has_data[0, :2] = True
    holed = pixels.copy()
    holed[~has_data, -1] = np.nan
    masked = np.ma.array(pixels, mask=np.isnan(holed))
    for pooling in POOLINGS:
        expected = reference.pool(pixels.astype("f8"), pooling, has_data)
        np.testing.assert_allclose(pool_pixels(holed, pooling), expected, 2e-4, 1e-3)
        np.testing.assert_array_equal(pool_pixels(masked, pooling), pool_pixels(holed, pooling))


@pytest.mark.parametrize(("low", "high"), [(0, 256), (-128, 128), (-5, 200), (0, 257), (0, 10**12)])
def test_whole_numbers_are_sorted_rightly_whether_or_not_they_fit_in_a_byte(low, high):
    chip = np.random.default_rng(0).integers(low, high, (30, 30, 4))
    expected = reference.pool(chip.astype("f8"), "percentiles")
    np.testing.assert_allclose(pool_pixels(chip, "percentiles"), expected, 1e-6)


def test_known_answers():
    patch = np.array([[[1.0, -2], [3, 2]]])
    assert pool_pixels(patch, "Stats").tolist() == [1, -2, 3, 2, 2, 0, 1, 2]
    assert pool_pixels(patch, "gem") == pytest.approx([14 ** (1 / 3), 0])
    assert pool_pixels(patch, "flattened_cov").tolist() == [2, 4, 8]
    assert column_names("cov", "ab") == ["cov_a_a", "cov_a_b", "cov_b_b"]
    assert np.isnan(pool_pixels(patch[:, :1], "flattened_cov")).all()


@pytest.mark.parametrize(
    ("patch", "pooling", "message"),
    [
        (np.ones((4, 4)), "mean", "height × width × channels"),
        (np.full((2, 2, 2), np.nan), "mean", "no pixel with data"),
        (np.ones((2, 2, 2)), "pca_64", "no pooling 'pca_64'"),
        (np.ones((2, 2, 2)), "mean,max", "one pooling"),
    ],
)
def test_what_cannot_be_pooled_is_refused(patch, pooling, message):
    with pytest.raises(InputError, match=message):
        pool_pixels(patch, pooling)


def test_pca_projects_a_chips_mean_on_the_training_means_axes():
    random = np.random.default_rng(0)
    means = (random.normal(size=(400, 80)) * 0.95 ** np.arange(80) + 3).astype("f4")
    chip = random.normal(size=(8, 8, 80))
    axes = np.linalg.svd(means - means.mean(0))[2][:64]
    expected = axes @ (chip.mean((0, 1)) - means.mean(0))
    np.testing.assert_allclose(abs(fit_pca(means).pool(patch_of(chip))), abs(expected), atol=1e-2)


def test_visual_words_count_each_pixels_nearest_centre():
    chips = np.random.default_rng(0).normal(1000, 1, (300, 8, 8, 5))
    words = fit_words(map(patch_of, chips[1:]))
    nearest = cdist(chips[0].reshape(-1, 5), words.vectors + words.centre).argmin(1)
    assert len(set(nearest)) > 30
    expected = np.bincount(nearest, minlength=128) / 64
    np.testing.assert_array_equal(words.pool(patch_of(chips[0])), expected)
