import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from sitekin.encoders import dense
from sitekin.encoders.civicembed import fusion, triplets
from sitekin.encoders.civicembed.networks import PatchEncoder, ResNet18
from sitekin.encoders.civicembed.training import triplet_loss
from sitekin.encoders.config import PAPER, Training
from sitekin.encoders.fitting import encode, fit
from sitekin.io.raster.geotiff import Windows
from tests.landscape import GRID, hills, write_raster


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    """Hills on pixels that are said to be 50 m, which makes a region 24 km wide."""
    layer = write_raster(tmp_path_factory.mktemp("layer") / "a.tif", hills())
    centres = np.random.default_rng(0).integers(48, [350, 430], (600, 2))
    grid = replace(GRID, pixel_m=50)
    means = Windows(layer, grid, centres, np.empty(0)).read(np.arange(600)).mean((1, 2, 3))
    return Windows(layer, grid, centres, means)


def test_the_backbones_have_the_usual_sizes():
    def size(model):
        return sum(weight.numel() for weight in model.parameters())

    assert size(ResNet18(3)) == 11_689_512 - 513_000  # without ImageNet's classifier
    assert size(PatchEncoder(PAPER["water"]).backbone) == 320 + 18_496 + 73_856
    vectors, means = PatchEncoder(PAPER["topography"])(torch.rand(2, 1, 64, 64))
    assert (vectors.shape, means.shape) == ((2, 128), (2,))


@pytest.mark.slow
def test_imagenet_weights_fit_and_are_averaged_to_one_band(monkeypatch):
    fetch = "from sitekin.encoders.civicembed.networks import ResNet18; ResNet18(1).load_imagenet()"
    if subprocess.run([sys.executable, "-c", fetch], capture_output=True, check=False).returncode:
        pytest.skip("the model hub cannot be reached")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # it is cached by now
    grey, colour = ResNet18(1), ResNet18(3)
    for model in (grey, colour):
        model.load_imagenet()
    torch.testing.assert_close(grey.conv1.weight[:, 0], colour.conv1.weight.mean(1))


def test_the_loss_is_infonce_with_one_negative():
    loss, positive, negative = triplet_loss(torch.tensor([[1.0, 0], [0.8, 0.6], [0.6, 0.8]]))
    expected = -np.log(np.exp(0.8 / 0.07) / (np.exp(0.8 / 0.07) + np.exp(0.6 / 0.07)))
    assert (loss, positive, negative) == pytest.approx((expected, 0.8, 0.6), rel=1e-4)


def test_triplets_by_distance_keep_the_papers_rules(windows):
    anchors = np.arange(200)
    positives, negatives = triplets.by_distance(windows, np.random.default_rng(0))(anchors)
    near, far = (
        np.hypot(*(windows.centres[n] - windows.centres[anchors]).T) / 20
        for n in (positives, negatives)
    )
    assert 1 <= near.min() < near.max() <= 5
    assert np.mean(far > 10) > 0.98
    pairs = zip(windows.read(anchors), windows.read(negatives), strict=True)
    assert np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] <= 0.2 for a, b in pairs]) > 0.97


def test_triplets_by_bins():
    means, anchors = np.random.default_rng(0).uniform(0, 20, 300), np.arange(300)
    positives, negatives = triplets.by_bins(means, (3, 10), np.random.default_rng(0))(anchors)
    bins = np.digitize(means, (3, 10))
    assert (bins[positives] == bins).all()
    assert (bins[negatives] != bins).all()


def test_bins_that_part_nothing_give_way_to_terciles():
    means = np.r_[np.zeros(500), np.linspace(0.3, 0.9, 100)]
    assert triplets.usable_bins(means, (0.1,)) == (0.1,)
    assert triplets.usable_bins(means, (3, 10)) == pytest.approx((0.5, 0.7))


def test_the_small_cnn_learns_its_bins(windows):
    log = []
    encoder, used = fit(windows, Training(4, 256, 0, published=PAPER["water"]), log.append)
    assert log[-1].loss < log[0].loss / 2
    assert used.published.bins == pytest.approx(np.quantile(windows.means, [1 / 3, 2 / 3]), abs=2)
    codes, whole = encode(encoder, windows)
    np.testing.assert_allclose(codes / 127, whole, atol=0.004)


def test_scattered_windows_get_the_codes_of_the_dense_pass(windows):
    encoder, _ = fit(windows, Training(1, 128, 0, relative=True), print)
    densely = dense.narrow(
        encoder, *dense.embed(encoder, hills(), *windows.centres.T, windows.means)
    )
    np.testing.assert_allclose(encode(encoder, windows)[0], densely, atol=1)


def test_the_fusion_keeps_each_features_mean():
    rng, log = np.random.default_rng(0), []
    means = rng.uniform(0, 1, (400, 2))
    codes = [(127 * np.column_stack([np.cos(m * 2), np.sin(m * 2)])).astype("i1") for m in means.T]
    model = fusion.train(codes, means * [3000, 0.1], epochs=25, seed=0, on_epoch=log.append)
    assert min(epoch.loss for epoch in log) < log[0].loss / 2
    assert log[-1].positive > log[-1].negative + 0.3
    fused = np.column_stack([model.codes(codes), np.ones(400)])
    assert abs(fused @ np.linalg.lstsq(fused, means)[0] - means).mean() < 0.02
