"""A search as the parameters of an address. The usual ones are readable, and the rest packed."""

import base64
import binascii
import hashlib
import json
import re
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sitekin.config import data_home
from sitekin.errors import InputError
from sitekin.io.storage import atomic_write
from sitekin.search.criteria import Similarity
from sitekin.search.saved import LARGEST_MB, as_plain, from_plain
from sitekin.search.spec import Search

_NUMBERS = ("lat", "lon", "k", "min_distance_km", "spacing_km")
_PACKED = "more"
_LONGEST_SHAPE = 3000
"""In characters. A longer one stays on this computer, and the link has its digest."""
_HELD_CHARACTERS = 32 * 2**20
_held: OrderedDict[str, str] = OrderedDict()
_lock = threading.Lock()


def to_link(search: Search, *, lasting: bool = False) -> dict[str, str]:
    """The parameters that `from_link` reads back.

    Large shapes are held in memory, where newer ones push them out. Those of a `lasting` link are
    also written to the data folder.
    """
    fields = as_plain(replace(search, weights=None, pattern=Search.pattern, learned_blend=False))
    link = {name: repr(fields.pop(name)).removesuffix(".0") for name in _NUMBERS if name in fields}
    link |= search.similarity.as_link()
    if fields:
        fields = _with_shapes(fields, lambda shape: _stored(shape, lasting))
        text = json.dumps(fields, separators=(",", ":"), ensure_ascii=False)
        link[_PACKED] = (
            base64.urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")
        )
    return link


def from_link(link: Mapping[str, str]) -> Search:
    """The search of an address."""
    try:
        packed = base64.urlsafe_b64decode(link.get(_PACKED, "") + "==")
        text = zlib.decompressobj().decompress(packed, LARGEST_MB * 10**6) if packed else "{}"
        fields, similarity = _with_shapes(json.loads(text), _fetched), Similarity.from_link(link)
    except (ValueError, zlib.error, binascii.Error, AttributeError, TypeError, RecursionError):
        raise InputError("The link is cut short or altered, so this is not its search.") from None
    numbers = {name: link[name] for name in _NUMBERS if name in link}
    return from_plain(Search, fields | numbers | vars(similarity))


def _with_shapes(fields: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    zones = [fields.get("filters", {}).get(side, {}) for side in ("inside", "outside")]
    for holder, key in [(fields, "area"), *((zone, "shape") for zone in zones)]:
        if holder.get(key):
            holder[key] = change(holder[key])
    return fields


def _stored(shape: str, lasting: bool) -> str:
    if len(shape) <= _LONGEST_SHAPE:
        return shape
    digest = hashlib.sha256(shape.encode()).hexdigest()[:32]
    with _lock:
        _held[digest] = shape
        _held.move_to_end(digest)
        while sum(map(len, _held.values())) > _HELD_CHARACTERS:
            _held.popitem(last=False)
    if lasting and not (file := data_home() / "shapes" / f"{digest}.wkt").exists():
        with (
            suppress(OSError),
            atomic_write(file, parents=True) as partial,
        ):  # a full disk must not stop the search
            partial.write_text(shape, "utf-8")
    return digest


def _fetched(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{32}", text):
        return text
    with _lock:
        if text in _held:
            return _held[text]
    if not (file := data_home() / "shapes" / f"{text}.wkt").exists():
        raise InputError(
            "The link's shapes are on another computer, or have expired. Ask for the saved search."
        )
    return file.read_text("utf-8")
