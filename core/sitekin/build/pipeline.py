"""A whole build, stage by stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sitekin.atlas import manifest as files
from sitekin.atlas.manifest import Manifest
from sitekin.atlas.writer import Draft, drafting
from sitekin.build.cells import survey_cells
from sitekin.build.drawing import draw_layers
from sitekin.build.names import read_names
from sitekin.build.plan import make_plan
from sitekin.build.preflight import Checked
from sitekin.build.records import encode_features, with_fusion
from sitekin.build.workers import Workers, start_workers
from sitekin.errors import AtlasError
from sitekin.types import Note, Progress


@dataclass(frozen=True)
class Notes:
    """Remarks on how the inputs were read, each told once and kept for the manifest."""

    tell: Note
    kept: list[str] = field(default_factory=list)

    def __call__(self, text: str) -> None:
        """Takes a remark."""
        if text not in self.kept:
            self.kept.append(text)
            self.tell(text)


@contextmanager
def building(atlas: Path, progress: Progress) -> Iterator[tuple[Draft, Workers]]:
    """The folder and the workers. An earlier atlas there stays whole until the new one is."""
    try:
        with drafting(atlas) as draft, start_workers(progress) as workers:
            yield draft, workers
    except OSError as error:
        raise AtlasError(
            f"The build into {atlas} stopped: {error}. "
            "Check that the disk has room, and that the files can be read and written."
        ) from error


def build(atlas: Path, checked: Checked, progress: Progress, notes: Notes) -> None:
    """Builds an atlas in a folder."""
    settings = checked.settings
    with building(atlas, progress) as (draft, workers):
        plan = make_plan(checked, draft, progress, notes)
        towns, places = read_names(settings, plan.extract, plan.region, notes)
        if towns.empty and places.empty:
            notes(
                "There are no place names, so sites are named by their coordinates. See --places."
            )
        draw_layers(plan, settings.tile_px, workers)
        tiles, towns = survey_cells(plan, towns, draft, workers)
        features = encode_features(plan.layers, tiles, checked, draft, workers, notes)
        features, fusion = with_fusion(features, settings, draft, workers)
        _write_names(plan.region, towns, places, draft)
        manifest = Manifest(
            title=settings.title,
            built=now(),
            folder=draft.folder.name,
            seed=settings.seed,
            grid=plan.grid,
            bounds=plan.region.bounds,
            cells=len(np.load(draft.folder / files.CELLS, mmap_mode="r")),
            towns=len(towns),
            places=len(places),
            features=features,
            fusion=fusion,
            credits=plan.credits,
            options=settings.as_record(),
            notes=notes.kept,
        )
        draft.publish(manifest)


def now() -> str:
    """As a manifest writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _write_names(
    region: shapely.Geometry, towns: gpd.GeoDataFrame, places: pd.DataFrame, draft: Draft
) -> None:
    points = towns.representative_point()
    towns.assign(lat=points.y, lon=points.x).to_parquet(draft.folder / files.TOWNS)
    places.to_parquet(draft.folder / files.PLACES)
    (draft.folder / files.OUTLINE).write_text(shapely.to_geojson(region))
