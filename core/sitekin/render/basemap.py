"""A base map drawn from the atlas alone: shaded relief, contours, forest, water and roads."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from sitekin.atlas import manifest as files
from sitekin.atlas.reader import AtlasData, FeatureData
from sitekin.io.vector.classes import LEAST_ROAD, RIVER
from sitekin.io.vector.files import GeometryKind
from sitekin.io.vector.shapes import Shapes
from sitekin.rasterize.views import Cutout, View
from sitekin.render.inputs import InputLayer
from sitekin.types import Floats, Geometries, Mask

Colour = tuple[int, int, int]

_LAND: Colour = (244, 241, 232)
_FOREST: Colour = (168, 204, 148)
_WATER: Colour = (104, 168, 218)
_SHADOW: Colour = (78, 88, 108)
_LIGHT: Colour = (255, 254, 248)
_CASING: Colour = (116, 110, 102)
_STREET: Colour = (255, 255, 255)
_MAIN_ROAD: Colour = (250, 212, 132)
_TRACK: Colour = (112, 106, 100)
_CONTOUR: Colour = (156, 112, 70)
_MAIN_ROAD_WEIGHT = 1.5
_FINE = 3  # shapes are drawn this many times larger, and shrunk to smooth their edges
_ROUNDED_PX = 3  # rounding a bend is slow, and does not show in a thinner line
# Zoomed out beyond these scales, in metres a pixel, the layers' pixels stand in for shapes.
_FOREST_SHAPES_M, _SHAPES_M = 20, 120
_CONTOURS_M = 20  # and contours are left out


def draw_base(atlas: AtlasData, view: View, road_lines_m: float = _SHAPES_M) -> Image.Image:
    """The map in RGBA, transparent where the atlas has no data.

    Beyond `road_lines_m` metres a pixel, roads come from their layer, which is far quicker.
    """
    if view.extent is None:
        return Image.new("RGBA", view.shape[::-1])
    if not atlas.features.keys() & _PAINTERS:
        return InputLayer.of(next(iter(atlas.features.values()))).draw(view)
    canvas = _Canvas(view, road_lines_m)
    drawn = {name: atlas.features[name] for name in _PAINTERS if name in atlas.features}
    for name, data in drawn.items():
        _PAINTERS[name](canvas, data)
    known = canvas.covered_by(drawn.values())
    return Image.fromarray(np.dstack([canvas.colours, known * 255]).round().astype("u1"))


class _Canvas:
    def __init__(self, view: View, road_lines_m: float) -> None:
        self.view, self.road_lines_m = view, road_lines_m
        self.colours = np.full((*view.shape, 3), _LAND, "f4")
        self._cutouts: dict[Path, Cutout] = {}

    def paint(self, colour: Colour, opacity: Floats) -> None:
        share = np.nan_to_num(opacity.astype("f4")).clip(0, 1)
        self.colours += share[..., None] * (np.array(colour, "f4") - self.colours)

    def cutout(self, data: FeatureData) -> Cutout:
        if data.folder not in self._cutouts:
            self._cutouts[data.folder] = Cutout.read(data.folder / files.LAYER, self.view)
        return self._cutouts[data.folder]

    def covered_by(self, features: Iterable[FeatureData]) -> Mask:
        """Where any has data. The layers that are read already often settle that."""
        known = np.zeros(self.view.shape, bool)
        for data in sorted(features, key=lambda data: data.folder not in self._cutouts):
            if not known.all():
                known |= ~np.isnan(self.cutout(data).show())
        return known

    def shapes(
        self, data: FeatureData, up_to_m: float, least_weight: float = 0
    ) -> tuple[Geometries, Floats] | None:
        """The feature's shapes in the fine picture's pixels, if it has any and the scale suits."""
        view, path = self.view, data.folder / files.SHAPES
        if view.metres_per_px > up_to_m or not path.exists() or view.extent is None:
            return None
        box = view.grid.bounds(view.extent.grown(int(8 * view.zoom_out) + 1))
        shapes, weights = Shapes(path).within(box, least_weight)
        shapes, source = shapely.get_parts(shapely.clip_by_rect(shapes, *box), return_index=True)
        return shapely.transform(shapes, lambda xy: view.to_pixels(xy) * _FINE), weights[source]

    def fill(self, polygons: Geometries) -> Floats:
        """How much of each pixel the polygons cover."""
        image, pen = self._fine_image()
        # Largest first, so that a hole cannot wipe out what stands in it.
        outer_areas = shapely.area(shapely.polygons(shapely.get_exterior_ring(polygons)))
        rings, polygon = shapely.get_rings(polygons[np.argsort(-outer_areas)], return_index=True)
        for points, is_outer in zip(_points(rings), np.diff(polygon, prepend=-1), strict=True):
            pen.polygon(points, fill=255 if is_outer else 0)
        return np.asarray(image.reduce(_FINE), "f4") / 255

    def stroke(self, lines: Geometries, widths_px: Floats) -> Floats:
        """How much of each pixel the lines cover."""
        image, pen = self._fine_image()
        widths = np.maximum(1, np.rint(widths_px * _FINE)).astype(int).tolist()
        for points, width in zip(_points(lines), widths, strict=True):
            joint = "curve" if width > _ROUNDED_PX * _FINE else None
            pen.line(points, fill=255, width=width, joint=joint)
        return np.asarray(image.reduce(_FINE), "f4") / 255

    @property
    def line_px(self) -> float:
        """The width of a street."""
        return float(np.clip(3.6 * self.view.metres_per_px**-0.42, 0.5, 4))

    def _fine_image(self) -> tuple[Image.Image, ImageDraw.ImageDraw]:
        image = Image.new("L", (self.view.shape[1] * _FINE, self.view.shape[0] * _FINE))
        return image, ImageDraw.Draw(image)


def _paint_forest(canvas: _Canvas, data: FeatureData) -> None:
    found = canvas.shapes(data, _FOREST_SHAPES_M)
    canvas.paint(_FOREST, canvas.fill(found[0]) if found else canvas.cutout(data).show() / 100)


def _paint_relief(canvas: _Canvas, data: FeatureData) -> None:
    """Lit from the north-west. Averaging flattens slopes, so coarse levels are exaggerated."""
    cutout = canvas.cutout(data)
    exaggeration = max(1, cutout.pixel_m / 25) ** 0.3
    south, east = np.gradient(cutout.pixels * exaggeration, cutout.pixel_m)
    rise = np.hypot(south, east)
    shade = cutout.show((1 + (south + east) / np.sqrt(2)) / np.sqrt(1 + rise**2) - 1)
    steepness = cutout.show(rise)
    canvas.paint(_LIGHT, 0.7 * shade)
    # Steepness darkens too, or a slope that faces the light would look flat.
    canvas.paint(_SHADOW, 0.5 * np.tanh(-1.1 * shade).clip(0) + 0.13 * np.tanh(steepness))
    if (scale := canvas.view.metres_per_px) < _CONTOURS_M:
        _paint_contours(canvas, cutout.show(), steepness * scale / exaggeration)


def _paint_contours(canvas: _Canvas, heights: Floats, rise_per_px: Floats) -> None:
    """Every 100 m, and faintly every 20 m where the ground is gentle enough to leave room."""
    # The small terms keep level ground at a contour's height, such as the sea, clear.
    rise_per_px = rise_per_px + 1e-4
    for step, opacity in [(20, 0.25 * np.clip(5 / rise_per_px - 1, 0, 1)), (100, 0.38)]:
        off_px = (abs((heights + step / 2) % step - step / 2) + 0.01) / rise_per_px
        canvas.paint(_CONTOUR, opacity * (1 - off_px / 0.9).clip(0))


def _paint_water(canvas: _Canvas, data: FeatureData) -> None:
    if found := canvas.shapes(data, _SHAPES_M):
        shapes, weights = found
        kind = shapely.get_dimensions(shapes)
        is_line = kind == GeometryKind.LINES
        widths = canvas.line_px * np.where(weights[is_line] >= RIVER, 1.7, 0.8)
        lakes = canvas.fill(shapes[kind == GeometryKind.POLYGONS])
        canvas.paint(_WATER, np.maximum(lakes, canvas.stroke(shapes[is_line], widths)))
    else:
        cutout = canvas.cutout(data)
        canvas.paint(_WATER, 1.2 - cutout.show() * 1000 / (0.5 * cutout.pixel_m))


def _paint_roads(canvas: _Canvas, data: FeatureData) -> None:
    scale = canvas.view.metres_per_px
    least = 0 if scale < 30 else 0.25 if scale < 60 else 1
    if not (found := canvas.shapes(data, canvas.road_lines_m, least)):
        canvas.paint(_CASING, np.tanh(canvas.cutout(data).show() / 25) * 0.8)
        return
    lines, weights = found
    widths = canvas.line_px * np.maximum(weights, LEAST_ROAD) ** 0.8
    is_road, is_main = weights >= LEAST_ROAD, weights >= _MAIN_ROAD_WEIGHT
    canvas.paint(_TRACK, 0.65 * canvas.stroke(lines[~is_road], widths[~is_road]))
    canvas.paint(_CASING, 0.8 * canvas.stroke(lines[is_road], widths[is_road] + 0.9))
    for colour, chosen in [(_STREET, is_road & ~is_main), (_MAIN_ROAD, is_main)]:
        canvas.paint(colour, canvas.stroke(lines[chosen], widths[chosen]))


_PAINTERS: dict[str, Callable[[_Canvas, FeatureData], None]] = {
    "vegetation": _paint_forest,
    "topography": _paint_relief,
    "water": _paint_water,
    "roads": _paint_roads,
}
"""From the bottom up."""


def _points(lines: Geometries) -> Iterator[list[float]]:
    """Each line as x, y, x, y and so on."""
    flat = shapely.get_coordinates(lines).ravel().tolist()
    ends = (2 * shapely.get_num_coordinates(lines).cumsum()).tolist()
    return (flat[start:end] for start, end in pairwise([0, *ends]))
