"""Putting a new atlas in a folder, so that readers see the old one or the new and never a mix."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sitekin.atlas.manifest import MANIFEST, Manifest, read_manifest
from sitekin.errors import AtlasError

_LOCK = ".build.lock"
_OURS = re.compile(r"(data|scratch)-[0-9a-f]{12}")


@dataclass(frozen=True)
class Draft:
    """An atlas in the making, beside the one that it will replace."""

    atlas: Path
    folder: Path
    """For the files that the manifest will name."""
    scratch: Path
    """For files that are dropped at the end."""

    def publish(self, manifest: Manifest) -> None:
        """Makes this the folder's atlas, in one rename, once all of it is on the disk."""
        staged = self.scratch / MANIFEST
        staged.write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        for file in [*filter(Path.is_file, self.folder.rglob("*")), staged]:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        staged.replace(self.atlas / MANIFEST)


def can_hold_atlas(folder: Path) -> bool:
    """Whether a folder that exists has an atlas in it, or nothing but what a build left."""
    names = [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]
    return all(map(_OURS.fullmatch, names)) or (
        MANIFEST in names and any(map(_OURS.fullmatch, names))
    )


@contextmanager
def drafting(atlas: Path) -> Iterator[Draft]:
    """Locks the folder for a build. On the way out, drops whatever the manifest does not name."""
    if atlas.exists() and not (atlas.is_dir() and can_hold_atlas(atlas)):
        raise AtlasError(f"{atlas} exists and is not an atlas. Choose a new or empty folder.")
    is_new = not atlas.exists()
    atlas.mkdir(parents=True, exist_ok=True)
    with _locked(atlas):
        tag = secrets.token_hex(6)
        draft = Draft(atlas, atlas / f"data-{tag}", atlas / f"scratch-{tag}")
        try:
            _sweep(atlas)
            draft.folder.mkdir()
            draft.scratch.mkdir()
            yield draft
        finally:
            _sweep(atlas, ours=draft)
            if is_new and not (atlas / MANIFEST).exists():
                with suppress(OSError):
                    (atlas / _LOCK).unlink()
                    atlas.rmdir()


def remove(atlas: Path) -> None:
    """Deletes an atlas. Any other files that its owner keeps in the folder stay."""
    if atlas.is_symlink():
        atlas.unlink()
        return
    with _locked(atlas):
        (atlas / MANIFEST).unlink(missing_ok=True)
        _sweep(atlas)
    with suppress(OSError):
        (atlas / _LOCK).unlink(missing_ok=True)
        atlas.rmdir()


def _locked(atlas: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(atlas / _LOCK).acquire(blocking=False)
    except Timeout:
        raise AtlasError(
            f"Another build is writing to {atlas}. Wait for it, or choose another folder."
        ) from None


def _sweep(atlas: Path, ours: Draft | None = None) -> None:
    """Removes the folders of builds that failed, were killed or have been replaced."""
    unused = {entry for entry in atlas.iterdir() if _OURS.fullmatch(entry.name)}
    if (atlas / MANIFEST).exists():
        try:
            manifest = read_manifest(atlas)
            folders = [manifest.folder, *(record.folder for record in manifest.features)]
            unused -= {atlas / Path(folder).parts[0] for folder in folders}
        except AtlasError:  # it may be a newer format, whose files must stay
            unused = {ours.folder, ours.scratch} if ours else set()
    for folder in unused:
        shutil.rmtree(folder, ignore_errors=True)
