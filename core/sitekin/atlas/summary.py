"""What an atlas holds, as plain data."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sitekin.atlas.reader import AtlasData
from sitekin.types import Floats


def summarise(atlas: AtlasData) -> dict[str, Any]:
    """The facts that `sitekin info` prints."""
    atlas.require_files()
    manifest = atlas.manifest
    stored = {record.feature.name: record for record in manifest.features}
    files = (file for file in (atlas.path / manifest.folder).rglob("*") if file.is_file())
    return {
        "format_version": manifest.format_version,
        "title": manifest.title,
        "path": str(atlas.path),
        "built": manifest.built,
        "cells": manifest.cells,
        "features": list(stored),
        "bounds": [round(edge, 6) for edge in manifest.bounds],
        "towns": manifest.towns,
        "places": manifest.places,
        "pixel_m": manifest.grid.pixel_m,
        "seed": manifest.seed,
        "size_bytes": sum(file.stat().st_size for file in files),
        "coverage": {name: round(record.coverage, 4) for name, record in stored.items()},
        "ranges": {name: _range(data.values[name]) for name, data in atlas.features.items()},
        "sources": {name: record.sources for name, record in stored.items()},
        "training": {name: record.encoder.epochs for name, record in stored.items()},
        "encoders": {name: asdict(record.encoder.training) for name, record in stored.items()},
        "learned_blend": manifest.fusion is not None,
        "credits": manifest.credits,
        "notes": manifest.notes,
    }


def _range(values: Floats) -> list[float]:
    return [round(float(extreme(values)), 2) for extreme in (np.nanmin, np.nanmax)]
