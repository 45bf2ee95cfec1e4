"""Putting uploaded files on the disk, under names and within limits of our choosing."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from sitekin.config import UNPACKED_FILES, UNPACKED_MB
from sitekin.errors import InputError
from sitekin.io.upload_formats import MAIN_SUFFIXES, SIDECAR_SUFFIXES, made_safe

SUFFIXES = (*MAIN_SUFFIXES, *SIDECAR_SUFFIXES, ".zip")
"""What may be uploaded."""
_DROPPED = (".xml", ".ovr", ".qmd", ".qix", ".sbn", ".sbx", ".qml")
_CHUNK_BYTES = 2**20
_MOST_NESTING = 2  # a zip of zipped tiles


class _Intake:
    """The folder that one input's uploads go to, without any folders of theirs."""

    def __init__(self, folder: Path, most_mb: int) -> None:
        self.folder, self.most_mb = folder, most_mb
        self.room_bytes, self.room_files = most_mb * 10**6, UNPACKED_FILES

    def take(self, name: str, stream: IO[bytes], nesting: int = 0) -> None:
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:", name):
            raise InputError(f"The name {name} leads out of its folder, so the upload is refused.")
        suffix, is_packed = path.suffix.lower(), nesting > 0
        is_extra = path.name.startswith(".") or suffix not in (*SUFFIXES, ".vrt")
        if suffix in _DROPPED or (is_packed and is_extra):
            return  # licences, previews, and sidecars that could name other files
        if suffix not in SUFFIXES:
            raise InputError(
                f"{path.name} is not of a format that can be uploaded, such as GeoTIFF, GeoPackage "
                "or a zipped shapefile. Save it as one of those, or use the command line."
            )
        file = self._write(re.sub(r"[^\w.+ -]", "_", path.stem).lstrip(".")[-100:] + suffix, stream)
        if suffix == ".zip":
            self._unpack(file, path.name, nesting + 1)

    def _write(self, name: str, stream: IO[bytes]) -> Path:
        if (file := self.folder / name).exists():
            raise InputError(f"Two of the files are called {name}. Rename one.")
        self.room_files -= 1
        with file.open("wb") as target:
            while self.room_files >= 0 and self.room_bytes >= 0:
                if not (chunk := stream.read(_CHUNK_BYTES)):
                    return file
                self.room_bytes -= target.write(chunk)
        raise _too_much(self.most_mb)

    def _unpack(self, file: Path, name: str, nesting: int) -> None:
        if nesting > _MOST_NESTING:
            raise InputError(f"{name} is a zip within a zip within a zip. Unpack it first.")
        file = file.rename(self.folder / f".{nesting}.zip")
        with _unzipping(name), zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > self.room_bytes:
                raise _too_much(self.most_mb)
            for member in members:
                with archive.open(member) as stream:
                    self.take(member.filename, stream, nesting)
        file.unlink()


def store_uploads(
    uploads: Sequence[tuple[str, IO[bytes]]], folder: Path, most_mb: int | None = None
) -> list[Path]:
    """Unpacks and checks the files of one input, and gives those that hold its data.

    Args:
        uploads: Each file's name and content.
        folder: A new folder for them. It is not left behind if they are refused.
        most_mb: What they may hold when unpacked, if that is less than usual.
    """
    folder.mkdir(parents=True)
    try:
        intake = _Intake(folder, most_mb or UNPACKED_MB)
        for name, stream in uploads:
            stream.seek(0)
            intake.take(name, stream)
        files = [made_safe(file) for file in sorted(folder.iterdir())]
        if not (main := [file for file in files if file.suffix in MAIN_SUFFIXES]):
            raise InputError(
                f"{uploads[0][0]} holds no raster or vector file that can be uploaded. "
                "A shapefile's parts go together in one box."
            )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return main


@contextmanager
def _unzipping(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(f"{name} is damaged, or needs a password. Unpack it first.") from None


def _too_much(most_mb: int) -> InputError:
    return InputError(
        f"One input's uploads may hold {most_mb:,} MB and {UNPACKED_FILES:,} files when "
        "unpacked. Cut them to the region, or use the command line."
    )
