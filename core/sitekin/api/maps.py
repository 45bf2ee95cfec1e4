"""Embedding maps."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sitekin.errors import SearchError
from sitekin.exports import embedding_maps
from sitekin.render.embedding import EmbeddingLayer
from sitekin.render.legend import legend
from sitekin.types import Floats


class EmbeddingMap:
    """An embedding, reduced to what a map can show. Get one from `Atlas.embedding_map`.

    Attributes:
        explained_variance: The share that each component holds, or that lies between the types.
        legend: For each of some colours, a typical cell and the real values of those like it.
    """

    def __init__(self, layer: EmbeddingLayer) -> None:
        self._layer = layer
        self.explained_variance, self.legend = layer.explained, legend(layer)

    def __repr__(self) -> str:
        return f"<EmbeddingMap: {self._layer.title}. {self._layer.caption}>"

    def at(self, *, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """The components from 0 to 1, or the type, along a new last axis. NaN is no data."""
        try:
            lats, lons = np.broadcast_arrays(np.asarray(lat, float), np.asarray(lon, float))
        except (OverflowError, TypeError, ValueError):
            raise SearchError(
                "Give lat and lon in degrees, as two numbers or like arrays."
            ) from None
        is_point = (abs(lats) <= 90) & np.isfinite(lons)
        values = self._layer.at(lats[is_point], lons[is_point])
        found = np.full((*lats.shape, values.shape[-1]), np.nan)
        found[is_point] = values
        return found

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `sitekin map --json` prints it."""
        return {
            "title": self._layer.title,
            "kind": self._layer.kind,
            "explained_variance": self.explained_variance,
            "legend": [asdict(entry) for entry in self.legend],
            "credits": self._layer.blend.atlas.manifest.credits,
        }

    def save(self, path: str | Path) -> None:
        """Writes the values as .tif, or a picture with its legend as .png."""
        embedding_maps.save(self._layer, Path(path))
