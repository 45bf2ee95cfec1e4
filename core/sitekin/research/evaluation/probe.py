"""The linear probe: how well a ridge regression reads the window's mean from an embedding."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV

from sitekin.types import Floats

_MOST_DIMS = 256
_ALPHAS = np.logspace(-3, 3, 7)
_RESAMPLES = 200


def probe(train: Floats, targets: Floats, test: Floats, seed: int) -> tuple[Floats, Floats]:
    """Guesses for the test cells, and a row of them for each refit on resampled training cells."""
    if train.shape[1] > _MOST_DIMS:  # 200 refits on raw pixels would take an hour
        pca = PCA(min(_MOST_DIMS, len(train)), random_state=seed).fit(train)
        train, test = pca.transform(train), pca.transform(test)
    train, test = train.astype("f8"), test.astype("f8")
    model = RidgeCV(_ALPHAS, cv=5, scoring="neg_mean_squared_error").fit(train, targets)

    refits, penalty = [], model.alpha_ * np.eye(train.shape[1])
    for rows in np.random.default_rng(seed).integers(len(train), size=(_RESAMPLES, len(train))):
        centre, level = train[rows].mean(axis=0), targets[rows].mean()
        x = train[rows] - centre
        slopes = np.linalg.solve(x.T @ x + penalty, x.T @ (targets[rows] - level))
        refits.append((test - centre) @ slopes + level)
    return model.predict(test), np.array(refits)
