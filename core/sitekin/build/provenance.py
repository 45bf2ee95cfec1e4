"""How a manifest names the files that its atlas was built from, without giving away a path.

An upload has no other home, so the atlas takes it in and names it from its own folder. Any other
file is named by an alias.
"""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sitekin.atlas.aliases import alias_of, foreign_alias, path_of
from sitekin.atlas.manifest import Manifest
from sitekin.atlas.writer import UPLOAD, Draft
from sitekin.build.settings import NAMED_FILES, BuildSettings
from sitekin.config import uploads_folder
from sitekin.io.source import validated
from sitekin.io.storage import link_or_copy

Record = dict[str, Any]


def recorded(settings: BuildSettings, draft: Draft) -> Record:
    """A manifest's `options` and `uploads`. The uploads are put in the draft's atlas."""
    uploads: dict[Path, str] = {}

    def portable(text: str) -> str:
        path = Path(text)
        if not _is_upload(path):
            return foreign_alias(path) or alias_of(path)
        if path.parent not in uploads:
            uploads[path.parent] = _take_in(path.parent, draft.atlas)
        return f"{uploads[path.parent]}/{path.name}"

    options = with_paths(settings.as_record(), portable)
    return {"options": options, "uploads": list(uploads.values())}


def recorded_settings(atlas: Path, manifest: Manifest) -> BuildSettings:
    """Those that an atlas was built with. An alias from another computer stays as it is."""
    located = with_paths(manifest.options, lambda text: str(path_of(text) or text))
    return validated(BuildSettings, located, atlas)


def with_paths(record: Mapping[str, Any], change: Callable[[str], str]) -> Record:
    """The record of some settings, with each path changed."""

    def source(fields: Record) -> Record:
        return fields | {"files": [change(file) for file in fields["files"]]}

    changed = dict(record)
    for name, value in record.items():
        if name in ("osm", "encoders"):
            changed[name] = change(value)
        elif name in NAMED_FILES:
            changed[name] = source(value)
        elif name == "layers":
            changed[name] = {feature: source(fields) for feature, fields in value.items()}
    return changed


def _is_upload(file: Path) -> bool:
    folder = file.parent
    is_waiting = folder.parent.parent == uploads_folder()
    return bool(is_waiting or UPLOAD.fullmatch(folder.name)) and file.is_file()


def _take_in(folder: Path, atlas: Path) -> str:
    """Gives an atlas one input's folder, and returns its name there."""
    if folder.parent == atlas:
        return folder.name
    name = f"upload-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    (atlas / name).mkdir(exist_ok=True)
    for file in filter(Path.is_file, folder.iterdir()):
        link_or_copy(file, atlas / name / file.name)
    return name
