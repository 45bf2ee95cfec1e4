import numpy as np
import pytest
from sklearn.decomposition import PCA

from sitekin.pca import oriented, principal_axes


def test_the_axes_their_signs_and_the_variances_are_scikit_learns():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(200, 6)) @ random.normal(size=(6, 6)) + 50
    reference = PCA(svd_solver="full").fit(vectors)
    axes, variances = principal_axes(vectors)
    assert pytest.approx(reference.components_) == oriented(axes).T
    assert variances * 200 / 199 == pytest.approx(reference.explained_variance_)
