import numpy as np
import pytest
from scipy import stats

from sitekin.research import statistics
from sitekin.research.datasets.chips import Split
from sitekin.research.pooling.features import Features
from sitekin.research.pooling.probes import predict
from tests.research.pooling import reference


@pytest.mark.parametrize("probe", ["knn", "linear"])
@pytest.mark.parametrize("width", [30, 1500], ids=["narrow", "wider than the training chips"])
def test_a_probe_predicts_what_the_plain_pipeline_does(tmp_path, probe, width):
    random = np.random.default_rng(0)
    labels = random.integers(4, size=900)
    centres = random.normal(size=(4, width)) * 0.7 / width**0.3
    rows = (centres[labels] + random.normal(size=(900, width))) * random.uniform(0.5, 3, width)
    rows = rows.astype("f4")
    rows[:, 0], rows[5, 1], rows[700, 2] = 1, np.nan, np.inf
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for file, shard in zip(files, np.split(rows, 2), strict=True):
        np.save(file, shard)
    train, test = np.split(random.permutation(900), [300])

    found = predict(probe, Features([files], width), labels, Split(train, test, "")).classes
    rows[~np.isfinite(rows)] = 0
    expected = reference.probe(probe, rows[train], labels[train], rows[test])
    assert 0.35 < np.mean(expected == labels[test]) < 0.98
    assert np.mean(found != expected) <= 0.005


def test_the_bootstrap_agrees_with_drawing_the_chips():
    gains = np.random.default_rng(0).choice([-1, 0, 1], 400, p=[0.1, 0.7, 0.2])
    expected = stats.bootstrap([gains], np.mean, method="percentile", rng=0).confidence_interval
    found = statistics.interval(statistics.resampled_means(gains, 0))
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("wins", "losses"), [(12, 3), (5, 5), (0, 7)])
def test_mcnemar_is_the_binomial_test_on_the_chips_in_dispute(wins, losses):
    first, second = np.array([(1, 0)] * wins + [(0, 1)] * losses + [(1, 1)] * 50, bool).T
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert statistics.mcnemar(first, second) == pytest.approx(expected)
    assert statistics.mcnemar(first, first) == 1


def test_holms_correction():
    assert statistics.holm([0.04, 0.01, 0.6, 0.03]) == pytest.approx([0.09, 0.04, 0.6, 0.09])
