"""Small maps of towns, all on one scale, with the land that is not compared veiled."""

import math
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely
from PIL import Image, ImageDraw

from sitekin.atlas.reader import AtlasData
from sitekin.geo import s2
from sitekin.geo.grid import DEGREES, transformer
from sitekin.rasterize.views import View
from sitekin.render.basemap import draw_base
from sitekin.types import Ints

SIDE_PX = 400
_VEIL, _INK = (255, 255, 255), (20, 57, 91)
_MARGIN = 1.4
_ROAD_LINES_M = 12  # a picture of a larger town would hold tens of thousands
_FRAMED_PERCENT = (2, 98)  # so that one outlying farm does not shrink every town


def draw_towns(
    atlas: AtlasData, outlines: Sequence[shapely.Geometry], lands: Sequence[Ints]
) -> list[Image.Image]:
    """A picture of each town's land, given as its rows, with its outline and a scale bar."""
    grid = atlas.manifest.grid
    boxes = []
    for rows in lands:
        lat, lon = s2.cell_centres(atlas.cells[rows])
        points = np.transpose(transformer(DEGREES, grid.crs).transform(lon, lat))
        boxes.append(np.percentile(points, _FRAMED_PERCENT, axis=0))
    corners = np.array(boxes)
    half_m = max(_MARGIN * np.ptp(corners, axis=1).max() / 2, 1000)
    shapes = gpd.GeoSeries(list(outlines), crs=DEGREES).to_crs(grid.crs)
    pictures = []
    for (x, y), shape, rows in zip(corners.mean(axis=1), shapes, lands, strict=True):
        box = x - half_m, y - half_m, x + half_m, y + half_m
        pictures.append(_draw(atlas, View(grid, grid.crs, box, (SIDE_PX, SIDE_PX)), shape, rows))
    return pictures


def _draw(atlas: AtlasData, view: View, outline: shapely.Geometry, rows: Ints) -> Image.Image:
    lat, lon = view.degrees()
    is_compared = np.isin(s2.cell_ids(lat=lat, lon=lon), atlas.cells[rows])
    picture, base = Image.new("RGB", view.shape, _VEIL), draw_base(atlas, view, _ROAD_LINES_M)
    opacity = np.asarray(base)[..., 3] * np.where(is_compared, 1, 0.45)
    picture.paste(base, mask=Image.fromarray(opacity.astype("u1")))

    pen = ImageDraw.Draw(picture)
    for ring in shapely.get_rings(shapely.get_parts(outline)):
        points = view.to_pixels(shapely.get_coordinates(ring))
        pen.line(points.ravel().tolist(), _INK, width=2, joint="curve")
    km_per_px = view.metres_per_px / 1000
    power = 10 ** math.floor(math.log10(most := km_per_px * SIDE_PX / 3))
    km = max(step * power for step in (1, 2, 5) if step * power <= most)
    pen.line([12, SIDE_PX - 12, 12 + km / km_per_px, SIDE_PX - 12], _INK, width=4)
    label = f"{km:g} km"
    pen.text((12, SIDE_PX - 38), label, _INK, font_size=18, stroke_width=2, stroke_fill=_VEIL)
    return picture
