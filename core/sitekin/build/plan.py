"""The plan that every stage of a build works from, and where the stages' files go."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from sitekin.atlas import manifest as files
from sitekin.atlas.writer import Draft
from sitekin.build import region as regions
from sitekin.build.extracts import split_extracts
from sitekin.build.inputs import Input, from_extract
from sitekin.build.preflight import Checked
from sitekin.build.recipes import RECIPES, Recipe
from sitekin.build.stages import Stages
from sitekin.errors import InputError
from sitekin.features import in_order
from sitekin.grid.pixels import DEGREES, DISTANCE_REACH_PX, MARGIN_PX, Grid, Tile, reproject
from sitekin.layers import osm
from sitekin.layers.embedding_mosaic import EmbeddingMosaic
from sitekin.layers.osm import Extract, read_extract
from sitekin.layers.pixels import Bands, Burnt, Filled, Greatest, Pixels
from sitekin.layers.shapes import Shapes, store_amounts, store_shapes
from sitekin.layers.surface import Surface, interpolate
from sitekin.storage import durably
from sitekin.types import Note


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

    def load(self, stage: str, tile: Tile) -> np.ndarray:
        """What it holds."""
        return np.load(self.piece(stage, tile))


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


def make_plan(checked: Checked, draft: Draft, stages: Stages, note: Note) -> Plan:
    """Splits the extracts, and brings the vectors into the grid's CRS."""
    settings, downloads, region = checked.settings, checked.downloads, checked.region
    extract = None
    if downloads.extracts:
        read = downloads.extract_reader()
        extract = split_extracts("Reading OpenStreetMap", read, draft.scratch, stages, note)
    inputs = checked.inputs | downloads.inputs(extract, note)
    if extract and region and not checked.grid:
        region = _land_of(region, extract)
    if settings.osm:
        read = partial(read_extract, settings.osm)
        extract = split_extracts("Reading the extract", read, draft.scratch, stages, note)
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
    sources = [inputs[name] for name in in_order(inputs)]
    layers = [_plan_layer(source, region, grid, draft) for source in sources]
    tasks = [(source, grid, draft) for source in sources if source.vectors]
    for text in chain(*stages.map("Reading shapes", _prepare_vectors, tasks)):
        note(text)
    owed = [osm.CREDIT] * bool(extract or settings.place)
    owed += [*(order.service.credit for order in downloads.all), *settings.credits]
    return Plan(region, grid, tiles, layers, extract, list(dict.fromkeys(owed)))


def _land_of(region: shapely.Geometry, extract: Extract) -> shapely.Geometry:
    """Boundaries often take in territorial waters, whose cells would all be alike."""
    if (land := region - extract.sea).area == 0:
        raise InputError("The region lies in the sea. Choose one with land in it.")
    return land


def _plan_layer(source: Input, region: shapely.Geometry, grid: Grid, draft: Draft) -> LayerPlan:
    recipe = source.recipe
    folder, scratch = (parent / recipe.feature.name for parent in (draft.folder, draft.scratch))
    folder.mkdir(exist_ok=True)
    scratch.mkdir(exist_ok=True)
    parts: list[Pixels] = [
        each.with_axis(grid, region) if isinstance(each, EmbeddingMosaic) else each
        for each in source.rasters
    ]
    if len(parts) > 1:
        parts = [Bands(tuple(parts))]
    if source.vectors:
        file = _prepared_file(source, draft)
        parts.append(Burnt(Shapes(file), recipe.burn) if recipe.burn else Surface(file))
    pixels = parts[0] if len(parts) == 1 else Greatest(tuple(parts))
    if source.fill is not None:
        pixels = Filled(pixels, source.fill)
    coverage = source.coverage and reproject(source.coverage, DEGREES, grid.crs)
    return LayerPlan(recipe, source.names, pixels, coverage, grid, folder, scratch)


def _prepared_file(source: Input, draft: Draft) -> Path:
    recipe, name = source.recipe, source.recipe.feature.name
    if not recipe.burn:
        return draft.scratch / name / "surface.tif"
    # A base map takes shapes for the whole layer, so those that are only a part stay out.
    is_whole = not recipe.amounts and (not source.rasters or recipe.feature.is_distance)
    return (draft.folder if is_whole else draft.scratch) / name / files.SHAPES


def _prepare_vectors(source: Input, grid: Grid, draft: Draft) -> list[str]:
    notes: list[str] = []
    with durably(_prepared_file(source, draft)) as file:
        shapes = _store(source, grid, file.with_name(files.SHAPES), notes.append)
        if not source.recipe.burn:
            interpolate(shapes, source.names[0], grid, file)
    return notes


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
