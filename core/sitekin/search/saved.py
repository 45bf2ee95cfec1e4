"""Searches and matchings as small, versioned files, and a search as the parameters of a link.

Both are flat: the fields of a target, a similarity and constraints stand beside the others.
"""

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
from dataclasses import MISSING, Field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sitekin.atlas.catalogue import shareable
from sitekin.atlas.encoders import fingerprint
from sitekin.atlas.reader import AtlasData
from sitekin.config import data_home
from sitekin.errors import InputError
from sitekin.io.storage import atomic_write
from sitekin.search.options import Spec, options_of
from sitekin.search.spec import (
    Constraints,
    Search,
    Similarity,
    Target,
    format_weights,
    parse_weights,
)

SpecT = TypeVar("SpecT", bound=Spec)
FORMAT_VERSION = 1
LARGEST_MB = 20
_FLATTENED = (Target, Similarity, Constraints)
_LAST = ("filters", "shortlist")
"""The long fields, which are written last."""
_READABLE = ("lat", "lon", *options_of(Search), *options_of(Constraints))
"""The fields that a link spells out, beside the similarity's. The rest share one parameter."""
_PACKED = "more"
_LONGEST_SHAPE = 3000
"""The most characters of a shape in a link. A longer one stays here, and is linked by digest."""
_HELD_CHARACTERS = 32 * 2**20
_held: OrderedDict[str, str] = OrderedDict()
_lock = threading.Lock()


def as_plain(spec: Spec) -> dict[str, Any]:
    """A value's fields as JSON takes them, without the fields that have their default."""
    plain: dict[str, Any] = {}
    for field in fields(type(spec)):
        value = getattr(spec, field.name)
        if field.type in _FLATTENED:
            plain |= as_plain(value)
        elif value != _assumed(field):
            plain[field.name] = _adapter(field).dump_python(
                value, mode="json", exclude_defaults=True
            )
    if plain.get("source"):
        plain["source"] = shareable(plain["source"])
    return dict(sorted(plain.items(), key=lambda item: item[0] in _LAST))


def from_plain(kind: type[SpecT], plain: Mapping[str, object]) -> SpecT:
    """The value that `as_plain` wrote. A key that would be ignored is refused."""
    unread = dict(plain)

    def read(part: Any) -> Any:  # noqa: ANN401
        values = {}
        for field in fields(part):
            if field.type in _FLATTENED:
                values[field.name] = read(field.type)
            elif field.name in unread:
                values[field.name] = _parsed(field, unread.pop(field.name))
            else:
                values[field.name] = _assumed(field)
        return part(**values)

    spec = read(kind)
    if unread:
        raise InputError(f"The search cannot be read at {next(iter(unread))}: it is not an option.")
    return spec


def _assumed(field: Field[Any]) -> object:
    """The value of a field that a file leaves out. It holds even if the default changes."""
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return field.metadata.get("if_not_stored", default)


def _parsed(field: Field[Any], value: object) -> object:
    try:
        return _adapter(field).validate_python(value, extra="forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, (field.name, *fault["loc"])))
        raise InputError(f"The search cannot be read at {where}: {fault['msg']}.") from None


@cache
def _adapter(field: Field[Any]) -> TypeAdapter[Any]:
    annotation: Any = field.type
    return TypeAdapter(annotation)


def to_document(spec: Spec, atlas: AtlasData) -> dict[str, Any]:
    """The keys that make a file a saved search or matching."""
    return {
        "format_version": FORMAT_VERSION,
        "atlas": {"title": atlas.manifest.title, "fingerprint": fingerprint(atlas)},
        spec.STORED_AS: as_plain(spec),
    }


def read_saved(
    kind: type[SpecT], content: bytes, name: str, atlas: AtlasData
) -> tuple[SpecT, list[str]]:
    """A file's search or matching, and a note if it was saved with another atlas than this."""
    key = kind.STORED_AS
    try:
        document = json.loads(content) if len(content) <= LARGEST_MB * 1e6 else {}
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{name} has format version {version}. Upgrade Sitekin.")
        json.dumps(document, allow_nan=False, ensure_ascii=False).encode()  # it can be saved again
        plain, saved_with = {**document[key]}, document.get("atlas", {})
        title, mark = saved_with.get("title"), saved_with.get("fingerprint")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{name} is not a saved {key} of up to {LARGEST_MB} MB.") from None
    note = f"This {key} was saved with another atlas or build, {title}, so its sites may differ."
    return from_plain(kind, plain), [] if mark in (None, fingerprint(atlas)) else [note]


def load_saved(kind: type[SpecT], path: Path, atlas: AtlasData) -> tuple[SpecT, list[str]]:
    """Reads a saved search or matching from the disk, with any note on it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with path.open("rb") as file:
        return read_saved(kind, file.read(LARGEST_MB * 10**6 + 1), path.name, atlas)


def is_saved(path: Path) -> bool:
    """Whether a file is a saved search or matching, rather than GeoJSON or a table."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_saved_content(file.read(200))


def is_saved_content(content: bytes) -> bool:
    """Whether these bytes start a saved search or matching."""
    return b'"format_version":' in content[:200]


def to_link(search: Search, *, lasting: bool = False) -> dict[str, str]:
    """The parameters that `from_link` reads back.

    Large shapes are held in memory, where newer ones push them out. Those of a `lasting` link are
    also written to the data folder.
    """
    plain = as_plain(replace(search, similarity=Similarity()))
    link = {name: repr(plain.pop(name)).removesuffix(".0") for name in _READABLE if name in plain}
    link |= similarity_link(search.similarity)
    if plain:
        plain = _with_shapes(plain, lambda shape: _stored(shape, lasting))
        text = json.dumps(plain, separators=(",", ":"), ensure_ascii=False)
        packed = zlib.compress(text.encode(), 9)
        link[_PACKED] = base64.urlsafe_b64encode(packed).decode().rstrip("=")
    return link


def similarity_link(similarity: Similarity) -> dict[str, str]:
    """A similarity's part of a link. It always states the pattern."""
    link = {"pattern": repr(similarity.pattern)}
    for name, value in as_plain(similarity).items():
        text = format_weights(value) if name == "weights" else f"{float(value)}".removesuffix(".0")
        link.setdefault(name, text)
    return link


def from_link(link: Mapping[str, str]) -> Search:
    """The search that a link's parameters describe."""
    try:
        packed = base64.urlsafe_b64decode(link.get(_PACKED, "") + "==")
        text = zlib.decompressobj().decompress(packed, LARGEST_MB * 10**6) if packed else "{}"
        plain = _with_shapes(json.loads(text), _fetched)
    except (ValueError, zlib.error, binascii.Error, AttributeError, TypeError, RecursionError):
        raise InputError("The link is cut short or altered, so this is not its search.") from None
    plain |= {name: link[name] for name in (*_READABLE, *options_of(Similarity)) if name in link}
    if "weights" in link:
        plain["weights"] = parse_weights(link["weights"])
    if "learned_blend" in link:  # whatever its value
        plain["learned_blend"] = True
    return from_plain(Search, plain)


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
