"""A whole build, stage by stage."""

from datetime import UTC, datetime
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from sitekin.atlas import manifest as files
from sitekin.atlas.encoders import StoredEncoder, read_fusion, reusable_encoders
from sitekin.atlas.manifest import Manifest, StoredFeature
from sitekin.atlas.writer import Draft, drafting
from sitekin.build.cells import survey_cells
from sitekin.build.drawing import draw_layers
from sitekin.build.encoding import encode_cells, make_encoders
from sitekin.build.fusion import fuse_features
from sitekin.build.plan import LayerPlan, Plan, make_plan
from sitekin.build.settings import Settings
from sitekin.build.workers import Workers, start_workers
from sitekin.errors import AtlasError, InputError
from sitekin.layers import osm
from sitekin.types import Note, Progress


def build(atlas: Path, settings: Settings, progress: Progress, note: Note) -> None:
    """Builds an atlas in a folder. An earlier one there stays whole until this one is."""
    reused = reusable_encoders(settings.encoders, settings.pixel_m)
    try:
        with drafting(atlas) as draft, start_workers(progress) as workers:
            draft.publish(_run_stages(settings, reused, draft, workers, note))
    except OSError as error:
        raise AtlasError(
            f"The build into {atlas} stopped: {error}. "
            "Check that the disk has room, and that the files can be read and written."
        ) from error


def _run_stages(
    settings: Settings, reused: dict[str, StoredEncoder], draft: Draft, workers: Workers, tell: Note
) -> Manifest:
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        tell(text)

    workers.progress("Reading inputs", 0, 1)
    plan = make_plan(settings, draft, note)
    workers.progress("Reading inputs", 1, 1)
    draw_layers(plan, settings.tile_px, workers)
    tiles, towns = survey_cells(plan, draft, workers)
    coverages = [_coverage(layer) for layer in plan.layers]
    for name in (layer.recipe.feature.name for layer in plan.layers):
        if settings.encoders and name not in reused:
            note(f"--encoders has no {name} encoder, so one is trained.")
    encoders = make_encoders(plan.layers, reused, settings, draft, workers)
    for layer, record in zip(plan.layers, encoders, strict=True):
        if record.published and record.published.bins:
            edges = " and ".join(f"{edge:.3g}" for edge in record.published.bins)
            note(f"The {layer.recipe.feature.name} encoder's triplets were binned at {edges}.")
    parts = encode_cells(plan.layers, encoders, tiles, draft, workers)
    folders = {layer.recipe.feature.name: layer.folder for layer in plan.layers}
    trained = read_fusion(settings.encoders) if settings.encoders else None
    fits = trained and trained.record.features == list(folders)
    fusion = fuse_features(folders, trained if fits else None, settings, draft, workers)
    _write_names(plan, towns, draft)

    features = [
        StoredFeature(
            feature=layer.recipe.feature,
            folder=layer.folder.relative_to(draft.atlas).as_posix(),
            sources=layer.names,
            coverage=coverages[n],
            parts=parts[n],
            encoder=encoders[n],
        )
        for n, layer in enumerate(plan.layers)
    ]
    return Manifest(
        title=settings.title,
        built=datetime.now(UTC).isoformat(timespec="seconds"),
        folder=draft.folder.name,
        seed=settings.seed,
        grid=plan.grid,
        bounds=plan.region.bounds,
        cells=len(np.load(draft.folder / files.CELLS, mmap_mode="r")),
        towns=len(towns),
        places=len(plan.places),
        features=features,
        fusion=fusion,
        credits=list(dict.fromkeys([*[osm.CREDIT] * bool(settings.osm), *settings.credits])),
        options=settings.as_record(),
        notes=notes,
    )


def _coverage(layer: LayerPlan) -> float:
    name = layer.recipe.feature.name
    share = float(np.mean(~np.isnan(np.load(layer.folder / files.VALUES, mmap_mode="r")[name])))
    if share == 0:
        raise InputError(
            f"{layer.names[0]} has too little data in the region to give any cell its {name}. "
            "Check the file, or build without it."
        )
    return share


def _write_names(plan: Plan, towns: gpd.GeoDataFrame, draft: Draft) -> None:
    points = towns.representative_point()
    towns.assign(lat=points.y, lon=points.x).to_parquet(draft.folder / files.TOWNS)
    plan.places.to_parquet(draft.folder / files.PLACES)
    (draft.folder / files.OUTLINE).write_text(shapely.to_geojson(plan.region))
