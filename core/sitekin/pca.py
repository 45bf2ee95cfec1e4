"""Principal component analysis in NumPy alone, since scikit-learn takes a second to import."""

import numpy as np

from sitekin.types import Floats


def principal_axes(vectors: Floats) -> tuple[Floats, Floats]:
    """The principal axes of some rows, and the variance along each, greatest first.

    Args:
        vectors: Of shape (rows, dims). They need not be centred.

    Returns:
        Unit axes as the columns of a (dims, dims) array, with arbitrary signs, and dims variances.
    """
    centred = vectors - vectors.mean(axis=0, dtype="f8")
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return axes[:, ::-1], variances[::-1].clip(0)


def oriented(axes: Floats) -> Floats:
    """Turns each column so that its largest entry is positive, and so alike on every machine."""
    largest = axes[abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.sign(largest)
