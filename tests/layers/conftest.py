import pytest
import shapely

from sitekin.grid.pixels import Grid
from sitekin.layers.shapes import store_shapes
from sitekin.layers.vectors import inspect_vector
from tests import landscape


@pytest.fixture
def grid():
    """The landscape's own pixels, so that expected values can be worked out by hand."""
    north = landscape.SOUTH + landscape.HEIGHT_M
    return Grid(landscape.CRS, landscape.WEST, north, 25, *landscape.pixel_centres()[0].shape)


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
