"""Names for uploaded layers, of which people see and type only the label."""

import re
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import PurePosixPath

from sitekin.features.measures import Feature
from sitekin.features.registry import built_in
from sitekin.io.uploads import SUFFIXES

LONGEST_LABEL = 40
_LONGEST_NAME = 30


def label_from(file: str) -> str:
    """A file's name without its endings. If that is too long, the middle goes."""
    path = PurePosixPath(PurePosixPath(file).name)
    while path.suffix.lower() in SUFFIXES:
        path = PurePosixPath(path.stem)
    if len(label := path.name) <= LONGEST_LABEL:
        return label
    return f"{label[: LONGEST_LABEL // 2 - 1]}…{label[-LONGEST_LABEL // 2 :]}"


def name_for(label: str, features: Iterable[Feature], taken: Collection[str]) -> str:
    """The name of the atlas's further feature with this label, or else one that nothing has."""
    keywords = (spec.keyword for spec in built_in().values())
    reserved = {*taken, *built_in(), *keywords, "osm", "towns", "places", "boundary"}
    used = set(reserved)
    for feature in features:
        is_same = label.casefold() == feature.label.casefold()
        if is_same and feature.name not in reserved:
            return feature.name
        used.add(feature.name)
    stem = re.sub(r"\W+", "_", label.lower()).strip("_")
    if not stem[:1].isalpha():
        stem = f"layer_{stem}".rstrip("_")
    endings = (f"_{n}" if n > 1 else "" for n in count(1))
    names = (stem[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    return next(name for name in names if name not in used)
