"""Which shapes count as roads, water and trees, and for how much.

The class names are OpenStreetMap's, with those of the datasets that are derived from it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from sitekin.io.vector.files import GeometryKind
from sitekin.io.vector.tags import (
    ROAD_KEYS,
    WATER_KEYS,
    Tags,
    class_name,
    tag_columns,
    values_in,
    why_no_road,
    why_no_water,
)

_CLASS_COLUMNS = ("fclass", "class", "road_class", "type", "kind", "category")
COASTLINE = "coastline"


@dataclass(frozen=True)
class Legend:
    """The weight of each class of shape in a layer; 0 leaves a class out."""

    kinds: tuple[GeometryKind, ...]
    keys: tuple[str, ...]
    """The OpenStreetMap keys that hold its classes."""
    weights: Mapping[str, float]
    unknown: float = 0
    """The weight of a class that is not listed."""
    veto: Callable[[Tags], str | None] | None = None
    veto_keys: tuple[str, ...] = ()
    """The further keys that `veto` reads."""
    is_stated: bool = False
    """The user named the column and its classes, so nothing is assumed of them."""

    @classmethod
    def stated(
        cls, kinds: tuple[GeometryKind, ...], column: str, weights: Mapping[str, float]
    ) -> "Legend":
        """The user's own legend."""
        table = {class_name(name): weight for name, weight in weights.items()}
        return cls(kinds, (column.strip().lower(),), table, is_stated=True)

    def weight_of(self, name: str) -> float:
        """Of what `class_of` gives."""
        return self.weights.get(name, self.unknown) if name else 0

    def class_of(self, tags: Tags, keys: Sequence[str] = ()) -> str:
        """An object's class, or "". Of several, the heaviest known one counts."""
        names = [name for key in keys or self.keys for name in self._names_in(tags(key))]
        return max(names, key=lambda name: self.weights.get(name, -1), default="")

    def why_not(self, tags: Tags) -> str:
        """Why an object does not count, whatever its class, or ""."""
        return (self.veto and self.veto(tags)) or ""

    def classify(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Each row's `class`, and the `veto` that leaves it out. Either may be ""."""
        table = tag_columns(frame, [*self.keys, *self.veto_keys])
        keys = [key for key in self.keys if key in table]
        if not keys:
            keys = [name for name in _CLASS_COLUMNS if name in frame]
            table = table.join(tag_columns(frame, keys))
        if table.columns.empty:
            return pd.DataFrame({"class": "", "veto": ""}, frame.index)
        # Millions of rows have a few dozen combinations of tags.
        combination, distinct = pd.MultiIndex.from_frame(table).factorize()
        objects = [dict(zip(table, row, strict=True)).get for row in distinct]
        read = [(self.class_of(each, keys), self.why_not(each)) for each in objects]
        return pd.DataFrame(read, columns=["class", "veto"]).take(combination).set_axis(frame.index)

    def _names_in(self, text: str | None) -> Sequence[str]:
        if not self.is_stated:
            return _osm_classes(text)
        return [whole] if (whole := class_name(text or "")) in self.weights else values_in(text)


@lru_cache(maxsize=4096)
def _osm_classes(text: str | None) -> tuple[str, ...]:
    """A slip road is of its road's class, and a track of any grade is a track."""
    return tuple(re.sub(r"_(link|grade\d)$", "", name) for name in values_in(text))


def class_names(column: pd.Series) -> pd.Series:
    """The `class_name` of each of a column's values."""
    texts = column.astype("string").fillna("")
    return texts.map({text: class_name(text) for text in texts.unique()}).astype("string")


def _each(weight: float, names: str) -> dict[str, float]:
    return dict.fromkeys(names.split(), weight)


STREET = 1.0
"""The weight of a residential street, and of every shape in a file without classes."""
LEAST_ROAD = 0.5
"""Ways of less weight, which are tracks and paths, are not roads for everyday traffic."""
RIVER = 2.0
"""The weight of a wide watercourse. For water, weights only set how lines are drawn on maps."""

_TREES = "forest wood woods woodland tree trees tree_cover"
_WATER = "water lake pond reservoir basin lagoon dock riverbank sea ocean"
_STREAMS, _RIVERS = "stream brook tidal_channel", "river canal"
WATERCOURSES = frozenset(f"{_STREAMS} {_RIVERS} {COASTLINE}".split())
"""The classes of water that OpenStreetMap draws as lines, even where those are closed."""
_DRY_BEDS = "wadi stream_intermittent river_intermittent"
_OPEN_LAND = (
    "scrub shrub heath grass grassland meadow crop cropland farmland farmyard orchard vineyard "
    "allotments park cemetery residential commercial industrial retail urban quarry bare_rock "
    "scree sand snow glacier wetland"
)

ROADS = Legend(
    (GeometryKind.LINES,),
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
        **_each(0, "no none proposed planned construction abandoned disused razed dismantled"),
        **_each(0, "platform corridor elevator ladder bus_stop rest_area services emergency_bay"),
        **_each(0, "crossing traffic_island turning_circle raceway via_ferrata rail ferry"),
    },
    unknown=STREET,
    veto=why_no_road,
    veto_keys=ROAD_KEYS,
)
WATER = Legend(
    (GeometryKind.POINTS, GeometryKind.LINES, GeometryKind.POLYGONS),
    ("waterway", "natural", "landuse"),
    {
        **_each(1.0, f"{_WATER} {_STREAMS}"),
        **_each(RIVER, f"{_RIVERS} {COASTLINE}"),
        **_each(0, f"ditch drain dam weir pressurised {_DRY_BEDS} {_TREES} {_OPEN_LAND}"),
    },
    veto=why_no_water,
    veto_keys=WATER_KEYS,
)
TREES = Legend(
    (GeometryKind.POLYGONS,),
    ("natural", "landuse", "landcover"),
    {**_each(1.0, _TREES), **_each(0, f"{_RIVERS} {_STREAMS} {_WATER} {_OPEN_LAND}")},
)
