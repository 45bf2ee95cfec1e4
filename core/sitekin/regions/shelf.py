"""The atlases that there are, and the uploads that they were built from."""

import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sitekin.atlas.catalogue import user_atlases
from sitekin.atlas.manifest import MANIFEST, Manifest, read_manifest
from sitekin.atlas.summary import size_bytes
from sitekin.atlas.writer import remove
from sitekin.config import data_home
from sitekin.errors import AtlasError
from sitekin.regions.builds import builds

_KEPT_S = 24 * 3600


@dataclass(frozen=True)
class Entry:
    """An atlas, or why it cannot be read."""

    folder: Path
    manifest: Manifest | None
    size_bytes: int = 0
    problem: str = ""

    @classmethod
    def of(cls, folder: Path) -> "Entry":
        """Reads its manifest, and nothing else."""
        try:
            manifest = read_manifest(folder)
            return cls(folder, manifest, size_bytes(folder, manifest))
        except (AtlasError, OSError) as error:
            return cls(folder, None, problem=str(error))

    @property
    def can_be_deleted(self) -> bool:
        """Samples, and atlases outside the data folder, are not the dashboard's to delete."""
        return self.folder in user_atlases().values()


def delete_atlas(entry: Entry) -> None:
    """Deletes one of the user's atlases, and the uploads that no other one needs."""
    if not entry.can_be_deleted:
        raise AtlasError(f"{entry.folder.name} is not in your data folder, or is already gone.")
    if any(run.record.subject == str(entry.folder) and run.state().is_active for run in builds()):
        raise AtlasError("A build of this atlas has not ended. Cancel it first.")
    record = (entry.folder / MANIFEST).read_text("utf-8", "replace")
    remove(entry.folder)
    _sweep_uploads(released=record)


def new_upload_folder() -> Path:
    """Where one build's uploads go. They are kept with its atlas, so that it can be rebuilt."""
    _sweep_uploads()
    return data_home() / "uploads" / secrets.token_hex(8)


def _sweep_uploads(released: str = "") -> None:
    records = [str(run.record.settings) for run in builds() if run.state().is_active]
    for atlas in user_atlases().values():
        with suppress(OSError):
            records.append((atlas / MANIFEST).read_text("utf-8", "replace"))
    for folder in (data_home() / "uploads").glob("*"):
        with suppress(OSError):
            is_old = folder.name in released or time.time() - folder.stat().st_mtime > _KEPT_S
            if is_old and not any(folder.name in record for record in records):
                shutil.rmtree(folder)
