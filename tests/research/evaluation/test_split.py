import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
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
        assert not split.buffered or split.hides(Tile(row, col, 0, 0).grown(32)).all()


@pytest.mark.parametrize(("side", "buffered"), [(700, False), (6000, True)])
def test_the_buffer_is_left_where_half_of_the_region_remains(side, buffered):
    rng = np.random.default_rng(0)
    assert BlockSplit.draw(rng.integers(64, side, (50_000, 2)), rng).buffered == buffered
