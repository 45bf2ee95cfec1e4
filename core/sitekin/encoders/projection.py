"""The encoder of layers that need no network: a fixed projection of a window's pooled vector."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from sitekin.io.storage import atomic_write
from sitekin.pca import oriented, principal_axes
from sitekin.types import Codes, Floats

DIMS = 128


@dataclass(frozen=True, eq=False)
class Projection:
    """Standardises a vector, and turns it into a unit vector along some axes."""

    centre: Floats
    scale: Floats
    axes: Floats

    @classmethod
    def fit(cls, vectors: Floats) -> "Projection":
        """Onto the first 128 principal components. Those that the sample lacks are left at 0."""
        centre, scale = vectors.mean(axis=0, dtype="f8"), vectors.std(axis=0, dtype="f8")
        scale = np.where(scale > 1e-4 * scale.max(), scale, np.inf)
        found, variances = principal_axes((vectors - centre) / scale)
        found = found[:, variances > 1e-8 * variances[0]][:, :DIMS]
        axes = np.zeros((len(centre), DIMS))
        axes[:, : found.shape[1]] = oriented(found)
        return cls(centre, scale, axes)

    @classmethod
    def unchanged(cls, width: int) -> "Projection":
        """For vectors that already are of unit length."""
        return cls(np.zeros(width), np.ones(width), np.eye(width))

    @classmethod
    def load(cls, path: Path) -> "Projection":
        """What `save` wrote."""
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        """As safetensors."""
        arrays = {name: np.ascontiguousarray(each, "f4") for name, each in asdict(self).items()}
        with atomic_write(path, durable=True) as partial:
            partial.write_bytes(save(arrays))

    def codes(self, vectors: Floats) -> Codes:
        """Unit vectors as an atlas stores them."""
        turned = (vectors - self.centre) / self.scale @ self.axes
        lengths = np.linalg.norm(turned, axis=1, keepdims=True)
        return np.rint(127 * turned / np.maximum(lengths, 1e-12)).astype("i1")
