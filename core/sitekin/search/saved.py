"""Searches and matchings as small, versioned files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError

from sitekin.atlas.catalogue import shareable
from sitekin.atlas.encoders import fingerprint
from sitekin.atlas.reader import AtlasData
from sitekin.errors import InputError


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
