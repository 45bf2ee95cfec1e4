"""Generated roads and forest for all of Switzerland, which follow its real terrain and towns.

They have the real ones' size and nowhere repeat. They are for timing, and say nothing of any place.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio import features
from scipy import ndimage
from scipy.spatial import Delaunay

from sitekin.build.inputs.files import inspect_source
from sitekin.geo.grid import DEGREES, Grid
from sitekin.io.source import Source
from sitekin.rasterize.shapes import inside
from sitekin.types import Floats, Geometries, Ints, Mask

CREDIT = "Roads and forest are generated stand-ins"
_PIXEL_M = 60
_RURAL_JUNCTIONS, _TOWN_JUNCTIONS = 520_000, 680_000
_FOREST_SHARE = 0.31
_POLYGON_PX = 128


@dataclass(frozen=True)
class Terrain:
    """The country on a coarse grid."""

    grid: Grid
    heights: Floats
    slopes_deg: Floats
    is_land: Mask

    @classmethod
    def of(cls, data: Path) -> "Terrain":
        """From the folder of real data."""
        country = gpd.read_file(data / "boundaries/country.shp")
        grid = Grid.around(country.to_crs(DEGREES).union_all(), _PIXEL_M)
        dem = inspect_source("topography", Source(files=(data / "dem",)), None, lambda _: None)
        heights = np.nan_to_num(dem.rasters[0].draw(grid, grid.whole), nan=600)
        slopes = np.degrees(np.arctan(np.hypot(*np.gradient(heights, _PIXEL_M))))
        whole, lakes = (
            inside(frame.to_crs(grid.crs).geometry.to_numpy(), grid, grid.whole)
            for frame in (country, gpd.read_file(data / "boundaries/lakes.shp"))
        )
        return cls(grid, heights, slopes, whole & ~lakes)

    def metres(self, pixels: Floats) -> Floats:
        """From rows and columns to x and y."""
        return np.column_stack(self.grid.transform(self.grid.whole) @ tuple(pixels.T[::-1]))

    def at(self, values: np.ndarray, pixels: Floats) -> np.ndarray:
        """The values under some rows and columns."""
        return values[*pixels.astype(int).clip(0, np.subtract(values.shape, 1)).T]


def write_standins(data: Path, folder: Path) -> None:
    """Writes roads.gpkg and forest.gpkg."""
    terrain, rng = Terrain.of(data), np.random.default_rng(0)
    ease = np.exp(-terrain.slopes_deg / 7 - terrain.heights / 700) * terrain.is_land
    towns = len(gpd.read_file(data / "boundaries/municipalities.shp", ignore_geometry=True))
    centres = _scatter(ease, 3 * towns, rng)
    streets = _town_junctions(terrain, centres, rng)
    _roads(terrain, ease, centres, streets, rng).to_file(folder / "roads.gpkg")
    forest = np.concatenate(list(_forest(terrain, streets, rng)))
    frame = gpd.GeoDataFrame({"landuse": ["forest"] * len(forest)}, geometry=forest)
    frame.set_crs(terrain.grid.crs).to_file(folder / "forest.gpkg")


def _noise(shape: tuple[int, ...], step_px: int, rng: np.random.Generator) -> Floats:
    coarse = rng.standard_normal([side // step_px + 2 for side in shape], "f4")
    return ndimage.zoom(coarse, step_px, order=1)[: shape[0], : shape[1]]


def _scatter(density: Floats, count: int, rng: np.random.Generator) -> Floats:
    total = np.cumsum(density, dtype="f8")
    chosen = total.searchsorted(rng.random(count) * total[-1])
    return np.column_stack(np.unravel_index(chosen, density.shape)) + rng.random((count, 2))


def _town_junctions(terrain: Terrain, centres: Floats, rng: np.random.Generator) -> Floats:
    """Hamlets to cities, each with its own density, stretch and bearing. A third are on a grid."""
    sizes = rng.lognormal(0, 1.4, len(centres))
    counts = rng.multinomial(_TOWN_JUNCTIONS, sizes / sizes.sum())
    junctions = []
    for centre, count in zip(centres, counts, strict=True):
        block_px, stretch, turn = rng.uniform((1, 1, 0), (2.2, 1.8, np.pi))
        blocks = rng.normal(size=(count, 2)) * np.sqrt(count / 7) * (stretch, 1 / stretch)
        if rng.random() < 1 / 3:
            blocks = np.unique(blocks.round(), axis=0)
            blocks += rng.normal(0, 0.04, blocks.shape)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        junctions.append(centre + block_px * blocks @ rotation)
    points = np.concatenate(junctions)
    return points[terrain.at(terrain.is_land & (terrain.slopes_deg < 20), points)]


def _roads(
    terrain: Terrain, ease: Floats, centres: Floats, streets: Floats, rng: np.random.Generator
) -> gpd.GeoDataFrame:
    rural = _scatter(ease**0.45 * np.exp(0.7 * _noise(ease.shape, 40, rng)), _RURAL_JUNCTIONS, rng)
    points = np.vstack([streets, rural])
    pairs, main = _network(points), _network(centres)
    steepness = terrain.at(terrain.slopes_deg, points[pairs[:, 0]]) + rng.normal(0, 8, len(pairs))
    minor = np.select(
        [pairs.min(axis=1) < len(streets), steepness < 3, steepness < 20],
        ["residential", "unclassified", "track"],
        "path",
    )
    major = rng.choice(
        ["motorway", "primary", "secondary", "tertiary"], len(main), p=[0.04, 0.2, 0.26, 0.5]
    )
    ends, classes = np.vstack([points[pairs], centres[main]]), np.r_[minor, major]
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    is_kept = terrain.at(terrain.is_land, ends.mean(axis=1)) & (lengths < 15_000 / _PIXEL_M)
    along = np.linspace(0, 1, 8)[:, None]
    lines = ends[:, None, 0] * (1 - along) + ends[:, None, 1] * along
    bend = lengths * np.where(classes == "residential", 0.02, 0.07)
    lines += rng.normal(size=lines.shape) * np.sin(np.pi * along) * bend[:, None, None]
    shapes = shapely.linestrings(terrain.metres(lines[is_kept].reshape(-1, 2)).reshape(-1, 8, 2))
    return gpd.GeoDataFrame({"highway": classes[is_kept]}, geometry=shapes, crs=terrain.grid.crs)


def _network(points: Floats) -> Ints:
    """The Urquhart graph, which has a road network's meshes: no triangle keeps its longest side."""
    corners = Delaunay(points).simplices.astype("i8")
    sides = np.sort(np.stack([corners, np.roll(corners, 1, axis=1)], axis=2), axis=2)
    lengths = np.linalg.norm(points[sides[..., 0]] - points[sides[..., 1]], axis=2)
    keys = sides[..., 0] * len(points) + sides[..., 1]
    kept = np.setdiff1d(keys, keys[np.arange(len(keys)), lengths.argmax(axis=1)])
    return np.column_stack(np.divmod(kept, len(points)))


def _forest(terrain: Terrain, streets: Floats, rng: np.random.Generator) -> Iterator[Geometries]:
    """On slopes below the tree line and away from streets, in patches whose size varies by area."""
    shape = terrain.heights.shape
    fineness = 1 / (1 + np.exp(-2 * _noise(shape, 150, rng)))
    odds = fineness * _noise(shape, 3, rng) + (1 - fineness) * _noise(shape, 11, rng)
    odds += 0.35 * _noise(shape, 70, rng) + np.minimum(terrain.slopes_deg, 25) / 22
    odds -= np.maximum(terrain.heights - 1650, 0) / 180
    built = np.zeros(shape, "f4")
    built[*streets.astype(int).T] = 1
    odds -= 8 * ndimage.uniform_filter(built, 5)
    is_forest = terrain.is_land & (odds > np.quantile(odds[terrain.is_land], 1 - _FOREST_SHARE))
    for tile in terrain.grid.whole.split(_POLYGON_PX):
        part = is_forest[tile.within(terrain.grid.whole)]
        placement: Affine = terrain.grid.transform(tile)
        found = features.shapes(part.astype("u1"), part, transform=placement)
        polygons = np.array([shapely.geometry.shape(outline) for outline, _ in found], object)
        yield shapely.simplify(polygons, 0.75 * _PIXEL_M)
