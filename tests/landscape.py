"""Generated landscapes with known answers. Positions are metres from the south-west corner."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer
from scipy.ndimage import gaussian_filter
from shapely.affinity import rotate, translate

from sitekin.geo.grid import Grid

CRS = "EPSG:32632"
WEST, SOUTH = 494_000, 5_180_000
WIDTH_M, HEIGHT_M, PIXEL_M = 12_000, 10_000, 25
GRID = Grid(CRS, WEST, SOUTH + HEIGHT_M, PIXEL_M, HEIGHT_M // PIXEL_M, WIDTH_M // PIXEL_M)
"""Its own pixels, so that expected values can be worked out by hand."""
TWINS = (2500, 2500), (9000, 7000)
"""Two villages, each with the same hill, pond, wood and streets. One is turned by a right angle."""
ROADLESS = 2500, 8000
MARKUP = "<img src=x onerror=alert(1)> `${1+1}` {{7*7}} **x** [b]"
FORMULA = "=1+1"
CREDIT = "Generated <i>test</i> data"
PLACES = {
    "Ännes": TWINS[0],
    MARKUP: TWINS[1],
    FORMULA: (9000, 2000),
    "Au": (1500, 8500),
}
HOLE, SEA, INLAND_WEST, INLAND_EAST = (8500, 5000), (6000, 900), (2500, 7000), (9500, 8500)


def at(x, y):
    lon, lat = Transformer.from_crs(CRS, 4326, always_xy=True).transform(WEST + x, SOUTH + y)
    return {"lat": lat, "lon": lon}


def pixel_centres():
    east = np.arange(PIXEL_M / 2, WIDTH_M, PIXEL_M)
    return np.meshgrid(east, np.arange(HEIGHT_M - PIXEL_M / 2, 0, -PIXEL_M))


def write_raster(path, pixels, *, transform=None, crs=CRS, unit=None, **profile):
    height, width = pixels.shape
    transform = transform or Affine(PIXEL_M, 0, WEST, 0, -PIXEL_M, SOUTH + height * PIXEL_M)
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, crs, transform, pixels.dtype, **profile
    ) as dataset:
        dataset.write(pixels, 1)
        dataset.units = [unit or ""]
    return path


def frame(shapes, **columns):
    shapes = [translate(shape, WEST, SOUTH) for shape in shapes]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)


def write_shapes(path, shapes, **columns):
    frame(shapes, **columns).to_file(path)
    return path


def hills():
    x, y = pixel_centres()
    rough = gaussian_filter(np.random.default_rng(0).normal(size=x.shape), 14)
    heights = 900 + 90 * rough / rough.std() + 0.02 * x
    for east, north in TWINS:
        away = np.hypot(x - east, y - north)
        blend = np.clip((away - 1400) / 500, 0, 1)
        heights = blend * heights + (1 - blend) * (900 + 250 * np.exp(-((away / 450) ** 2)))
    return heights.astype("f4")


def write_inputs(folder):
    """The arguments of `build_atlas` for four features, with places and towns."""
    rng = np.random.default_rng(1)
    lines = [[(n, -300), (n, 300)] for n in range(-300, 301, 100)]
    streets = _in_both(shapely.MultiLineString([*lines, [(-600, 0), (600, 0)]]))
    highway = shapely.LineString([(6000, 0), (6000, HEIGHT_M)])
    spots = shapely.points(rng.uniform(0, [WIDTH_M, HEIGHT_M], (60, 2)))
    spots = spots[shapely.distance(spots, shapely.multipoints(TWINS)) > 2000]
    woods = [*shapely.buffer(spots, rng.uniform(100, 500, len(spots)))]
    woods += _in_both(shapely.box(-700, 200, -100, 700))
    water = [*_in_both(shapely.Point(400, -400).buffer(120)), translate(highway, -300)]
    places = [*PLACES.items(), ("Au", (10_500, 4500))]
    return {
        "dem": write_raster(folder / "dem.tif", hills()),
        "water": write_shapes(folder / "water.gpkg", water),
        "vegetation": write_shapes(folder / "woods.shp", woods),
        "roads": write_shapes(
            folder / "roads.gpkg", [*streets, highway], highway=["residential"] * 2 + ["motorway"]
        ),
        "places": write_shapes(
            folder / "places.gpkg",
            [shapely.Point(point) for _, point in places],
            name=[name for name, _ in places],
            place=["town"] + ["village"] * 4,
        ),
        "towns": write_shapes(
            folder / "towns.gpkg",
            [shapely.box(0, 0, 6000, HEIGHT_M), shapely.box(6000, 0, WIDTH_M, HEIGHT_M)],
            name=["Westmark", "Ostmark"],
        ),
    }


def write_patchy_inputs(folder):
    """Heights with a tagged hole and a coast at 0 m, and tree cover for the western half only."""
    x, y = pixel_centres()
    heights = np.where(y < 2000, 0, hills()).astype("i2")
    heights[(abs(x - HOLE[0]) < 1500) & (abs(y - HOLE[1]) < 1500)] = -1234
    trees = (50 + 45 * np.sin(x / 500) * np.cos(y / 700)).astype("f4")[:, : x.shape[1] // 2]
    return {
        "dem": write_raster(folder / "dem.tif", heights, nodata=-1234),
        "vegetation": write_raster(folder / "trees.tif", trees),
    }


def write_districts(path):
    """Boundaries: the two villages, four stretches of hills, and one that is too small to judge."""
    squares = [
        ("Ännes", TWINS[0], 1200),
        (MARKUP, TWINS[1], 1200),
        ("Au", (1500, 8500), 1000),
        ("Au", (10_500, 3500), 1000),
        (FORMULA, (8500, 1500), 700),
        ("Berg, Upper", (4500, 7000), 1500),
        ("Speck", (6500, 4000), 100),
    ]
    shapes = [shapely.box(x - half, y - half, x + half, y + half) for _, (x, y), half in squares]
    return write_shapes(path, shapes, name=[name for name, *_ in squares])


def _in_both(shape):
    return [translate(rotate(shape, 90 * n, origin=(0, 0)), *twin) for n, twin in enumerate(TWINS)]
