"""A build's first seconds: every input is checked before any long work begins."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from sitekin.atlas.encoders import StoredEncoder, reusable_encoders
from sitekin.atlas.writer import unfinished_bytes
from sitekin.build.inputs import region as regions
from sitekin.build.inputs.downloads import Downloads, plan_downloads
from sitekin.build.inputs.estimate import Estimate, estimate
from sitekin.build.inputs.files import FeatureInput, inspect_files
from sitekin.build.inputs.names import read_names
from sitekin.build.settings import ALPHAEARTH, NAMES, BuildSettings
from sitekin.errors import InputError
from sitekin.features.registry import in_order, osm_selectors
from sitekin.geo.grid import Grid
from sitekin.io.osm.extract import stated_box
from sitekin.io.storage import require_space
from sitekin.sources.connection import downloads_folder
from sitekin.types import Note


@dataclass(frozen=True)
class CheckedBuild:
    """A build that can start."""

    settings: BuildSettings
    inputs: dict[str, FeatureInput]
    """Those of the user's files."""
    region: shapely.Geometry | None
    """None if it takes the extract to tell."""
    grid: Grid | None
    """That of the atlas that is added to."""
    downloads: Downloads
    reused: dict[str, StoredEncoder]
    estimate: Estimate | None
    """None for an extract that does not state its bounds."""


def preflight(
    atlas: Path,
    settings: BuildSettings,
    note: Note,
    region: shapely.Geometry | None = None,
    grid: Grid | None = None,
) -> CheckedBuild:
    """Checks a build into a folder. The region and the grid are given for an atlas that exists."""
    settings.check()
    reused = reusable_encoders(settings.encoders, settings.pixel_m, settings.window_px)
    inputs = inspect_files(settings, note)
    regions.check_rasters(inputs.values(), settings.window_px * settings.pixel_m / 1000)
    extract_box = settings.osm and stated_box(settings.osm)
    region = region or regions.stated_region(settings, note)
    if not (region or settings.osm):
        region = regions.covered_region(inputs.values())
    if settings.osm and region and extract_box and not extract_box.intersects(region):
        raise regions.elsewhere(settings.osm.name, extract_box, region)
    if not (likely := region or extract_box):
        if settings.downloads or settings.alphaearth:
            raise InputError("The extract does not state its bounds. Give --bbox or --boundary.")
        return CheckedBuild(settings, inputs, None, grid, Downloads(), reused, None)

    regions.check_size(likely, settings.pixel_m)
    regions.check_overlap(likely, inputs.values())
    read_names(settings, None, likely, lambda _: None)
    its_grid = grid or Grid.around(likely, settings.pixel_m, settings.window_px)
    downloads = plan_downloads(settings, likely, its_grid, note)
    shapes = list({f.path: f for each in inputs.values() for f in each.vectors}.values())
    size = estimate(settings, planned_features(settings), likely, its_grid, downloads, shapes)
    require_space(downloads_folder(), sum(size.downloads.values()), "choose a smaller region")
    require_space(atlas, size.peak_bytes - unfinished_bytes(atlas), "choose a smaller region")
    return CheckedBuild(settings, inputs, region, grid, downloads, reused, size)


def planned_features(settings: BuildSettings) -> list[str]:
    """Those that the atlas gets, if the extract has all of its own."""
    names = [*settings.layers, *settings.downloads]
    if settings.alphaearth:
        names.append(ALPHAEARTH)
    if settings.osm:
        names += osm_selectors()
    return in_order(name for name in names if name != NAMES)
