"""These load torch, so `make test` runs them in a process that never loads FAISS."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from sitekin.config import WINDOWS_PX
from sitekin.encoders.config import Training
from sitekin.encoders.dense import embed, narrow
from sitekin.encoders.device import best_device
from sitekin.encoders.fitting import load_encoder, save_weights
from sitekin.encoders.model import STRIDE, to_channels
from sitekin.encoders.training import patch_px, train
from sitekin.errors import AtlasError

RNG = np.random.default_rng(0)
LAND = (1500 + 8000 * gaussian_filter(RNG.normal(size=(720, 720)), 12)).astype("f4")
LAND[300:340, 280:370] = np.nan
CENTRES = RNG.integers(30, 150, (384, 2)) * STRIDE


def around(pixels, centres, reach):
    return np.stack([pixels[r - reach : r + reach, c - reach : c + reach] for r, c in centres])


MEANS = np.nanmean(around(LAND, CENTRES, 32), axis=(1, 2))


def trained(pixels=LAND, means=MEANS, *, seed=0, epochs=1, window_px=64):
    log, patches = [], [around(pixels, CENTRES[: len(means)], patch_px(window_px) // 2)]
    options = {"relative": True, "skewed": False, "epochs": epochs, "seed": seed}
    return train(patches, means, **options, window_px=window_px, on_epoch=log.append), log


def embedded(encoder, pixels=LAND, centres=CENTRES, means=MEANS):
    return torch.cat(embed(encoder, np.ascontiguousarray(pixels), *centres.T, means), 1).cpu()


@pytest.fixture(scope="module")
def training():
    return trained(epochs=12)


@pytest.fixture
def encoder(training):
    return training[0]


def test_training_draws_views_together_on_the_best_device(training):
    encoder, log = training
    assert encoder.axes.device.type == best_device().type
    assert len(log) == 12
    assert log[-1].loss < log[0].loss - 0.1
    assert log[-1].positive > 0.75
    assert abs(log[-1].negative) < 0.1


def test_the_seed_fixes_the_weights():
    first, again, other = (embedded(trained(seed=seed)[0]) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.allclose(first, other, atol=0.01)


@pytest.mark.parametrize("window_px", WINDOWS_PX)
def test_dense_encoding_equals_window_by_window_on_the_cpu(window_px, tmp_path):
    encoder, _ = trained(window_px=window_px)
    save_weights(encoder, tmp_path / "weights")
    plain = load_encoder(tmp_path / "weights", Training(1, 1, 0, relative=True), window_px).cpu()
    windows = around(LAND, CENTRES, encoder.reach_px)
    assert np.isnan(windows).any()
    with torch.no_grad():
        expected = plain(to_channels(torch.from_numpy(windows)), torch.from_numpy(MEANS))
    assert expected.shape == (len(CENTRES), 128)
    torch.testing.assert_close(expected.norm(dim=1), torch.ones(len(CENTRES)))
    torch.testing.assert_close(embedded(encoder) / 2**0.5, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("window_px", [16, 64])
def test_turning_or_mirroring_the_land_changes_nothing(window_px):
    encoder, _ = trained(window_px=window_px, epochs=4)
    rows, cols = CENTRES.T
    turned = embedded(encoder, np.rot90(LAND), np.column_stack([len(LAND) - cols, rows]))
    mirrored = embedded(encoder, LAND.T, CENTRES[:, ::-1].copy())
    for other in (turned, mirrored):
        torch.testing.assert_close(other, embedded(encoder), atol=1e-3, rtol=0)


def test_raising_the_land_changes_its_amount_and_not_its_pattern(encoder):
    change = (embedded(encoder, LAND + 500, means=MEANS + 500) - embedded(encoder)).abs()
    assert change[:, :8].max(dim=1).values.min() > 0.05
    assert change[:, 8:].max() < 1e-3


def test_amounts_grow_less_alike_as_they_draw_apart(encoder):
    amounts = encoder.amount(torch.linspace(0, 4000, 200, device=best_device()))
    assert (amounts @ amounts[0]).diff().max() < 0


def test_stored_codes_keep_the_similarities(encoder):
    amount, pattern = embed(encoder, LAND, *CENTRES.T, MEANS)
    stored = narrow(encoder, amount, pattern)[:, 8:] / 127
    assert np.abs(stored @ stored.T - (pattern @ pattern.T).cpu().numpy()).mean() < 0.02


def test_a_flat_region_of_two_cells_trains_to_finite_equal_codes():
    flat, means = np.zeros_like(LAND), np.zeros(2, "f4")
    first, second = embedded(trained(flat, means)[0], flat, CENTRES[:2], means)
    assert first.isfinite().all()
    torch.testing.assert_close(first, second)


def test_damaged_weights_are_refused(tmp_path):
    (tmp_path / "weights").write_bytes(b"not weights")
    with pytest.raises(AtlasError, match="damaged"):
        load_encoder(tmp_path / "weights", Training(1, 1, 0, relative=True), 64)
