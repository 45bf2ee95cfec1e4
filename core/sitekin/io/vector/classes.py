"""Legends, which say which shapes of a vector file count and for how much.

The class names are OpenStreetMap's, with those of the datasets that are derived from it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from sitekin.io.vector.files import GeometryKind
from sitekin.io.vector.tags import Tags, class_name, tag_columns, values_in

_CLASS_COLUMNS = ("fclass", "class", "road_class", "type", "kind", "category")

# Kinds of ground. A legend lists those of other features too, so that it knows them as not its own.
COASTLINE = "coastline"
STREAMS, RIVERS = ("stream", "brook", "tidal_channel"), ("river", "canal")
WATER_BODIES = (
    *("water", "lake", "pond", "reservoir", "basin", "lagoon", "dock", "riverbank", "sea", "ocean"),
)
WOODS = ("forest", "wood", "woods", "woodland", "tree", "trees", "tree_cover")
OPEN_LAND = (
    *("scrub", "shrub", "heath", "grass", "grassland", "meadow", "crop", "cropland", "farmland"),
    *("farmyard", "orchard", "vineyard", "allotments", "park", "cemetery", "residential"),
    *("commercial", "industrial", "retail", "urban", "quarry", "bare_rock", "scree", "sand"),
    *("snow", "glacier", "wetland"),
)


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
