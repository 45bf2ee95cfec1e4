"""Each feature's files, checked, with the recipe that suits them and the user's options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import shapely

from sitekin.build.inputs import kinds
from sitekin.build.settings import BuildSettings
from sitekin.errors import InputError, OptionNeededError
from sitekin.features.registry import RECIPES, Recipe, further_recipe
from sitekin.io.fillers import refuse_doubtful_codes
from sitekin.io.osm.extract import Extract
from sitekin.io.raster.embedding_mosaic import EmbeddingMosaic, holds_embeddings, inspect_embeddings
from sitekin.io.raster.files import RasterFile, inspect_rasters, raster_addresses
from sitekin.io.raster.mosaic import Mosaic
from sitekin.io.raster.units import (
    as_numbers,
    distinct_values,
    holes_as_zero,
    metres_in,
    refuse_doubtful_holes,
)
from sitekin.io.source import Source, options_after
from sitekin.io.vector import attributes
from sitekin.io.vector.classes import Legend
from sitekin.io.vector.files import VectorFile, column_of, inspect_vector, is_vector
from sitekin.rasterize import shapes as burn
from sitekin.types import Note


@dataclass(frozen=True)
class FeatureInput:
    """The checked source of one feature."""

    recipe: Recipe
    names: list[str]
    rasters: tuple[Mosaic | EmbeddingMosaic, ...] = ()
    """One for each band."""
    vectors: tuple[VectorFile, ...] = ()
    fill: float | None = None
    complete: bool | None = None
    """For vectors: whether ground without shapes has none of the feature, if the user has said."""

    coverage: shapely.Geometry | None = None
    """For an extract's vectors: the ground in degrees where they are complete."""

    @property
    def name(self) -> str:
        """The feature's."""
        return self.recipe.feature.name

    @property
    def reach(self) -> shapely.Geometry:
        """The ground that it tells of, in degrees."""
        parts = [*self.rasters[:1], *self.vectors]
        return self.coverage or shapely.union_all([part.footprint for part in parts])


def inspect_files(settings: BuildSettings, note: Note) -> dict[str, FeatureInput]:
    """The features that have files of their own."""
    inputs = {}
    for name, source in settings.layers.items():
        with options_after(f"--set {name}."):
            inputs[name] = inspect_source(name, source, settings.crs, note)
    return inputs


def inspect_source(name: str, source: Source, crs: str | None, note: Note) -> FeatureInput:
    """One feature's files, in whichever form they are."""
    names, standard = [path.name for path in source.files], RECIPES.get(name)
    if not standard and is_embeddings(source):
        source.refuse_others("kind label crs pooling quantisation", "pixel embeddings")
        recipe = further_recipe(name, "embeddings", label=source.label, pooling=source.pooling)
        return FeatureInput(recipe, names, (inspect_embeddings(source.files, crs, source, note),))

    shapes = [path for path in source.files if holds_shapes(path)]
    rasters = [inspect_rasters(path, crs, source) for path in source.files if path not in shapes]
    recipe = standard or kinds.recipe_for(name, source, rasters, shapes, crs, note)
    if rasters and shapes and not recipe.merges:
        raise InputError(f"The files of {name} must all be rasters, or all be vectors.")
    allowed = "layer crs nodata fill unit" + " classes" * bool(recipe.legend)
    allowed += " band" * bool(rasters) + " attribute encoding decimal" * bool(shapes)
    if recipe.burn and not recipe.feature.is_classes if shapes else _is_of_numbers(recipe):
        allowed += " complete"
    allowed += " weights" * bool(shapes and recipe.legend)
    form = "vectors" if shapes else "rasters"
    source.refuse_others(allowed + " kind label" * (not standard), f"{name} from {form}")
    vectors = tuple(inspect_vector(path, recipe.kinds, crs, source) for path in shapes)
    if vectors:
        recipe = _weighing(recipe, source, vectors, note)
    for first, *_ in rasters:
        if first.codes and source.nodata is None:
            listed = ", ".join(f"{code:g}" for code in first.codes)
            note(f"{first.path.name}: {listed} was read as no data.")
    if rasters and _is_of_numbers(recipe):
        _check_numbers(rasters[0], source)
    mosaics = (_mosaic(recipe, source, rasters, note),) if rasters else ()
    return FeatureInput(recipe, names, mosaics, vectors, source.fill, source.complete)


def is_embeddings(source: Source) -> bool:
    """Whether the user says so or, failing that, the files do."""
    if source.kind == "embeddings" or source.pooling:
        # GDAL goes by content, and must not be led to open an uploaded table as a raster.
        for path in (path for path in source.files if path.is_file() and is_vector(path)):
            raise InputError(f"{path.name} is a vector file, and embeddings are rasters.")
    if source.kind or source.band:
        return source.kind == "embeddings"
    return bool(source.pooling) or all(map(holds_embeddings, source.files))


def holds_shapes(path: Path) -> bool:
    """Whether a file, a zip or a folder is to be read as vectors."""
    is_container = path.is_dir() or path.suffix.lower() == ".zip"
    return not (is_container and raster_addresses(path)) and is_vector(path)


def from_extract(
    extract: Extract, name: str, features: Sequence[str], note: Note
) -> dict[str, FeatureInput]:
    """Those of some features that an OpenStreetMap extract has."""
    inputs = {}
    for feature in features:
        recipe = RECIPES[feature]
        if feature in extract.files:
            shapes = inspect_vector(extract.files[feature], recipe.kinds, None)
            inputs[feature] = FeatureInput(
                recipe, [name], vectors=(shapes,), coverage=extract.coverage
            )
        elif recipe.legend:
            note(f"{name} has no {feature} here.")
    return inputs


def _is_of_numbers(recipe: Recipe) -> bool:
    """Whether its rasters are of a subject that says nothing of their range or their holes."""
    return recipe.from_rasters is as_numbers


def _check_numbers(files: list[RasterFile], source: Source) -> None:
    if source.nodata is None:
        refuse_doubtful_codes(source.name, distinct_values(files))
    if source.fill is None and source.complete is None:
        refuse_doubtful_holes(files)


def _mosaic(recipe: Recipe, source: Source, rasters: list[list[RasterFile]], note: Note) -> Mosaic:
    files = [file for group in rasters for file in group]
    if source.complete and _is_of_numbers(recipe):
        return replace(as_numbers(files, note), convert=holes_as_zero)
    if source.classes:
        return replace(recipe.from_rasters(files, note, source.classes), greatest=recipe.merges)
    # Two masks to be merged need not mark their pixels alike, so each is read by itself.
    groups = rasters if recipe.merges else [files]
    return Mosaic.merged([recipe.from_rasters(group, note) for group in groups])


def _weighing(recipe: Recipe, source: Source, vectors: Sequence[VectorFile], note: Note) -> Recipe:
    """The recipe with the user's column in place of the usual classes."""
    first, name = vectors[0].first_batch(), recipe.feature.name
    weights = dict.fromkeys(source.classes, 1.0) | source.weights
    if not source.attribute:
        if recipe.legend and not weights:
            return recipe
        columns = first.columns.drop("geometry")
        raise OptionNeededError(
            f"Which column of {source.name} holds the {'classes' if weights else 'values'} for "
            f"{name}? It has: {', '.join(columns) or 'none'}.",
            "attribute",
            next(iter(columns), "name"),
        )
    column, *_ = (column_of(each.first_batch(), source.attribute, each.path) for each in vectors)
    if recipe.feature.is_classes:
        classes = recipe.feature.own[0].classes
        return replace(recipe, amounts=partial(attributes.class_numbers, source.attribute, classes))
    if weights and recipe.legend:
        weights = attributes.present_classes(vectors, source.attribute, weights, note)
        return replace(recipe, legend=Legend.stated(recipe.kinds, source.attribute, weights))
    return _with_numbers(recipe, source, vectors, column, note)


def _with_numbers(
    recipe: Recipe, source: Source, vectors: Sequence[VectorFile], column: pd.Series, note: Note
) -> Recipe:
    """The column as heights, as each polygon's cover, or as a factor of each shape's density."""
    is_cover, factor = recipe.burn is burn.cover_percent, 1.0
    # Codes look like amounts, so a column only counts as cover or as a road's weight if it is said.
    is_plain = not recipe.legend or recipe.burn is burn.density or (is_cover and source.unit == "%")
    if not (is_plain and attributes.holds_numbers(column)):
        seen = ", ".join(column.dropna().astype(str).unique()[:12])
        problem = f"The column {column.name} of {source.name} holds {seen or 'nothing'}."
        if not recipe.legend:
            raise InputError(f"{problem} {recipe.feature.label} needs a column of numbers.")
        percent = " If they are percentages of cover, give the unit %." * is_cover
        raise OptionNeededError(
            f"{problem}{percent} Which of these count?", "classes", column.iloc[0]
        )
    if recipe.relative and not (factor := metres_in(source.unit or "")):
        raise InputError(f"Heights must be in metres or feet, not in {source.unit!r}.")
    numbers = attributes.Numbers.of(vectors, source, factor, note, may_be_negative=recipe.relative)
    if is_cover:
        return replace(recipe, amounts=numbers, burn=partial(burn.zone_values, gaps=0))
    if recipe.burn is burn.density:
        return replace(recipe, amounts=numbers, burn=partial(burn.density, are_amounts=True))
    return replace(recipe, amounts=numbers)
