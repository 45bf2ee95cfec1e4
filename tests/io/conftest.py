import pytest
import shapely

from sitekin.io.vector.files import inspect_vector
from sitekin.io.vector.shapes import store_shapes
from tests import landscape


@pytest.fixture
def grid():
    return landscape.GRID


@pytest.fixture
def notes():
    return []


@pytest.fixture
def stored(tmp_path, grid, notes):
    def store(path, legend, crs=None):
        source = inspect_vector(path, legend.kinds, crs)
        near = shapely.buffer(grid.outline(grid.whole), 0.01)
        target = tmp_path / f"stored-{path.name}.gpkg"
        return store_shapes(source, path.name, legend, grid, near, target, notes.append)

    return store
