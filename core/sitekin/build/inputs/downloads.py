"""Which open data a build needs, and the inputs that it makes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import shapely
from rasterio.enums import Resampling

from sitekin.build.inputs.files import FeatureInput, from_extract
from sitekin.build.settings import ALPHAEARTH, NAMES, BuildSettings
from sitekin.errors import InputError
from sitekin.features.registry import LAND_COVER, RECIPES, further_recipe
from sitekin.geo.grid import DEGREES, DISTANCE_REACH_PX, Grid, reproject
from sitekin.io.osm.extract import Extract, read_part
from sitekin.io.raster import units
from sitekin.io.raster.embedding_mosaic import inspect_embeddings
from sitekin.io.raster.files import RasterFile, inspect_raster
from sitekin.io.raster.mosaic import Mosaic
from sitekin.io.source import ReadOptions
from sitekin.sources import alphaearth, copernicus, geofabrik, services, surface_water, worldcover
from sitekin.sources.files import DownloadPlan
from sitekin.types import Note, Progress

_OSM, _DOWNLOADING = "OpenStreetMap", "Downloading (MB)"
_WORLD = shapely.box(-180, -90, 180, 90)


@dataclass(frozen=True)
class Downloads:
    """What is to be fetched for a region."""

    orders: dict[str, list[DownloadPlan]] = field(default_factory=dict)
    """The rasters, by feature."""
    extracts: list[DownloadPlan] = field(default_factory=list)
    from_extracts: list[str] = field(default_factory=list)
    """The features that they are for."""
    coverage: shapely.Geometry = _WORLD
    """Where, in and around the region, the extracts are complete."""
    reach: shapely.Geometry = _WORLD
    """How far water is looked for."""

    @property
    def all(self) -> list[DownloadPlan]:
        """Rasters and extracts."""
        return [*(order for orders in self.orders.values() for order in orders), *self.extracts]

    def fetch(self, progress: Progress) -> None:
        """Fills the cache."""
        total_mb, done = sum(order.missing_bytes for order in self.all) // 10**6 + 1, 0

        def advance(count: int) -> None:
            nonlocal done
            done = max(0, done + count)
            progress(_DOWNLOADING, min(done // 10**6, total_mb - 1), total_mb)

        # AlphaEarth goes first, since its index may show that it lacks the year.
        for order in sorted(self.all, key=lambda each: each.service != services.ALPHAEARTH):
            before = done
            order.fetch(advance)
            done = before + order.missing_bytes  # a raster's size is an estimate
        if done:
            progress(_DOWNLOADING, total_mb, total_mb)

    def extract_reader(self) -> Callable[[Path, Note], Extract]:
        """What splits the region's part of the fetched extracts into a folder."""
        files = [order.files[0] for order in self.extracts]
        return partial(_read_fetched, files, self.reach, self.coverage)

    def inputs(self, extract: Extract | None, note: Note) -> dict[str, FeatureInput]:
        """The features, once they are fetched."""
        inputs = from_extract(extract, _OSM, self.from_extracts, note) if extract else {}
        for name, orders in self.orders.items():
            names = list(dict.fromkeys(order.service.name for order in orders))
            found = _INPUTS[name](names, [file for order in orders for file in order.files])
            if rivers := inputs.get(name):
                found = replace(found, names=[*names, _OSM], vectors=rivers.vectors)
            inputs[name] = found
        return inputs


def plan_downloads(
    settings: BuildSettings, region: shapely.Geometry, grid: Grid, note: Note
) -> Downloads:
    """Asks the services what they have. Only small indexes, headers and overviews are fetched."""
    if not (wanted := settings.downloads) and not settings.alphaearth:
        return Downloads()
    near, reach = _around(region, grid, grid.margin_px), _around(region, grid, DISTANCE_REACH_PX)
    if near is None:
        raise InputError(
            "The region comes so near the antimeridian or a pole that its cells' windows cross it. "
            "Choose a part with --bbox or --boundary."
        )
    reach, orders = reach or near, {}
    from_extracts = [name for name in wanted if name in ("water", "roads")]
    if "topography" in wanted:
        orders["topography"] = copernicus.order(near)
    if "water" in wanted and (found := surface_water.order(reach)):
        orders["water"] = found
    elif "water" in wanted:
        note("Global Surface Water does not reach this latitude, so all water is OpenStreetMap's.")
    if "vegetation" in wanted and worldcover.EXTENT.intersects(region):
        orders["vegetation"] = worldcover.order(near)
    elif "vegetation" in wanted:
        note("WorldCover does not reach this latitude, so the forest is OpenStreetMap's.")
        from_extracts.append("vegetation")
    if settings.alphaearth:
        orders[ALPHAEARTH] = alphaearth.order(near, settings.alphaearth, settings.refresh)
    if not (from_extracts or NAMES in wanted):
        return Downloads(orders)
    extracts, coverage = geofabrik.order(region, near, settings.refresh, note)
    return Downloads(orders, extracts, from_extracts, coverage, reach)


def _read_fetched(
    files: list[Path], near: shapely.Geometry, coverage: shapely.Geometry, folder: Path, note: Note
) -> Extract:
    day = date.fromtimestamp(min(file.stat().st_mtime for file in files))
    note(f"The OpenStreetMap data was fetched on {day}. To fetch it again, use --refresh.")
    return read_part(files, folder, near, coverage)


def _around(region: shapely.Geometry, grid: Grid, margin_px: int) -> shapely.Geometry | None:
    """The region with a margin, unless that crosses the antimeridian."""
    flat = reproject(region, DEGREES, grid.crs).simplify(grid.pixel_m)
    around = reproject(flat.buffer(margin_px * grid.pixel_m), grid.crs, DEGREES)
    west, _, east, _ = around.bounds
    return around if east - west < 180 else None


def _rasters(files: list[Path]) -> tuple[RasterFile, ...]:
    return tuple(inspect_raster(file, str(file), None) for file in files)


def _elevation(names: list[str], files: list[Path]) -> FeatureInput:
    heights = Mosaic(_rasters(files), units.unchanged, Resampling.cubic)
    return FeatureInput(RECIPES["topography"], names, (heights,))


def _water(names: list[str], files: list[Path]) -> FeatureInput:
    wet = Mosaic(_rasters(files), surface_water.is_wet, Resampling.nearest, Resampling.max)
    return FeatureInput(RECIPES["water"], names, (wet,))


def _land_cover(names: list[str], files: list[Path]) -> FeatureInput:
    rasters = _rasters(files)
    bands = (
        Mosaic(rasters, partial(units.percent_in, codes), Resampling.bilinear)
        for codes in (worldcover.TREES, worldcover.BUILT_UP)
    )
    return FeatureInput(LAND_COVER, names, tuple(bands))


def _embeddings(names: list[str], files: list[Path]) -> FeatureInput:
    reading = ReadOptions(quantisation="alphaearth")
    mosaic = inspect_embeddings(files, None, reading, lambda _: None, may_overlap=True)
    return FeatureInput(
        further_recipe(ALPHAEARTH, "embeddings", label="AlphaEarth"), names, (mosaic,)
    )


_INPUTS = {
    "topography": _elevation,
    "water": _water,
    "vegetation": _land_cover,
    ALPHAEARTH: _embeddings,
}
