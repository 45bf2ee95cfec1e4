"""Type aliases used across the package."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
CellIds: TypeAlias = NDArray[np.uint64]
Codes: TypeAlias = NDArray[np.int8]
"""Embeddings as they are stored: a row a cell."""
Geometries: TypeAlias = NDArray[np.object_]
Point: TypeAlias = tuple[float, float]
"""Latitude and longitude."""
Bounds: TypeAlias = tuple[float, float, float, float]
"""West, south, east, north."""
Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""
Note: TypeAlias = Callable[[str], None]
"""Called with something that the user should know about how the input was read."""


def no_progress(_stage: str, _done: int, _total: int) -> None:
    """A `Progress` that shows nothing."""
