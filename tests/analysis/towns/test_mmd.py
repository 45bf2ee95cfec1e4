import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitekin.analysis.towns.mmd import Cloud, mean_features, median_gamma
from tests.analysis.towns import reference


def cloud(vectors, gamma):
    count = len(vectors)
    return Cloud(vectors, np.ones((count, 1)), np.full((1, 1), 1 / count), gamma)


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 30), st.floats(0.01, 20))
def test_mmd_is_the_double_loops_either_way_round(seed, first_count, second_count, gamma):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0, 0.3, (first_count, 4)), rng.normal(0.1, 0.3, (second_count, 4))
    a, b = cloud(first, gamma), cloud(second, gamma)
    assert [a.mmd(b)[0], b.mmd(a)[0]] == pytest.approx([reference.mmd(first, second, gamma)] * 2)
    assert a.mmd(a)[0] == pytest.approx(0, abs=1e-6)


def test_weighting_a_block_is_the_same_as_repeating_it():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(600, 3)), rng.normal(size=(20, 3))
    blocks = np.eye(2)[(np.arange(600) >= 100).astype(int)]
    weighted = Cloud(first, blocks, np.array([[2, 1]]) / 700, 0.5)
    expected = reference.mmd(np.vstack([first[:100], first]), second, 0.5)
    assert weighted.mmd(cloud(second, 0.5))[0] == pytest.approx(expected)


def test_mean_features_give_the_mmd_when_every_point_is_a_landmark():
    sets = np.random.default_rng(0).normal(size=(2, 25, 5))
    first, second = mean_features(sets, np.vstack(sets), 0.3)
    assert np.linalg.norm(first - second) == pytest.approx(reference.mmd(*sets, 0.3), rel=1e-3)


def test_the_kernels_width_ignores_ties():
    assert median_gamma(np.array([[0.0]] * 10 + [[2.0]])) == 1 / 4
    assert median_gamma(np.zeros((5, 2))) == 1
