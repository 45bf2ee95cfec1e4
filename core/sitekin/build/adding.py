"""Adding layers to an atlas. Its cells stay, and its other features are not built again."""

import os
import shutil
from pathlib import Path

from sitekin.atlas import manifest as files
from sitekin.atlas.reader import AtlasData
from sitekin.build.cells import measure_known_cells
from sitekin.build.drawing import draw_layers
from sitekin.build.inputs import inspect_source
from sitekin.build.pipeline import Crew, building, now, publish
from sitekin.build.plan import make_plan
from sitekin.build.preflight import Checked
from sitekin.build.records import encode_features, with_fusion
from sitekin.build.settings import Settings
from sitekin.errors import InputError
from sitekin.layers.source import Source, validated

_SHARED = (files.CELLS, files.CELL_TOWNS, files.PLACES, files.TOWNS, files.OUTLINE)


def add(base: AtlasData, atlas: Path, checked: Checked, crew: Crew) -> None:
    """Writes `base` with more layers to a folder, which may be its own."""
    settings, old, notes = checked.settings, base.manifest, crew.notes
    with building(atlas, checked, crew, old.folder) as (draft, stages):
        base.require_files()  # another build may have ended before this one got the lock
        plan = make_plan(checked, draft, stages, notes)
        for name in _SHARED:
            _share(base.path / old.folder / name, draft.folder / name)
        kept = []
        for name, data in base.features.items():
            if name not in (layer.name for layer in plan.layers):
                folder = draft.folder / name
                shutil.copytree(data.folder, folder, copy_function=_share, dirs_exist_ok=True)
                kept.append(
                    data.record.model_copy(update={"folder": f"{draft.folder.name}/{name}"})
                )
        draw_layers(plan, settings.tile_px, stages)
        cells = measure_known_cells(plan, draft, stages)
        added = encode_features(plan.layers, cells, checked, draft, stages, notes)
        features, fusion = with_fusion(kept + added, settings, draft, stages)
        changes = {
            "title": settings.title,
            "built": now(),
            "folder": draft.folder.name,
            "features": features,
            "fusion": fusion,
            "credits": list(dict.fromkeys(old.credits + plan.credits)),
            "options": _joined(validated(Settings, old.options), settings).as_record(),
            "notes": list(dict.fromkeys(old.notes + notes.kept)),
        }
        publish(draft, old.model_copy(update=changes), crew)


def _share(source: str | Path, target: str | Path) -> None:
    """An atlas's files never change, so both builds can name the same ones."""
    Path(target).unlink(missing_ok=True)  # an earlier try's link, which a copy would write through
    try:
        os.link(source, target)
    except OSError:  # another disk, or one without links
        shutil.copyfile(source, target)


def _joined(old: Settings, new: Settings) -> Settings:
    """The settings that would build the whole in one go."""
    replaced = {*new.downloads, *["alphaearth"] * bool(new.alphaearth)}
    added = {name: _with_own_crs(name, source, new.crs) for name, source in new.layers.items()}
    changes = {
        "title": new.title,
        "layers": {k: v for k, v in old.layers.items() if k not in replaced} | added,
        "download": (*old.downloads, *new.downloads) if new.downloads else old.download,
        "alphaearth": None if "alphaearth" in new.layers else new.alphaearth or old.alphaearth,
        "credits": tuple(dict.fromkeys(old.credits + new.credits)),
    }
    return old.model_copy(update=changes)


def _with_own_crs(name: str, source: Source, fallback: str | None) -> Source:
    """An atlas records one --crs, and that of an addition may be another."""
    if fallback and not source.crs:
        try:
            inspect_source(name, source, None, lambda _: None)
        except InputError:
            return source.model_copy(update={"crs": fallback})
    return source
