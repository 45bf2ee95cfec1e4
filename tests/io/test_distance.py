import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation, distance_transform_edt

from sitekin.geo.grid import Tile
from sitekin.rasterize.distance import distance_px, shore_pixels


def tiled_distance(wet, size):
    whole = Tile(0, 0, *wet.shape)
    shores = {tile: shore_pixels(wet[tile.within(whole)], tile) for tile in whole.split(size)}
    with_shore = [tile for tile, shore in shores.items() if len(shore)]
    distance = np.empty(wet.shape)
    for tile in shores:
        part = tile.within(whole)
        distance[part] = distance_px(tile, wet[part], with_shore, shores.get)
    return distance


def test_one_wet_pixel_in_a_large_mask():
    wet = np.zeros((2500, 3100), bool)
    wet[40, 2990] = True
    np.testing.assert_allclose(tiled_distance(wet, 512), distance_transform_edt(~wet), rtol=1e-6)


@given(st.integers(0, 2**16), st.integers(1, 60), st.integers(1, 25), st.integers(17, 200))
def test_tiles_equal_the_whole_array(seed, ponds, radius, size):
    rng = np.random.default_rng(seed)
    wet = np.zeros(rng.integers(30, 170, 2), bool)
    wet.flat[rng.integers(wet.size, size=ponds)] = True
    wet[::2] = binary_dilation(wet, iterations=radius)[::2] | wet[::2]
    np.testing.assert_allclose(tiled_distance(wet, size), distance_transform_edt(~wet), rtol=1e-6)
