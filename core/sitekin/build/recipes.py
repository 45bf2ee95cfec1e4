"""How each feature's layer is made. Nothing else in the build tells the features apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sitekin import features
from sitekin.grid.pixels import Grid, Tile
from sitekin.layers import burn, classes, measures, raster_meaning
from sitekin.layers.rasters import Mosaic, RasterFile
from sitekin.layers.shapes import Shapes
from sitekin.methods import Method, Training
from sitekin.types import Floats, Note


@dataclass(frozen=True)
class Recipe:
    """From a feature's files to its layer, its cell values and its kind of encoder."""

    feature: features.Feature
    from_rasters: Callable[[Sequence[RasterFile], Note], Mosaic]
    step: float
    """Values are rounded to this power of two, far below their accuracy, so that they compress."""
    legend: classes.Legend | None = None
    burn: Callable[[Shapes, Grid, Tile], Floats] | None = None
    own_values: Callable[[Floats, measures.Spots], list[Floats]] = measures.plain_values
    relative: bool = False
    skewed: bool = False

    def training(self, method: Method, seed: int) -> Training:
        """How this feature's encoder is trained under a method."""
        return method.training(self.feature.name, seed, relative=self.relative, skewed=self.skewed)


RECIPES = {
    recipe.feature.name: recipe
    for recipe in (
        Recipe(
            features.TOPOGRAPHY,
            raster_meaning.as_elevation,
            step=2**-4,
            own_values=measures.terrain_values,
            relative=True,
        ),
        Recipe(
            features.WATER,
            raster_meaning.as_water,
            step=2**-12,
            legend=classes.WATER,
            burn=burn.wet,
            skewed=True,
        ),
        Recipe(
            features.VEGETATION,
            raster_meaning.as_tree_cover,
            step=2**-3,
            legend=classes.TREES,
            burn=burn.cover_percent,
        ),
        Recipe(
            features.ROADS,
            raster_meaning.as_road_density,
            step=2**-5,
            legend=classes.ROADS,
            burn=burn.road_density,
            own_values=measures.road_values,
            skewed=True,
        ),
    )
}
