"""Searches and matchings as small, versioned files, and a search as the parameters of a link."""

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
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError

from sitekin.atlas.catalogue import shareable
from sitekin.atlas.encoders import fingerprint
from sitekin.atlas.reader import AtlasData
from sitekin.config import data_home
from sitekin.errors import InputError
from sitekin.io.storage import atomic_write
from sitekin.search.criteria import Similarity
from sitekin.search.spec import Search

_NUMBERS = ("lat", "lon", "k", "min_distance_km", "spacing_km")
_PACKED = "more"
_LONGEST_SHAPE = 3000
"""In characters. A longer one stays on this computer, and the link has its digest."""
_HELD_CHARACTERS = 32 * 2**20
_held: OrderedDict[str, str] = OrderedDict()
_lock = threading.Lock()


class Savable(Protocol):
    """What a file can hold."""

    STORED_AS: ClassVar[str]


Asked = TypeVar("Asked", bound=Savable)
FORMAT_VERSION = 1
LARGEST_MB = 20


def as_plain(asked: object) -> dict[str, Any]:
    """A question's fields as JSON takes them, without those that are at their defaults."""
    adapter = TypeAdapter(type(asked))
    fields = json.loads(json.dumps(asdict(asked), default=lambda number: number.item()))  # type: ignore[call-overload]
    if fields.get("source"):
        fields["source"] = shareable(fields["source"])
    return adapter.dump_python(adapter.validate_python(fields), mode="json", exclude_defaults=True)


def from_plain(kind: type[Asked], fields: object) -> Asked:
    """What `as_plain` gave. A field that would be ignored is refused."""
    try:
        return TypeAdapter(kind).validate_python(fields, extra="forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(f"The search cannot be read at {where}: {fault['msg']}.") from None


def to_document(asked: Savable, atlas: AtlasData) -> dict[str, Any]:
    """The keys that make a file a saved one. The question's is its kind, such as "search"."""
    return {
        "format_version": FORMAT_VERSION,
        "atlas": {"title": atlas.manifest.title, "fingerprint": fingerprint(atlas)},
        asked.STORED_AS: as_plain(asked),
    }


def read_saved(
    kind: type[Asked], content: bytes, name: str, atlas: AtlasData
) -> tuple[Asked, list[str]]:
    """A file's question, and a note if it was saved with another atlas than this."""
    key = kind.STORED_AS
    try:
        document = json.loads(content) if len(content) <= LARGEST_MB * 1e6 else {}
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{name} has format version {version}. Upgrade Sitekin.")
        json.dumps(document, allow_nan=False, ensure_ascii=False).encode()  # it can be saved again
        fields, saved_with = document[key], document.get("atlas", {})
        title, mark = saved_with.get("title"), saved_with.get("fingerprint")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{name} is not a saved {key} of up to {LARGEST_MB} MB.") from None
    note = f"This {key} was saved with another atlas or build, {title}, so its sites may differ."
    return from_plain(kind, fields), [] if mark in (None, fingerprint(atlas)) else [note]


def load_saved(kind: type[Asked], path: Path, atlas: AtlasData) -> tuple[Asked, list[str]]:
    """The same from the disk."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with path.open("rb") as file:
        return read_saved(kind, file.read(LARGEST_MB * 10**6 + 1), path.name, atlas)


def is_saved(path: Path) -> bool:
    """Whether a file is one of ours, rather than GeoJSON or a table."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_saved_content(file.read(200))


def is_saved_content(content: bytes) -> bool:
    """The same by its first bytes."""
    return b'"format_version":' in content[:200]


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
        # A full disk must not stop the search.
        with suppress(OSError), atomic_write(file, parents=True) as partial:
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
