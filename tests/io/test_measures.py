import numpy as np
import pytest

from sitekin.features.builtin.roads import road_values
from sitekin.features.builtin.topography import terrain_values
from sitekin.features.sampling import CellPixels
from tests.landscape import GRID


def spots(*points, north=0.0):
    rows, cols = np.array(points, float).T
    return CellPixels(rows, cols, GRID, np.full(len(rows), north))


def test_window_means_skip_holes_and_need_half_of_the_window():
    rng = np.random.default_rng(0)
    pixels = rng.normal(1000, 300, (200, 200)).astype("f4")
    pixels[rng.random(pixels.shape) < np.linspace(0, 1, 200)] = np.nan
    centres = rng.integers(32, 168, (300, 2))
    windows = [pixels[row - 32 : row + 32, col - 32 : col + 32] for row, col in centres]
    expected = [np.nanmean(w) if np.isnan(w).mean() <= 0.5 else np.nan for w in windows]
    assert 50 < np.isnan(expected).sum() < 250
    np.testing.assert_allclose(spots(*centres).window_mean(pixels), expected, rtol=1e-5)


@pytest.mark.parametrize("faces", [0, 45, 90, 200, 300])
def test_slope_and_aspect_of_a_plane(faces):
    south, east = np.indices((80, 80)) * 25.0
    downhill = east * np.sin(np.radians(faces)) - south * np.cos(np.radians(faces))
    plane = 2000 - downhill * np.tan(np.radians(20))
    _, slope, aspect = terrain_values(plane[None], spots((40, 40), north=-3))
    assert (slope[0], aspect[0]) == pytest.approx((20, faces + 3))


def test_flat_ground_faces_nowhere():
    elevation, slope, aspect = terrain_values(np.zeros((1, 80, 80)), spots((40, 40)))
    assert (elevation[0], slope[0]) == (0, 0)
    assert np.isnan(aspect[0])


def test_a_street_grid_is_settled_and_a_lane_is_not():
    bands = np.zeros((2, 80, 240))
    bands[:, 40, :80] = bands[:, ::4, 80:160] = 40
    bands[:, :, 160:] = np.nan
    _, settled = road_values(bands, spots((40, 40), (40, 120), (40, 200)))
    np.testing.assert_array_equal(settled, [0, 1, np.nan])
