"""The atlases that a dashboard offers, opened once and shared by all of its visitors."""

import threading
from contextlib import suppress
from pathlib import Path

from sitekin.atlas.catalogue import Sample, find_atlas, name_of, ready_sample, user_atlases
from sitekin.atlas.manifest import MANIFEST, read_manifest
from sitekin.atlas.reader import read_atlas
from sitekin.config import SAMPLES
from sitekin.errors import AtlasError
from sitekin.search.finder import Finder


class Library:
    """Atlases by key. Only keys appear in addresses, so a visitor cannot name a folder.

    Args:
        first: A folder or a name to open on, instead of the default sample.
    """

    def __init__(self, first: str | None = None) -> None:
        self._given: dict[str, Path] = {}
        self._opened: dict[Path, tuple[int, Finder]] = {}
        self._lock = threading.Lock()
        self.first = sample_key(SAMPLES[0])
        if first is not None:
            folder = find_atlas(first)
            known = self._folders()
            key = next((key for key in known if known[key] == folder), None)
            self.first = key or f"folder:{folder.name}"
            self._given = {self.first: folder}
            self.open(self.first)

    def titles(self) -> dict[str, str]:
        """What to call each atlas, by key."""
        titles = {sample_key(name): Sample(name).recipe["title"] for name in SAMPLES}
        for key, folder in self._folders().items():
            title = titles.get(key, folder.name)
            with suppress(AtlasError):  # not built yet, or reported when it is opened
                title = read_manifest(folder).title
            is_taken = any(title == other for known, other in titles.items() if known != key)
            titles[key] = f"{title} ({folder.name})" if is_taken else title
        return titles

    def built(self) -> dict[str, Path]:
        """The folders of the atlases that are ready, by key."""
        return {key: path for key, path in self._folders().items() if (path / MANIFEST).exists()}

    def key_of(self, name: str) -> str:
        """The key of the atlas that a search names as its source."""
        for key in (key for key, folder in self._folders().items() if name_of(folder) == name):
            self.prepare(key)
            return key
        raise AtlasError(f"The site lies in the atlas {name}, which is not here.")

    def prepare(self, key: str) -> None:
        """Builds the atlas if it is a sample that has not been opened before."""
        for name in SAMPLES:
            if key == sample_key(name):
                ready_sample(name)

    def open(self, key: str) -> Finder:
        """The atlas as it is now: one that has been rebuilt is opened again."""
        if (folder := self.built().get(key)) is None:
            raise AtlasError("That atlas is not here. Choose another.")
        changed = (folder / MANIFEST).stat().st_mtime_ns
        with self._lock:
            self._opened = {at: held for at, held in self._opened.items() if at.exists()}
            if folder not in self._opened or self._opened[folder][0] != changed:
                self._opened[folder] = changed, Finder(read_atlas(folder))
            return self._opened[folder][1]

    def _folders(self) -> dict[str, Path]:
        samples = {sample_key(name): Sample(name).atlas for name in SAMPLES}
        return samples | user_atlases() | self._given


def sample_key(name: str) -> str:
    """A sample's key, which an atlas of the user's with the same name cannot take."""
    return f"sample:{name}"
