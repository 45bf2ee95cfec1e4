"""What a build is asked to do."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sitekin.errors import InputError
from sitekin.methods import Method, check_seed
from sitekin.types import Bounds


@dataclass(frozen=True)
class Settings:
    """A build's inputs and options, checked as far as can be without reading any file."""

    title: str
    layers: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    """Files or folders by feature. They take the place of the extract's data for that feature."""
    osm: Path | None = None
    boundary: Path | None = None
    bbox: Bounds | None = None
    towns: Path | None = None
    places: Path | None = None
    encoders: Path | None = None
    crs: str | None = None
    pixel_m: float = 25
    seed: int = 0
    method: Method = field(default_factory=Method)
    credits: Sequence[str] = ()
    tile_px: int = 1024
    """A multiple of 256. The atlas does not depend on it."""

    def __post_init__(self) -> None:
        if not self.layers and not self.osm:
            raise InputError(
                "There is nothing to build from. "
                "Give at least one of --dem, --osm, --water, --vegetation and --roads."
            )
        layer_files = [path for paths in self.layers.values() for path in paths]
        for path in filter(None, [*layer_files, self.osm, self.boundary, self.towns, self.places]):
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")
        if self.boundary and self.bbox:
            raise InputError("Give --boundary or --bbox, not both.")
        if self.bbox:
            _check_bbox(self.bbox)
        if not 2 <= self.pixel_m <= 250:
            raise InputError(f"--pixel-m must be from 2 to 250, not {self.pixel_m:g}.")
        check_seed(self.seed)

    def as_record(self) -> dict[str, Any]:
        """Plain data, with absolute paths."""
        return json.loads(json.dumps(asdict(self), default=_plain))


def _plain(value: Path | np.generic) -> object:
    return str(value.resolve()) if isinstance(value, Path) else value.item()


def _check_bbox(bbox: Bounds) -> None:
    west, south, east, north = bbox
    if not (-180 <= west <= 180 and -180 <= east <= 180 and -90 <= south < north <= 90):
        raise InputError("--bbox must be W,S,E,N in degrees, such as 9.47,47.05,9.64,47.27.")
    if west >= east:
        raise InputError(
            "--bbox needs its west edge first, and less than its east edge. "
            "A region across the antimeridian must be built as two."
        )
