"""Checking a build's files and deciding its region, before any long work begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import shapely

from sitekin.build.recipes import RECIPES, Recipe
from sitekin.build.settings import Settings
from sitekin.errors import InputError
from sitekin.grid.globe import area_km2, bearing_and_km
from sitekin.grid.pixels import WINDOW_PX
from sitekin.layers.osm import Extract
from sitekin.layers.rasters import Mosaic, inspect_raster, raster_addresses, refuse_stacked
from sitekin.layers.vectors import Kind, VectorFile, inspect_vector, is_vector
from sitekin.types import Note

LONGEST_SIDE_KM = 2_000
MOST_PIXELS = 2e9
_LEAST_SPAN = 0.6
_VECTOR_SUFFIXES = (".shp", ".geojson", ".json", ".kml", ".fgb", ".parquet", ".geoparquet")


@dataclass(frozen=True)
class Input:
    """The checked source of one feature."""

    recipe: Recipe
    names: list[str]
    data: Mosaic | VectorFile
    coverage: shapely.Geometry | None = None
    """For vectors: the ground in degrees where they are complete, if that is not everywhere."""


def inspect_files(settings: Settings, note: Note) -> dict[str, Input]:
    """The features that have files of their own."""
    return {
        name: _inspect(RECIPES[name], paths, settings, note)
        for name, paths in settings.layers.items()
    }


def add_extract(
    inputs: dict[str, Input], extract: Extract, name: str, note: Note
) -> dict[str, Input]:
    """The inputs, with the extract for each feature that has no file, in the features' order."""
    joined = {}
    for feature, recipe in RECIPES.items():
        if feature in inputs:
            joined[feature] = inputs[feature]
        elif recipe.legend and feature in extract.files:
            shapes = inspect_vector(extract.files[feature], recipe.legend.kinds, None)
            joined[feature] = Input(recipe, [name], shapes, extract.coverage)
        elif recipe.legend:
            note(f"{name} has no {feature}, so the atlas goes without.")
    return joined


def stated_region(settings: Settings) -> shapely.Geometry | None:
    """The region of --bbox or --boundary, in degrees."""
    if settings.bbox:
        return shapely.box(*settings.bbox)
    if settings.boundary:
        outlines = inspect_vector(settings.boundary, [Kind.POLYGONS], settings.crs).read()
        if outlines.empty:
            raise InputError(f"{settings.boundary.name} holds no polygons to use as a boundary.")
        return outlines.union_all()
    return None


def covered_region(inputs: Sequence[Input]) -> shapely.Geometry:
    """The ground that the rasters span or, without any, the box around the vectors."""
    if rasters := [source for source in inputs if isinstance(source.data, Mosaic)]:
        region = shapely.union_all([source.data.footprint for source in rasters])
        apart = [s for s in rasters if not s.data.footprint.intersects(rasters[0].data.footprint)]
        if apart:
            raise _elsewhere(apart[0], rasters[0].data.footprint)
        return region
    return shapely.union_all([source.data.footprint for source in inputs]).envelope


def check_region(
    region: shapely.Geometry, inputs: Sequence[Input], pixel_m: float, note: Note
) -> None:
    """Refuses a region that is too large, or that an input does not reach."""
    if region.area == 0:
        raise InputError("The inputs cover no area. Give the region with --boundary or --bbox.")
    west, _, east, _ = region.bounds
    if east - west > 180 or east > 180.01:
        raise InputError(
            "The region crosses the antimeridian or spans half the globe. "
            "Choose a part on one side with --bbox or --boundary."
        )
    sides = _sides_km(region)
    if max(sides) > LONGEST_SIDE_KM or sides[0] * sides[1] * 1e6 / pixel_m**2 > MOST_PIXELS:
        raise InputError(
            f"The region is {sides[0]:,.0f} × {sides[1]:,.0f} km. An atlas may be "
            f"{LONGEST_SIDE_KM:,} km across and hold {MOST_PIXELS:,.0f} pixels. "
            "Choose a part with --bbox or --boundary."
        )
    for source in inputs:
        is_vector_file = isinstance(source.data, VectorFile) and source.coverage is None
        if is_vector_file and source.recipe.feature.is_distance:
            continue  # water beside the region counts too
        reach = source.coverage or source.data.footprint
        if not reach.intersects(region):
            raise _elsewhere(source, region)
        span = area_km2(reach & region) / area_km2(region)
        if is_vector_file and span < _LEAST_SPAN:
            note(
                f"{source.names[0]} spans only {span:.0%} of the region. A vector file cannot mark "
                f"missing data, so the rest counts as having no {source.recipe.feature.name}. "
                "If it is not mapped there, narrow the region with --boundary or --bbox."
            )


def _inspect(recipe: Recipe, paths: Sequence[Path], settings: Settings, note: Note) -> Input:
    names = [path.name for path in paths]
    rasters = {path: raster_addresses(path) for path in paths}
    if len(paths) == 1 and _is_vector(paths[0], bool(rasters[paths[0]])):
        if recipe.legend is None:
            raise InputError(
                f"{names[0]} is a vector file, and {recipe.feature.name} needs a raster. "
                "Interpolate contours or spot heights to an elevation model first."
            )
        return Input(recipe, names, inspect_vector(paths[0], recipe.legend.kinds, settings.crs))
    for path in (path for path in paths if not rasters[path]):
        raise InputError(f"{path} holds no rasters, such as .tif or .hgt files.")
    if recipe.legend and paths[0].suffix.lower() in _VECTOR_SUFFIXES:
        inspect_vector(paths[0], recipe.legend.kinds, settings.crs)  # says why it is unreadable

    files = []
    for path, found in rasters.items():
        files += (its := [inspect_raster(*raster, settings.crs) for raster in found])
        refuse_stacked(path, its)
    mosaic = recipe.from_rasters(files, note)
    width, height = _sides_km(mosaic.footprint)
    if min(width, height) < (window_km := WINDOW_PX * settings.pixel_m / 1000) * 0.99:
        raise InputError(
            f"{names[0]} covers {width:.2f} × {height:.2f} km, which is smaller than the "
            f"{window_km:g} km window that describes one cell. "
            "Give a larger raster, or a smaller --pixel-m."
        )
    return Input(recipe, names, mosaic)


def _is_vector(path: Path, holds_rasters: bool) -> bool:
    if path.is_dir() or path.suffix.lower() == ".zip":
        return not holds_rasters and is_vector(path)
    return is_vector(path)


def _sides_km(area: shapely.Geometry) -> tuple[float, float]:
    west, south, east, north = area.bounds
    lat = (south + north) / 2
    _, per_degree = bearing_and_km(lat=lat, lon=0, to_lat=lat, to_lon=1)
    _, height = bearing_and_km(lat=south, lon=0, to_lat=north, to_lon=0)
    return float(per_degree) * (east - west), float(height)


def _elsewhere(source: Input, region: shapely.Geometry) -> InputError:
    def box(area: shapely.Geometry) -> str:
        return ",".join(f"{edge:.3f}" for edge in area.bounds)

    return InputError(
        f"{source.names[0]} ({box(source.coverage or source.data.footprint)}) does not overlap the "
        f"region ({box(region)}, as W,S,E,N). Check the files and their coordinate systems."
    )
