"""The plan that every stage of a build works from, and where the stages' files go."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from sitekin.atlas import manifest as files
from sitekin.atlas.writer import Draft
from sitekin.build import inputs as checks
from sitekin.build.inputs import Input
from sitekin.build.recipes import Recipe
from sitekin.build.settings import Settings
from sitekin.errors import InputError
from sitekin.grid.pixels import DEGREES, MARGIN_PX, Grid, Tile, reproject
from sitekin.layers.names import as_places, read_places, read_towns
from sitekin.layers.osm import read_extract
from sitekin.layers.rasters import Mosaic
from sitekin.layers.shapes import Shapes, store_shapes
from sitekin.types import Note

WATER_REACH_PX = 1024
"""How far beyond the grid water is looked for."""
_PLACE_REACH_DEG = 0.05


@dataclass(frozen=True)
class LayerPlan:
    """One feature's part of a build. Workers are sent this and nothing larger."""

    recipe: Recipe
    names: list[str]
    source: Mosaic | Shapes
    coverage: shapely.Geometry | None
    """Where shapes are complete, in metres; None for everywhere."""
    grid: Grid
    folder: Path
    scratch: Path

    def piece(self, stage: str, tile: Tile) -> Path:
        """The file that a stage writes for a tile."""
        return self.scratch / f"{stage}_{tile.name}.npy"


@dataclass(frozen=True)
class Plan:
    """A whole build."""

    region: shapely.Geometry
    """In degrees."""
    grid: Grid
    tiles: list[Tile]
    """Those in or near the region."""
    layers: list[LayerPlan]
    towns: gpd.GeoDataFrame
    places: pd.DataFrame


def make_plan(settings: Settings, draft: Draft, note: Note) -> Plan:
    """Checks every input, and brings the vectors into the grid's CRS."""
    inputs = checks.inspect_files(settings, note)
    region = checks.stated_region(settings)
    towns, places = settings.towns, settings.places
    if settings.osm:
        extract = read_extract(settings.osm, draft.scratch, note)
        inputs = checks.add_extract(inputs, extract, settings.osm.name, note)
        region = region or extract.land
        towns, places = towns or extract.files.get("towns"), places or extract.files.get("places")
    sources = list(inputs.values())
    region = region or checks.covered_region(sources)
    checks.check_region(region, sources, settings.pixel_m, note)

    grid = Grid.around(region, settings.pixel_m)
    near = reproject(region, DEGREES, grid.crs)
    shapely.prepare(near)
    tiles = [
        tile
        for tile in grid.whole.split(settings.tile_px)
        if near.intersects(shapely.box(*grid.bounds(tile.grown(MARGIN_PX))))
    ]
    named = _read_names(towns, places, region, settings, note)
    layers = [_plan_layer(source, grid, draft, note) for source in sources]
    return Plan(region, grid, tiles, layers, *named)


def _read_names(
    towns_file: Path | None,
    places_file: Path | None,
    region: shapely.Geometry,
    settings: Settings,
    note: Note,
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    towns = gpd.GeoDataFrame({"name": pd.Series(dtype=str)}, geometry=[], crs=DEGREES)
    if towns_file:
        towns = read_towns(towns_file, region, settings.crs, note)
    places = as_places(towns[:0])
    if places_file:
        places = read_places(places_file, region.envelope.buffer(_PLACE_REACH_DEG), settings.crs)
    for given, found in [(settings.towns, towns), (settings.places, places)]:
        if given and found.empty:
            raise InputError(
                f"Nothing named in {given.name} lies in the region. Check the file, "
                "its coordinate system, and that latitude and longitude are not swapped."
            )
    if towns.empty and places.empty:
        note("There are no place names, so sites are named by their coordinates. See --places.")
    return towns, places


def _plan_layer(source: Input, grid: Grid, draft: Draft, note: Note) -> LayerPlan:
    recipe = source.recipe
    folder, scratch = (parent / recipe.feature.name for parent in (draft.folder, draft.scratch))
    folder.mkdir()
    scratch.mkdir()
    data = source.data
    if isinstance(data, Mosaic):
        return LayerPlan(recipe, source.names, data, None, grid, folder, scratch)

    assert recipe.legend
    near = grid.outline(
        grid.whole.grown(WATER_REACH_PX if recipe.feature.is_distance else MARGIN_PX)
    )
    shapes = store_shapes(
        data, source.names[0], recipe.legend, grid, near, folder / files.SHAPES, note
    )
    coverage = source.coverage and reproject(source.coverage, DEGREES, grid.crs)
    return LayerPlan(recipe, source.names, shapes, coverage, grid, folder, scratch)
