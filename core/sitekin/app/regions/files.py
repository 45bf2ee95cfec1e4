"""Uploading an input's files, with the options for reading them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from sitekin.io.source import LAYER_KINDS
from sitekin.io.uploads import store_uploads
from sitekin.limits import UNPACKED_MB, UPLOAD_MB

_OPTIONS = {
    "layer": ("Layer", "If the file has several"),
    "band": ("Band", "Number or name"),
    "attribute": ("Attribute", "A column's name"),
    "classes": ("Classes", "Such as 23-25, or Wald"),
    "crs": ("CRS", "Such as EPSG:2056"),
    "encoding": ("Encoding", "Such as cp1252"),
    "unit": ("Unit", "Such as dB"),
    "nodata": ("Nodata", "Such as 0, or none"),
    "decimal": ("Decimal", "comma or point"),
    "complete": ("Complete", "yes or no"),
}
_OF_NAMES = ("layer", "attribute", "crs", "encoding")
_APPLY = {"osm": (), "towns": _OF_NAMES, "places": _OF_NAMES, "boundary": (*_OF_NAMES, "classes")}


@dataclass(frozen=True)
class Upload:
    """One input, which is still in memory."""

    files: list[UploadedFile]
    options: dict[str, str]

    @property
    def mark(self) -> object:
        """Changes with its files and its options."""
        return [file.file_id for file in self.files], self.options

    def store(self, folder: Path) -> dict[str, Any]:
        """Puts it on the disk, and gives its entry in a build's settings."""
        stored = store_uploads([(file.name, file) for file in self.files], folder)
        return {"files": list(map(str, stored)), **self.options}


def upload_control(key: str, label: str, hint: str, *, has_kind: bool = False) -> Upload | None:
    """None until there is a file."""
    files = st.file_uploader(
        label,
        accept_multiple_files=True,
        key=f"upload {key}",
        help=f"{hint}. GeoTIFF, GeoPackage, GeoJSON, KML, CSV, Excel, or a shapefile with all its "
        f"parts. Up to {UPLOAD_MB:,} MB a file, and {UNPACKED_MB:,} MB unzipped.",
    )
    if not files:
        return None
    options = {}
    if names := _APPLY.get(key, tuple(_OPTIONS)):
        with st.expander("How to read it"), st.container(horizontal=True):
            for name in names:
                title, example = _OPTIONS[name]
                typed = st.text_input(title, key=f"{name} {key}", placeholder=example, width=165)
                options[name] = typed.strip()
            if has_kind:
                kind = st.selectbox(
                    "Kind",
                    LAYER_KINDS,
                    None,
                    key=f"kind {key}",
                    placeholder="From the file",
                    width=165,
                )
                options["kind"] = kind or ""
    return Upload(files, {name: value for name, value in options.items() if value})
