"""How each feature's layer is made. Nothing else in the build tells the features apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sitekin.encoders.config import Training, TrainingOptions
from sitekin.features import measures as features
from sitekin.features import sampling
from sitekin.features.measures import CLASS, Feature, Measure
from sitekin.io.raster import units
from sitekin.io.raster.mosaic import Mosaic
from sitekin.io.vector import classes
from sitekin.io.vector.classes import Legend
from sitekin.io.vector.files import GeometryKind
from sitekin.io.vector.shapes import Amounts
from sitekin.rasterize import shapes as burn
from sitekin.rasterize.layers import Rasterizer
from sitekin.types import Floats


@dataclass(frozen=True)
class Recipe:
    """From a feature's files to its layer, its cell values and its kind of encoder."""

    feature: Feature
    from_rasters: Callable[..., Mosaic]
    """Takes files and a Note and, if the recipe has a legend, the class codes that count."""
    step: float = 0
    """Values are rounded to this power of two, far below their accuracy, so that they compress."""
    kinds: tuple[GeometryKind, ...] = tuple(GeometryKind)
    legend: Legend | None = None
    amounts: Amounts | None = None
    """Gives each shape's weight, in place of the legend."""
    burn: Rasterizer | None = None
    """Without one, the amounts are interpolated."""
    window_value: Callable[[Floats, sampling.CellPixels], Floats] = sampling.window_mean
    own_values: Callable[[Floats, sampling.CellPixels], list[Floats]] = sampling.plain_values
    relative: bool = False
    skewed: bool = False
    merges: bool = False
    """Of several files, the greatest value counts. Otherwise it is the first that has data."""
    is_network: bool = False
    """It is found wherever people live, so where a dense file of it stops, the file has ended."""
    pooling: str | None = None
    """For pixel embeddings."""

    @property
    def is_pooled(self) -> bool:
        """Whether its windows are pooled and projected, rather than given to a network."""
        return bool(self.pooling) or self.feature.is_classes

    def training(self, method: TrainingOptions, seed: int) -> Training:
        """How this feature's encoder is trained under a method."""
        return method.training(self.feature.name, seed, relative=self.relative, skewed=self.skewed)


RECIPES = {
    recipe.feature.name: recipe
    for recipe in (
        Recipe(
            features.TOPOGRAPHY,
            units.as_elevation,
            step=2**-4,
            kinds=(GeometryKind.POINTS, GeometryKind.LINES),
            own_values=sampling.terrain_values,
            relative=True,
        ),
        Recipe(
            features.WATER,
            partial(units.as_presence, "water"),
            step=2**-12,
            legend=classes.WATER,
            burn=burn.wet,
            skewed=True,
            merges=True,
        ),
        Recipe(
            features.VEGETATION,
            partial(units.as_cover, "trees"),
            step=2**-3,
            kinds=classes.TREES.kinds,
            legend=classes.TREES,
            burn=burn.cover_percent,
            merges=True,
        ),
        Recipe(
            features.ROADS,
            units.as_road_density,
            step=2**-5,
            kinds=classes.ROADS.kinds,
            legend=classes.ROADS,
            burn=burn.road_density,
            own_values=sampling.road_values,
            is_network=True,
            skewed=True,
        ),
    )
}
LAND_COVER = replace(
    RECIPES["vegetation"],
    feature=replace(
        features.VEGETATION, own=(*features.VEGETATION.own, features.BUILT_UP, features.SETTLED)
    ),
    own_values=sampling.cover_values,
)
"""Vegetation whose second band is built-up land."""

_DESCRIPTIONS = {
    "value": "How high it is, and how it varies around the site.",
    "cover": "How much ground it covers, and whether that is whole or in patches.",
    "density": "How much of it there is, and how it is laid out.",
    "distance": "How near it is, and how it lies around the site.",
    "classes": "The share of each class around the site.",
    "embeddings": "All that a model has learned of the ground around the site.",
}


def further_recipe(
    name: str,
    kind: str,
    *,
    label: str | None = None,
    unit: str = "",
    shapes: GeometryKind | None = None,
    class_names: tuple[str, ...] = (),
    pooling: str | None = None,
) -> Recipe:
    """The recipe for a layer of the user's.

    Args:
        name: The feature's.
        kind: One of `LAYER_KINDS`.
        label: What the dashboard calls it.
        unit: Of its values, where the kind does not fix that.
        shapes: The kind of shape that is drawn, if the files are vectors.
        class_names: For classes that have no codes of their own.
        pooling: For embeddings.
    """
    label = label or name.replace("_", " ").capitalize()
    unit = {"cover": "%", "distance": "km"}.get(kind, unit)
    heading = f"To {label[0].lower()}{label[1:]}" if kind == "distance" else label
    window, own = Measure(name, heading, unit), Measure(f"{name}_here", heading, unit)
    if kind == "classes":
        window = Measure(name, f"{label} variety", "")
        own = replace(own, unit=CLASS, classes=class_names)
    if kind == "embeddings":
        window, own = (replace(each, label=f"{label}, main axis") for each in (window, own))
    feature = Feature(name, label, _DESCRIPTIONS[kind], window, (own,), kind == "distance")
    kinds = tuple(GeometryKind) if shapes is None or kind == "distance" else (shapes,)
    plain, any_shape = (
        Recipe(feature, units.as_numbers, kinds=kinds),
        Legend(kinds, (), {}),
    )
    if kind in ("cover", "distance"):
        like, read = {
            "cover": (RECIPES["vegetation"], units.as_cover),
            "distance": (RECIPES["water"], units.as_presence),
        }[kind]
        from_rasters = partial(read, label)
        return replace(
            like, feature=feature, from_rasters=from_rasters, kinds=kinds, legend=any_shape
        )
    if kind == "density":
        return replace(plain, legend=any_shape, burn=burn.density, skewed=True)
    if kind == "classes":
        return replace(
            plain,
            from_rasters=units.as_classes,
            burn=burn.zone_values,
            window_value=sampling.class_variety,
            own_values=sampling.class_values,
        )
    if kind == "embeddings":
        return replace(plain, pooling=pooling or "stats")
    return replace(plain, burn=burn.zone_values if shapes == GeometryKind.POLYGONS else None)
