"""Against what NeuCo-Bench v1.1 gave on the generated inputs in tests/data/neuco."""

import json

import numpy as np
import pandas as pd
import pytest

from sitekin import bench_probe
from sitekin.research.neuco.scoring import rank
from tests.research.neuco.conftest import GOLDEN

EXPECTED = json.loads((GOLDEN / "expected.json").read_bytes())["tasks"]


def probe(**options):
    return bench_probe(GOLDEN / "embeddings.csv", GOLDEN / "labels", **options)["tasks"]


def test_every_split_scores_what_neuco_bench_gave():
    found = probe(config=GOLDEN / "config.yaml")
    assert found == probe()
    assert list(found) == list(EXPECTED)
    for task, expected in zip(found.values(), EXPECTED.values(), strict=True):
        assert (task["metric"], task["rows"]) == (expected["metric"], expected["n"])
        assert task["split_scores"] == pytest.approx(expected["reference_split_scores"], abs=1e-4)
        for key, (low, high) in expected["accept"].items():
            assert low < task[key] < high
            assert task[key] == pytest.approx(expected["reference"][key], rel=1e-3)
        assert task["leak_free"]["mean"] < task["mean"]


def test_other_seeds_average_to_the_best_epochs_score_and_not_the_last():
    runs = [probe(seed=seed) for seed in range(10)]
    for name, expected in EXPECTED.items():
        mean = np.mean([run[name]["mean"] for run in runs])
        best, last = (expected[f"{k}mean_over_seeds"]["mean"] for k in ("", "last_epoch_"))
        assert abs(mean - best) < abs(mean - last)


def test_the_ranking_is_neuco_benchs():
    stored = json.loads((GOLDEN / "ranking.json").read_bytes())
    given, expected = (pd.DataFrame(stored[key]).set_index("experiment") for key in stored)
    pd.testing.assert_frame_equal(rank(given), expected.iloc[:, :3])


def test_equal_or_lone_methods_share_the_first_rank():
    for rows in (1, 2):
        ranks = rank(pd.DataFrame([[3.0, 5.0]] * rows))
        assert ranks[["weighted_score", "aggregated_rank"]].to_numpy().tolist() == [[1, 1]] * rows
