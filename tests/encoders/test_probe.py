"""The batched NumPy probe against a plain torch one, a split at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import ShuffleSplit
from torch.nn import functional
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

from sitekin.research.neuco import scoring
from sitekin.research.neuco.config import Config, ProbeParams
from sitekin.research.neuco.submission import Submission
from sitekin.research.neuco.tasks import Task


def plain_probe(rows, labels, is_binary, config):
    """Test scores and training losses by split and epoch, and the weights of a refit."""
    data, training = TensorDataset(rows, labels), config.probe_params
    loss = functional.binary_cross_entropy_with_logits if is_binary else functional.mse_loss

    def epochs(order):
        layer = torch.nn.Linear(rows.shape[1], 1)
        optimiser = torch.optim.AdamW(layer.parameters(), training.learning_rate)
        for _ in range(training.epochs):
            for batch, targets in DataLoader(data, training.batch_size, sampler=order):
                optimiser.zero_grad()
                loss(layer(batch)[:, 0], targets).backward()
                optimiser.step()
            yield layer

    figures = []
    for train, test in ShuffleSplit(config.k_folds, test_size=0.1, random_state=42).split(rows):
        for layer in epochs(SubsetRandomSampler(train)):
            [(batch, targets)] = DataLoader(data, len(test), sampler=SubsetRandomSampler(test))
            found = layer(batch)[:, 0].detach()
            if is_binary:
                threshold = 0.5 if ((found >= 0) & (found <= 1)).all() else 0
                score = f1_score(targets, found > threshold, zero_division=0)
            else:
                score = r2_score(targets, found)
            figures.append([score, loss(layer(rows[train])[:, 0], labels[train]).item()])
    *_, last = epochs(None)
    weights = torch.cat([last.weight[0], last.bias]).detach()
    return *np.reshape(figures, (config.k_folds, -1, 2)).T, weights


@settings(max_examples=12)
@given(st.integers(50, 150), st.sampled_from([1, 7, 3000]), st.sampled_from([9, 64, 500]))
def test_scores_and_stored_weights_equal_those_of_torch(count, width, batch_size):
    random = np.random.default_rng(count)
    values = random.normal(3, 2, (count, width)).astype("f4")
    target, ids = values[:, 0] + random.normal(size=count), list(map(str, range(count)))
    tasks = [Task("a", False, ids, target.tolist()), Task("b", True, ids, (target > 3) * 1.0)]
    training = ProbeParams(batch_size=batch_size, epochs=3, learning_rate=0.003)
    config = Config(k_folds=3, probe_params=training, embedding_dim=width + 2, store_probes=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_MOST_DRAWS", 6 * count)  # two splits at a time
        outcomes = list(scoring.score_tasks(Submission(ids, values), tasks, config))

    torch.manual_seed(42)
    padded = np.pad(values, [(0, 0), (0, 2)])
    rows = torch.from_numpy((padded - padded.mean()) / padded.std())
    for task, outcome in zip(tasks, outcomes, strict=True):
        labels = torch.tensor((task.labels - np.min(task.labels)) / np.ptp(task.labels)).float()
        scores, losses, weights = plain_probe(rows, labels, task.is_binary, config)
        np.testing.assert_allclose(outcome.best, scores.max(0), 1e-3, 1e-3)
        np.testing.assert_allclose(
            outcome.leak_free, scores[losses.argmin(0), range(3)], 1e-3, 1e-3
        )
        np.testing.assert_allclose(outcome.weights, weights, atol=1e-4)
