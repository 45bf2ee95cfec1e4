"""OpenStreetMap's tags, which mean the same in an extract and as the columns of a vector file."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import pandas as pd

Tags = Callable[[str], str | None]
"""Gives an object's value for a key, if it has one."""

_YES = {
    *("yes", "y", "true", "t", "1"),
    *("ja", "j", "wahr", "oui", "vrai", "si", "sí", "sì", "sim", "tak"),
}
_KINDS = {
    "tunnel": {"culvert", "flooded", "pipe", "siphon", "passage", "building_passage", "covered"},
    "seasonal": {"spring", "summer", "autumn", "winter", "wet_season", "dry_season"},
    "intermittent": {"ephemeral", "seasonal"},
    "building": {"reservoir", "roof", "storage_tank", "water_tower"},
}
"""The values that say yes by saying how. A word that is not known says nothing."""
_BELOW = {"underground", "underwater", "indoor"}
_SHAPEFILE_LETTERS = 10
BURIAL_KEYS = ("tunnel", "brunnel", "location")
"""Those that `is_buried` reads."""


@lru_cache(maxsize=4096)
def values_in(text: str | None) -> tuple[str, ...]:
    """The class names in a tag's value, which may list several: "a;b", or "['a', 'b']" in OSMnx."""
    if not text:
        return ()
    listed = re.fullmatch(r"\s*(?:[\[{]|\(\d+:)(.*)[\]})]\s*", text)
    items = re.split(r"[,;]|(?<=['\"])\s+(?=['\"])", listed[1]) if listed else text.split(";")
    return tuple(name for item in items if (name := class_name(item.strip(" '\""))))


def class_name(text: str) -> str:
    """A text in which case, spacing and a code's form (311, 311.0, 0311) do not show."""
    name = re.sub(r"^0*(\d+?)(\.0*)?$", r"\1", text.strip().lower())
    return re.sub(r"[ -]", "_", name)


def tag_columns(frame: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A column of text for each of some keys that a vector file has, in whichever way it does."""
    columns = {}
    for key in keys:
        if names := [
            name for name in (key, key[:_SHAPEFILE_LETTERS], f"is_{key}") if name in frame
        ]:
            columns[key] = frame[names[0]].astype("string")
        elif "other_tags" in frame:  # where GDAL and QGIS put an extract's further tags
            pattern = rf'(?:^|,)"{re.escape(key)}"=>"([^"]*)"'
            if (values := frame["other_tags"].astype("string").str.extract(pattern)[0]).count():
                columns[key] = values
    return pd.DataFrame(columns, frame.index).fillna("")


def is_buried(tags: Tags) -> bool:
    """Whether an object lies in a tunnel, under ground or water, or indoors."""
    is_below = not _BELOW.isdisjoint(values_in(tags("location")))
    return is_below or is_set(tags, "tunnel") or "tunnel" in values_in(tags("brunnel"))


def is_set(tags: Tags, key: str) -> bool:
    """Whether a tag says yes, in any of the ways that files do."""
    return any(value in _YES or value in _KINDS.get(key, ()) for value in values_in(tags(key)))


def has_any(tags: Tags, values: dict[str, set[str]]) -> bool:
    """Whether any of these keys has one of its values."""
    return any(not wanted.isdisjoint(values_in(tags(key))) for key, wanted in values.items())
