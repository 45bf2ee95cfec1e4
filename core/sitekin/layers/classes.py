"""Which shapes count as roads, water and trees, and for how much.

The class names are OpenStreetMap's, with those of the datasets that are derived from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from sitekin.layers.vectors import Kind

_CLASS_COLUMNS = ("fclass", "class", "road_class", "type", "kind", "category")


@dataclass(frozen=True)
class Legend:
    """The weight of each class of shape in a layer; 0 leaves a class out."""

    kinds: tuple[Kind, ...]
    tags: tuple[str, ...]
    """The OpenStreetMap keys that hold its classes."""
    weights: Mapping[str, float]
    unknown: float = 0
    """The weight of a class that is not listed."""
    is_stated: bool = False
    """The user named the column and its classes, so nothing is assumed of them."""

    @classmethod
    def stated(cls, kinds: tuple[Kind, ...], column: str, weights: Mapping[str, float]) -> "Legend":
        """The user's own legend."""
        names = class_names(pd.Series(list(weights)))
        table = dict(zip(names, weights.values(), strict=True))
        return cls(kinds, (column.strip().lower(),), table, is_stated=True)

    def classes(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's class, or "". Of several, the heaviest known one counts."""
        columns = [name for name in self.tags if name in frame]
        columns = columns or [name for name in _CLASS_COLUMNS if name in frame]
        best, most = pd.Series("", index=frame.index), pd.Series(-2.0, index=frame.index)
        for column in columns:
            names = class_names(frame[column])
            if not self.is_stated:
                names = names.str.replace(r"_(link|grade\d|intermittent)$", "", regex=True)
            weights = names.map({"": -2, **self.weights}).astype(float).fillna(-1)
            best, most = best.mask(weights > most, names), most.clip(lower=weights)
        return best


def class_names(column: pd.Series) -> pd.Series:
    """A column as text in which case, spacing and a code's form (311, 311.0, 0311) do not show."""
    names = column.astype("string").fillna("").str.strip().str.lower()
    names = names.str.replace(r"^0*(\d+?)(\.0*)?$", r"\1", regex=True)
    return names.str.replace(r"[ -]", "_", regex=True)


def _each(weight: float, names: str) -> dict[str, float]:
    return dict.fromkeys(names.split(), weight)


STREET = 1.0
"""The weight of a residential street, and of every shape in a file without classes."""
LEAST_ROAD = 0.5
"""Ways of less weight, which are tracks and paths, are not roads for everyday traffic."""
RIVER = 2.0
"""The weight of a wide watercourse. For water, weights only set how lines are drawn on maps."""

_TREES = "forest wood woods woodland tree trees tree_cover"
_WATER = "water lake pond reservoir basin lagoon riverbank sea ocean stream tidal_channel"
_OPEN_LAND = (
    "scrub shrub heath grass grassland meadow crop cropland farmland farmyard orchard vineyard "
    "allotments park cemetery residential commercial industrial retail urban quarry bare_rock "
    "scree sand snow glacier wetland"
)

ROADS = Legend(
    (Kind.LINES,),
    ("highway",),
    {
        **_each(3.0, "motorway"),
        **_each(2.5, "trunk"),
        **_each(2.0, "primary"),
        **_each(1.5, "secondary"),
        **_each(1.25, "tertiary"),
        **_each(STREET, "residential street unclassified living_street road minor busway"),
        **_each(LEAST_ROAD, "service pedestrian street_limited"),
        **_each(0.25, "track"),
        **_each(0.1, "path footway footpath trail cycleway bridleway steps"),
        **_each(0, "proposed construction abandoned disused razed platform corridor elevator"),
        **_each(0, "raceway via_ferrata rail ferry"),
    },
    unknown=STREET,
)
WATER = Legend(
    (Kind.POINTS, Kind.LINES, Kind.POLYGONS),
    ("waterway", "natural", "landuse"),
    {
        **_each(1.0, _WATER),
        **_each(RIVER, "river canal coastline"),
        **_each(0, f"ditch drain dam weir pressurised {_TREES} {_OPEN_LAND}"),
    },
)
TREES = Legend(
    (Kind.POLYGONS,),
    ("natural", "landuse", "landcover"),
    {**_each(1.0, _TREES), **_each(0, f"river canal {_WATER} {_OPEN_LAND}")},
)
