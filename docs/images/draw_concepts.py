"""Draws concepts.png from the Langtang sample: python docs/images/draw_concepts.py."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import rasterio
import s2sphere
from matplotlib.colors import LightSource, LinearSegmentedColormap
from matplotlib.patches import ConnectionPatch, Polygon, Rectangle
from rasterio.warp import transform

import sitekin

ORANGE, BLUE, GREY = "#d9480f", "#14375a", "#555f6b"
HALF_PX = 32
HEIGHTS = LinearSegmentedColormap.from_list("", ["#7fa66f", "#d8cf9c", "#b58f6b", "#f4f2ee"])
FEATURES = {
    "topography": (HEIGHTS, "{:,.0f} m"),
    "water": ("Blues_r", "{:.2f} km away"),
    "vegetation": ("Greens", "{:.0f}% trees"),
    "roads": ("Greys", "{:.1f} km/km²"),
}

atlas = sitekin.open_atlas("langtang")
layers = {name: rasterio.open(next(atlas.path.glob(f"*/{name}/layer.tif"))) for name in FEATURES}
lat, lon = atlas.locate("Syabru Bensi")
found = atlas.search(lat=lat, lon=lon)
site, best = found.query, found.results[0]
figure = plt.figure(figsize=(12, 7.6))


def _pixel(raster: rasterio.DatasetReader, lat: float, lon: float) -> tuple[float, float]:
    (x,), (y,) = transform("EPSG:4326", raster.crs, [lon], [lat])
    return ~raster.transform * (x, y)


def _window(name: str, lat: float, lon: float) -> np.ndarray:
    col, row = map(round, _pixel(layers[name], lat, lon))
    return layers[name].read(1)[row - HALF_PX : row + HALF_PX, col - HALF_PX : col + HALF_PX]


def _relief(heights: np.ndarray) -> np.ndarray:
    light = LightSource(315, 50).hillshade(np.nan_to_num(heights), dx=25, dy=25)
    shaded = HEIGHTS((heights - 1000) / 4500)
    shaded[..., :3] *= 0.65 + 0.35 * light[..., None]
    return shaded


def _panel(left: float, bottom: float, width: float, height: float, below: str) -> plt.Axes:
    """All four are in inches."""
    axes = figure.add_axes((left / 12, bottom / 7.6, width / 12, height / 7.6))
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel(below, color=GREY, size=11)
    return axes


def _heading(left: float, bottom: float, text: str) -> None:
    figure.text(left / 12, bottom / 7.6, text, size=14, weight="bold", color=BLUE)


def _topography_score(pattern: float, lat: float, lon: float) -> float:
    search = atlas.search(lat=site.lat, lon=site.lon, weights={"topography": 1}, pattern=pattern)
    with tempfile.TemporaryDirectory() as folder:
        search.save(file := Path(folder, "scores.tif"))
        with rasterio.open(file) as scores:
            col, row = map(int, _pixel(scores, lat, lon))
            return float(scores.read(1)[row, col])


heights = layers["topography"].read(1)
col, row = _pixel(layers["topography"], site.lat, site.lon)
corner = col - HALF_PX, row - HALF_PX

_heading(0.2, 7.25, "Atlas")
region = _panel(0.2, 4.2, 4.7, 2.9, f"A region in {atlas.info()['cells']:,} cells")
region.imshow(_relief(heights))
region.set_frame_on(False)
region.add_patch(Rectangle(corner, 2 * HALF_PX, 2 * HALF_PX, fill=False, color=ORANGE, lw=2))

_heading(5.3, 7.25, "Cell and window")
zoom = _panel(5.3, 4.2, 2.9, 2.9, "One cell, and the\n1.6 km window around it")
zoom.imshow(_relief(heights), interpolation="bilinear")
zoom.set(xlim=(col - HALF_PX, col + HALF_PX), ylim=(row + HALF_PX, row - HALF_PX))
plt.setp(zoom.spines.values(), color=ORANGE, linewidth=2)
box = s2sphere.LatLngRect.from_center_size(
    s2sphere.LatLng.from_degrees(site.lat, site.lon), s2sphere.LatLng.from_degrees(0.02, 0.02)
)
coverer = s2sphere.RegionCoverer()
coverer.min_level = coverer.max_level = 16
for cell in coverer.get_covering(box):
    points = [s2sphere.LatLng.from_point(s2sphere.Cell(cell).get_vertex(n)) for n in range(4)]
    ring = [_pixel(layers["topography"], p.lat().degrees, p.lng().degrees) for p in points]
    is_site = cell.to_token() == site.cell
    zoom.add_patch(Polygon(ring, fill=is_site, facecolor=ORANGE, edgecolor="white", lw=0.5))
for edge, end in ((-HALF_PX, 1), (HALF_PX, 0)):
    start = col + HALF_PX, row + edge
    line = ConnectionPatch(start, (0, end), region.transData, zoom.transAxes, color=ORANGE)
    figure.add_artist(line)

_heading(8.7, 7.25, "Features of that window")
for n, (name, (colours, unit)) in enumerate(FEATURES.items()):
    label = f"{name.capitalize()}\n{unit.format(site.values[name])}"
    axes = _panel(8.8 + 1.6 * (n % 2), 5.9 - 1.7 * (n // 2), 1.2, 1.2, label)
    pixels = _window(name, site.lat, site.lon)
    axes.imshow(_relief(pixels) if name == "topography" else pixels, cmap=colours)

_heading(0.2, 3.05, "Amount and pattern, for topography")
asked = {"lat": site.lat, "lon": site.lon, "weights": {"topography": 1}}
level = [
    each
    for each in atlas.search(**asked, pattern=0).results
    if not np.isnan(_window("topography", each.lat, each.lon)).any()
]
higher = atlas.search(**asked, pattern=1, filters={"topography": (3300, None)}).results[0]
other_form = min(level, key=lambda each: _topography_score(1, each.lat, each.lon))
examples = {"Your site": site, "Same amount": other_form, "Same pattern": higher}
for n, (title, place) in enumerate(examples.items()):
    label = f"{place.values['topography']:,.0f} m high"
    if place is not site:
        amount, pattern = (_topography_score(share, place.lat, place.lon) for share in (0, 1))
        label += f"\namount {amount:.2f}, pattern {pattern:.2f}".replace("-", "−")
    axes = _panel(0.2 + 2.35 * n, 0.65, 2, 2, label)
    pixels = _window("topography", place.lat, place.lon)
    axes.imshow(_relief(pixels), interpolation="bilinear")
    axes.contour(pixels, np.arange(0, 7000, 100), colors="black", linewidths=0.5, alpha=0.6)
    axes.set_title(title, size=12, color=ORANGE if place is site else BLUE)

_heading(7.6, 3.05, "Score of the best match")
axes = _panel(8.9, 0.65, 2.7, 2.2, "")
scores = {name.capitalize(): score for name, score in best.scores.items()}
scores["Weighted mean"] = best.score
bars = axes.barh(range(5), list(scores.values()), 0.6, color=[*["#2b7bb9"] * 4, BLUE])
axes.bar_label(bars, fmt="%.2f", padding=-34, color="white", size=11)
axes.set_yticks(range(5), list(scores), size=11)
axes.set_xticks([0, 0.5, 1], ["0\nchance", "0.5", "1\nidentical"], size=11, color=GREY)
axes.set(xlim=(0, 1), ylim=(4.6, -0.6))
axes.spines[["top", "right"]].set_visible(False)

figure.savefig(Path(__file__).with_name("concepts.png"), dpi=110)
