"""Pictures of one layer in the squares around sites, all on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sitekin.atlas import manifest as files
from sitekin.atlas.reader import AtlasData
from sitekin.geo import s2
from sitekin.rasterize.views import Cutout, View
from sitekin.render import colours

_SIDE_PX = 128
Spot = tuple[AtlasData, float, float]
"""An atlas, a latitude and a longitude."""


@dataclass(frozen=True)
class Strip:
    """A picture for each spot, and what its colours' ends stand for."""

    pictures: list[Image.Image]
    scale: str


def draw_squares(feature: str, spots: Sequence[Spot], side_km: float = 0) -> Strip:
    """Light is more of the feature, and white is no data. Heights are shaded."""
    record, squares = spots[-1][0].features[feature].record, []
    for atlas, lat, lon in spots:
        view = View.of_window(
            atlas.manifest.grid, lat=lat, lon=lon, side_px=_SIDE_PX, side_km=side_km
        )
        cutout = Cutout.read(atlas.features[feature].folder / files.LAYER, view)
        squares.append(cutout.show(smooth=not record.feature.is_classes))
    values, measure = np.stack(squares), record.feature.window
    if record.feature.is_classes:
        painted = colours.of_classes(np.searchsorted(record.encoder.classes, values))
        scale = "A colour for each class"
    else:
        known = values[~np.isnan(values)]
        ends = np.percentile(known, [0, 99.5]) if len(known) else np.array([0, 1])
        dark, light = ends[::-1] if record.feature.is_distance else ends
        painted = colours.ramp((values - dark) / ((light - dark) or 1))
        scale = f"Dark {measure.format(dark)}, light {measure.format(light)}"
    if measure.unit == "m":
        south, east = np.gradient(values, view.metres_per_px, axis=(1, 2))
        painted = painted + 70 * np.tanh(np.nan_to_num(south + east))[..., None]
    pixels = np.where(np.isnan(values)[..., None], 255, painted).clip(0, 255).astype("u1")
    return Strip([Image.fromarray(each) for each in pixels], scale)


def draw_windows(atlas: AtlasData, feature: str, cells: Sequence[str]) -> dict[str, Image.Image]:
    """The same for the windows of cells, by their tokens."""
    lats, lons = s2.cell_centres(np.array([s2.from_token(cell) for cell in cells]))
    spots = [(atlas, lat, lon) for lat, lon in zip(lats, lons, strict=True)]
    return dict(zip(cells, draw_squares(feature, spots).pictures, strict=True))
