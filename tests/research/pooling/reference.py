"""The poolings of a patch (height, width, D) and the probes, plainly as they are defined."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def _pixels(patch, has_data):
    pixels = patch.reshape(-1, patch.shape[-1]) if has_data is None else patch[has_data]
    return pixels if pixels.dtype.kind == "f" else pixels.astype("f4")


def _center_weighted_mean(patch, has_data):
    height, width, _ = patch.shape
    rows, cols = np.mgrid[:height, :width]
    squares = (rows - (height - 1) / 2) ** 2 + (cols - (width - 1) / 2) ** 2
    weights = np.exp(-squares / (2 * (min(height, width) / 4) ** 2))[..., None]
    weights = _pixels(weights, has_data)
    return (_pixels(patch, has_data) * weights).sum(0) / weights.sum()


def _median_iqr(x):
    low, median, high = np.percentile(x, [25, 50, 75], axis=0)
    return np.concatenate([median, high - low])


_OF_PIXELS = {
    "mean": lambda x: x.mean(0),
    "max": lambda x: x.max(0),
    "std": lambda x: x.std(0),
    "gem": lambda x: np.cbrt((x * x * x).mean(0)),
    "mean_std": lambda x: np.concatenate([x.mean(0), x.std(0)]),
    "mean_max": lambda x: np.concatenate([x.mean(0), x.max(0)]),
    "median_iqr": _median_iqr,
    "stats": lambda x: np.concatenate([x.min(0), x.max(0), x.mean(0), x.std(0)]),
    "percentiles": lambda x: np.percentile(x, [10, 25, 50, 75, 90], axis=0).ravel(),
    "flattened_cov": lambda x: np.atleast_2d(np.cov(x.T))[np.triu_indices(x.shape[1])],
}


def pool(patch, pooling, has_data=None):
    if pooling == "center_weighted_mean":
        return _center_weighted_mean(patch, has_data)
    return _OF_PIXELS[pooling](_pixels(patch, has_data))


def probe(name, train, labels, test):
    """The paper's probes, as scikit-learn's plain pipelines."""
    if name == "knn":
        return KNeighborsClassifier(5, metric="cosine").fit(train, labels).predict(test)
    strengths = {"C": [0.001, 0.01, 0.1, 1, 10, 100]}
    search = GridSearchCV(LogisticRegression(max_iter=1000), strengths, cv=3)
    return make_pipeline(StandardScaler(), search).fit(train, labels).predict(test)
