"""The plan that every stage of a build works from, and where the stages' files go."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from sitekin.atlas import manifest as files
from sitekin.atlas.writer import Draft
from sitekin.build import region as regions
from sitekin.build.inputs import Input, from_extract
from sitekin.build.preflight import Checked
from sitekin.build.recipes import RECIPES, Recipe
from sitekin.errors import InputError
from sitekin.features import in_order
from sitekin.grid.pixels import DEGREES, DISTANCE_REACH_PX, MARGIN_PX, Grid, Tile, reproject
from sitekin.layers import osm
from sitekin.layers.embedding_mosaic import EmbeddingMosaic
from sitekin.layers.osm import Extract, read_extract
from sitekin.layers.pixels import Bands, Burnt, Filled, Greatest, Pixels
from sitekin.layers.shapes import Shapes, store_amounts, store_shapes
from sitekin.layers.surface import interpolate
from sitekin.types import Note, Progress


@dataclass(frozen=True)
class LayerPlan:
    """One feature's part of a build. Workers are sent this and nothing larger."""

    recipe: Recipe
    names: list[str]
    source: Pixels
    coverage: shapely.Geometry | None
    """Where shapes are complete, in metres; None for everywhere."""
    grid: Grid
    folder: Path
    scratch: Path

    @property
    def name(self) -> str:
        """The feature's."""
        return self.recipe.feature.name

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
    extract: Extract | None
    credits: list[str]


def make_plan(checked: Checked, draft: Draft, progress: Progress, note: Note) -> Plan:
    """Fetches and splits what is needed, and brings the vectors into the grid's CRS."""
    settings, downloads, region = checked.settings, checked.downloads, checked.region
    downloads.fetch(progress)
    extract = downloads.read_extracts(draft.scratch, progress, note)
    inputs = checked.inputs | downloads.inputs(extract, note)
    if extract and region and not checked.grid:
        region = _land_of(region, extract)
    if settings.osm:
        extract = read_extract(settings.osm, draft.scratch, note, progress)
        missing = [name for name in RECIPES if name not in inputs]
        inputs |= from_extract(extract, settings.osm.name, missing, note)
        region = region or extract.land
        regions.check_size(region, settings.pixel_m)
        regions.check_overlap(region, inputs.values(), note)
    assert region
    if not inputs:
        raise InputError("None of the features that were asked for is mapped in this region.")

    grid = checked.grid or Grid.around(region, settings.pixel_m)
    near = reproject(region, DEGREES, grid.crs)
    shapely.prepare(near)
    tiles = [
        tile
        for tile in grid.whole.split(settings.tile_px)
        if near.intersects(shapely.box(*grid.bounds(tile.grown(MARGIN_PX))))
    ]
    layers: list[LayerPlan] = []
    for name in in_order(inputs):
        progress("Reading inputs", len(layers), len(inputs))
        layers.append(_plan_layer(inputs[name], region, grid, draft, note))
    progress("Reading inputs", len(layers), len(inputs))
    owed = [osm.CREDIT] * bool(extract or settings.place)
    owed += [*(order.service.credit for order in downloads.all), *settings.credits]
    return Plan(region, grid, tiles, layers, extract, list(dict.fromkeys(owed)))


def _land_of(region: shapely.Geometry, extract: Extract) -> shapely.Geometry:
    """Boundaries often take in territorial waters, whose cells would all be alike."""
    if (land := region - extract.sea).area == 0:
        raise InputError("The region lies in the sea. Choose one with land in it.")
    return land


def _plan_layer(
    source: Input, region: shapely.Geometry, grid: Grid, draft: Draft, note: Note
) -> LayerPlan:
    recipe = source.recipe
    folder, scratch = (parent / recipe.feature.name for parent in (draft.folder, draft.scratch))
    folder.mkdir()
    scratch.mkdir()
    parts: list[Pixels] = [
        each.with_axis(grid, region) if isinstance(each, EmbeddingMosaic) else each
        for each in source.rasters
    ]
    if len(parts) > 1:
        parts = [Bands(tuple(parts))]
    if source.vectors:
        # A base map takes shapes for the whole layer, so those that are only a part stay out.
        is_whole = recipe.burn and not recipe.amounts and (not parts or recipe.feature.is_distance)
        shapes = _store(source, grid, (folder if is_whole else scratch) / files.SHAPES, note)
        burn = recipe.burn
        parts.append(
            Burnt(shapes, burn) if burn else interpolate(shapes, source.names[0], grid, scratch)
        )
    pixels = parts[0] if len(parts) == 1 else Greatest(tuple(parts))
    if source.fill is not None:
        pixels = Filled(pixels, source.fill)
    coverage = source.coverage and reproject(source.coverage, DEGREES, grid.crs)
    return LayerPlan(recipe, source.names, pixels, coverage, grid, folder, scratch)


def _store(source: Input, grid: Grid, path: Path, note: Note) -> Shapes:
    recipe = source.recipe
    looks_far = recipe.feature.is_distance or not recipe.burn
    near = grid.outline(grid.whole.grown(DISTANCE_REACH_PX if looks_far else MARGIN_PX))
    if near.bounds[2] - near.bounds[0] > 180:  # the reach crosses the antimeridian
        near = grid.outline(grid.whole)
    names = (
        source.names[-len(source.vectors) :] if source.coverage or source.rasters else source.names
    )
    for file, name in zip(source.vectors, names, strict=True):
        if recipe.amounts:
            store_amounts(file, recipe.amounts, grid, near, path, note, is_total=bool(recipe.burn))
        else:
            assert recipe.legend
            store_shapes(file, name, recipe.legend, grid, near, path, note)
    return Shapes(path)
