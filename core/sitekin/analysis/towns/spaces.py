"""The vectors and the kernel by which towns are compared: Sitekin's, or CivicEmbed's."""

from dataclasses import dataclass

import numpy as np

from sitekin.analysis.spec import DEFAULT_PRESET, PAPER_PCA
from sitekin.analysis.towns.land import TownLand
from sitekin.analysis.towns.mmd import median_gamma
from sitekin.atlas.reader import BLEND, AtlasData, Embedding
from sitekin.pca import principal_axes
from sitekin.search.scorer import column_weights, even_sample
from sitekin.types import Floats, Ints

PAPER_STEP_M = 150
_PAPER_GAMMA, _PAPER_FUSED_GAMMA, _PAPER_PCA_DIMS = 20.0, 5.0, 32
_WIDTH_CELLS, _PCA_CELLS = 1000, 20_000


@dataclass(frozen=True, eq=False)
class Space:
    """One embedding under one preset."""

    data: Embedding
    centre: Floats
    """Taken off the codes, so that single precision suffices for their distances."""
    axes: Floats
    gamma: float
    typical: Ints
    """Rows from all over the towns' land."""

    @classmethod
    def of(cls, atlas: AtlasData, name: str, land: TownLand, preset: str) -> "Space":
        """Fits the space to the land that is compared. Some town must have data."""
        data = atlas.embeddings[name]
        rows = np.concatenate(land.samples)
        rows = rows[data.has_data(rows)]
        typical = rows[even_sample(len(rows), _WIDTH_CELLS)]
        centre = data.codes[typical].mean(axis=0).astype("f4")
        if preset == DEFAULT_PRESET:
            axes = np.diag(np.sqrt(column_weights(data)))
            return cls(data, centre, axes, median_gamma(data.codes[typical] @ axes), typical)

        axes = np.eye(len(centre), dtype="f4")
        if preset == PAPER_PCA:
            axes, _ = principal_axes(data.codes[rows[even_sample(len(rows), _PCA_CELLS)]])
            axes = axes[:, :_PAPER_PCA_DIMS]
        length = 127 * len(data.parts) ** 0.5  # of a code, whose embedding is a unit vector
        gamma = _PAPER_FUSED_GAMMA if name == BLEND else _PAPER_GAMMA
        return cls(data, centre, (axes / length).astype("f4"), gamma, typical)

    def vectors(self, rows: Ints) -> Floats:
        """For those of the rows that have data."""
        return (self.data.codes[rows[self.data.has_data(rows)]] - self.centre) @ self.axes
