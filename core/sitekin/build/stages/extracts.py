"""The stage that splits OpenStreetMap extracts into a file for each theme."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import shapely

from sitekin.build.executor import BuildJob
from sitekin.io.osm.extract import Extract
from sitekin.io.storage import flush
from sitekin.types import Note

Read = Callable[[Path, Note], Extract]
"""Splits extracts into a folder."""


def split_extracts(stage: str, read: Read, job: BuildJob) -> Extract:
    """Has a worker read the extracts."""
    [found] = job.map(stage, _split, [(read, job.draft.scratch)])
    for text in found["notes"]:
        job.note(text)
    files = {theme: job.draft.scratch / file for theme, file in found["files"].items()}
    return Extract(files, *shapely.from_wkb(found["areas"]))


def _split(read: Read, scratch: Path) -> dict[str, Any]:
    # The files grow by appending, so each try has a folder of its own.
    (folder := scratch / f"extract-{secrets.token_hex(6)}").mkdir()
    notes: list[str] = []
    extract = read(folder, notes.append)
    for file in extract.files.values():
        flush(file)
    return {
        "files": {theme: f"{folder.name}/{file.name}" for theme, file in extract.files.items()},
        "areas": [extract.coverage.wkb_hex, extract.sea.wkb_hex],
        "notes": notes,
    }
