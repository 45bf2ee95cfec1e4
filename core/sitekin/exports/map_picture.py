"""A still map with marks on it, for a page that is to be printed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL import Image

from sitekin.atlas.reader import AtlasData
from sitekin.exports.files import data_url
from sitekin.geo.grid import DEGREES, reproject, transformer
from sitekin.rasterize.views import View, to_png
from sitekin.render.basemap import draw_base
from sitekin.render.heat import HeatMap
from sitekin.search.filters import zone_outlines
from sitekin.search.spec import Filters

_WIDTH_PX, _HEIGHT_PX = 1200, 900
_MOST_LABELS, _LABEL_GAP_PX = 40, (110, 26)


@dataclass(frozen=True)
class Mark:
    """A site's pin, and the outline in degrees of its ground."""

    text: str
    ground: shapely.Geometry
    is_subject: bool = False


def map_picture(
    atlas: AtlasData, marks: Sequence[Mark], filters: Filters, heat: HeatMap | None = None
) -> dict[str, object]:
    """What the template `map.html` draws: the marks' surroundings, in pixels."""
    grid = atlas.manifest.grid
    shapes = [reproject(mark.ground, DEGREES, grid.crs) for mark in marks]
    border = reproject(atlas.outline, DEGREES, grid.crs)
    west, south, east, north = shapely.total_bounds(shapes or [border])
    scale = 1.1 * max((east - west) / _WIDTH_PX, (north - south) / _HEIGHT_PX, 5)
    x, y = (west + east) / 2, (south + north) / 2
    half_x, half_y = scale * _WIDTH_PX / 2, scale * _HEIGHT_PX / 2
    view = View(
        grid, grid.crs, (x - half_x, y - half_y, x + half_x, y + half_y), (_HEIGHT_PX, _WIDTH_PX)
    )
    picture = Image.new("RGBA", (_WIDTH_PX, _HEIGHT_PX), "white")
    picture.alpha_composite(draw_base(atlas, view))
    if heat:
        picture.alpha_composite(heat.draw(view))

    def path(shape: shapely.Geometry) -> str:
        rings = shapely.get_rings(shapely.get_parts(shape.simplify(scale / 2)))
        points = (view.to_pixels(shapely.get_coordinates(ring)).round(1) for ring in rings)
        return " ".join(
            "M" + " ".join(f"{x},{y}" for x, y in ring.tolist()) + "Z" for ring in points
        )

    middles = view.to_pixels(shapely.get_coordinates(shapely.point_on_surface(shapes))).round(1)
    power = 10 ** math.floor(math.log10(most := scale * _WIDTH_PX / 5000))
    km = max(step * power for step in (1, 2, 5) if step * power <= most)
    return {
        "width": _WIDTH_PX,
        "height": _HEIGHT_PX,
        "picture": data_url("image/png", to_png(picture.convert("RGB").quantize())),
        "border": path(border),
        "zones": [path(reproject(z, DEGREES, grid.crs)) for z in zone_outlines(atlas, filters)],
        "marks": list(zip(marks, map(path, shapes), middles.tolist(), strict=True)),
        "labels": _labels(atlas, view, middles.tolist()),
        "bar": (f"{km:g} km", 1000 * km / scale),
    }


def _labels(
    atlas: AtlasData, view: View, pins: list[list[float]]
) -> list[tuple[str, float, float]]:
    """The most prominent names that leave each other room."""
    places, labels = atlas.labels, list[tuple[str, float, float]]()
    metres = transformer(DEGREES, view.crs).transform(
        places["lon"].to_numpy(), places["lat"].to_numpy()
    )
    for name, (x, y) in zip(
        places["name"], view.to_pixels(np.column_stack(metres)).tolist(), strict=True
    ):
        if any(abs(x - at[0]) < 50 and abs(y - at[1]) < 24 for at in pins):
            y += 30  # below the pin that would cover it
        is_free = all(
            abs(x - at) > _LABEL_GAP_PX[0] or abs(y - up) > _LABEL_GAP_PX[1] for _, at, up in labels
        )
        if 0 < x < _WIDTH_PX and 0 < y < _HEIGHT_PX and is_free:
            labels.append((name, round(x), round(y)))
        if len(labels) == _MOST_LABELS:
            break
    return labels
