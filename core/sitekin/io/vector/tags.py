"""OpenStreetMap's tags, which mean the same in an extract and as the columns of a vector file."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import pandas as pd

Tags = Callable[[str], str | None]
"""Gives an object's value for a key, if it has one."""

_YES = {
    "yes",
    "y",
    "true",
    "t",
    "1",
    "ja",
    "j",
    "wahr",
    "oui",
    "vrai",
    "si",
    "sí",
    "sì",
    "sim",
    "tak",
}
_KINDS = {
    "tunnel": {"culvert", "flooded", "pipe", "siphon", "passage", "building_passage", "covered"},
    "seasonal": {"spring", "summer", "autumn", "winter", "wet_season", "dry_season"},
    "intermittent": {"ephemeral", "seasonal"},
    "building": {"reservoir", "roof", "storage_tank", "water_tower"},
}
"""The values that say yes by saying how. A word that is not known says nothing."""
_PASSAGES = {"building_passage", "passage", "covered"}
"""Tunnels in name only: the road stays on the ground."""
_BELOW = {"underground", "underwater", "indoor"}
_DRY = {
    "water": {"intermittent"},
    "stream": {"ephemeral", "intermittent"},
    "basin": {"detention", "infiltration", "stormwater"},
    "dock": {"drydock"},
}
_WORKS = {
    "amenity": {"fountain", "swimming_pool"},
    "basin": {"aeration", "clarifying", "evaporation", "settling", "sewage", "wastewater"},
    "content": {"manure", "sewage", "slurry", "wastewater"},
    "leisure": {"swimming_pool"},
    "man_made": {"clarifier", "pipeline", "storage_tank", "wastewater_plant", "water_tower"},
    "reservoir_type": {"evaporator", "sewage", "tailings"},
    "water": {"ditch", "drain", "fountain", "pool", "reflecting_pool", "sewage", "wastewater"},
}
_ROOFED = {"man_made": {"reservoir_covered"}, "reservoir_type": {"covered"}}
_SHAPEFILE_LETTERS = 10

ROAD_KEYS = ("tunnel", "brunnel", "location", "area")
"""Those that `why_no_road` reads."""
WATER_KEYS = (*ROAD_KEYS[:3], "covered", "building", "intermittent", "seasonal", *(_DRY | _WORKS))
"""Those that `why_no_water` reads, besides the keys of water's classes."""


def why_no_road(tags: Tags) -> str | None:
    """What keeps a way from being a road of the land that it crosses, if anything does."""
    if _is_buried(tags) and _PASSAGES.isdisjoint(values_in(tags("tunnel"))):
        return "underground"
    return "square" if "yes" in values_in(tags("area")) else None


def why_no_water(tags: Tags) -> str | None:
    """What keeps a shape from being water that people see all year, if anything does."""
    if "coastline" in values_in(tags("natural")):
        return None
    if _is_buried(tags):
        return "underground"
    if _is_set(tags, "covered") or _is_set(tags, "building") or _has_any(tags, _ROOFED):
        return "covered"
    if _is_set(tags, "intermittent") or _is_set(tags, "seasonal") or _has_any(tags, _DRY):
        return "intermittent"
    if _has_any(tags, _WORKS):
        return "fountain, pool or works"
    is_bare_basin = values_in(tags("landuse")) == ("basin",) and not values_in(tags("natural"))
    if is_bare_basin and "retention" not in values_in(tags("basin")):
        return "intermittent"  # only a retention basin holds water between storms
    return None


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


def _is_buried(tags: Tags) -> bool:
    is_below = not _BELOW.isdisjoint(values_in(tags("location")))
    return is_below or _is_set(tags, "tunnel") or "tunnel" in values_in(tags("brunnel"))


def _is_set(tags: Tags, key: str) -> bool:
    return any(value in _YES or value in _KINDS.get(key, ()) for value in values_in(tags(key)))


def _has_any(tags: Tags, values: dict[str, set[str]]) -> bool:
    return any(not wanted.isdisjoint(values_in(tags(key))) for key, wanted in values.items())
