from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

from sitekin.geo.grid import Tile
from sitekin.research.evaluation.ground_truth import BlockSplit


@given(st.integers(0, 2**16), st.integers(500, 5000))
def test_training_never_sees_held_out_ground(seed, side):
    rng = np.random.default_rng(seed)
    centres = rng.integers(64, side, (6000, 2))
    split = BlockSplit.draw(centres, rng)
    test, train = centres[split.is_test(centres)], centres[split.is_training(centres)]
    assert len(test) / len(centres) == pytest.approx(0.2, abs=0.05)
    assert len(train) >= len(centres) / 2
    assert not set(split.block_of(test)) & set(split.block_of(train))
    assert (KDTree(test).query(train, p=np.inf)[0].min() >= 64) == split.buffered
    for row, col in test[:20].tolist():
        assert split.hides(Tile(row, col, 1, 1)).all()


@pytest.mark.parametrize("buffered", [False, True])
def test_held_out_blocks_are_hidden_and_with_a_buffer_their_whole_windows(buffered):
    rng, tile = np.random.default_rng(0), Tile(0, 0, 1000, 1000)
    split = replace(BlockSplit.draw(rng.integers(64, 900, (6000, 2)), rng), buffered=buffered)
    held_out = split.is_test(np.argwhere(np.ones((1000, 1000)))).reshape(1000, 1000)
    assert 0.1 < held_out.mean() < 0.3
    expected = maximum_filter(held_out, 2 * 32 + 1) if buffered else held_out
    np.testing.assert_array_equal(split.hides(tile), expected)


@pytest.mark.parametrize(("side", "buffered"), [(700, False), (6000, True)])
def test_the_buffer_is_left_where_half_of_the_region_remains(side, buffered):
    rng = np.random.default_rng(0)
    assert BlockSplit.draw(rng.integers(64, side, (50_000, 2)), rng).buffered == buffered
