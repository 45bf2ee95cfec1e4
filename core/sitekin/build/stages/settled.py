"""What "settled" means in an atlas. Roads and land cover can both tell, each by its own rule.

The first build chooses the rule, and no later change of layers puts the other in its place.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import append_fields, drop_fields

from sitekin.atlas import manifest as files
from sitekin.atlas.arrays import chunks, save_rows
from sitekin.atlas.manifest import Manifest, StoredFeature
from sitekin.features.measures import SETTLED
from sitekin.features.registry import built_in
from sitekin.types import Note


def choose_rule(
    features: list[StoredFeature], wanted: str | None, note: Note
) -> tuple[list[StoredFeature], str | None]:
    """For a new atlas: the features, of which at most one tells, and that one's name."""
    able = [stored.feature.name for stored in features if _tells(stored)]
    chosen = wanted if wanted in able else next(iter(able), None)
    if wanted and chosen != wanted:
        instead = f"It is told by {_rule(chosen)}." if chosen else "It is unknown."
        note(f"Settled land cannot be told by {_rule(wanted)} from these inputs. {instead}")
    return _told_by(features, chosen), chosen


def keep_rule(
    atlas: Path,
    old: Manifest,
    kept: list[StoredFeature],
    added: list[StoredFeature],
    folder: Path,
    note: Note,
) -> tuple[list[StoredFeature], str | None]:
    """For an atlas whose features change: all of them, and the one whose rule still holds.

    Its new files lie below `folder`.
    """
    features = kept + added
    holder = next((stored for stored in old.features if _has_column(atlas, stored)), None)
    holder = next(filter(_tells, old.features), holder)
    if holder is None:
        features, rule = choose_rule(features, None, note)
        if rule:
            note(f"Settled land is now known, by {_rule(rule)}, and towns are compared by it.")
        return features, rule
    rule = old.settled_by or holder.feature.name
    if any(stored.feature.name == rule and _tells(stored) for stored in added):
        note(f"Settled land is still told by {_rule(rule)}, now from the new layer.")
        return _told_by(features, rule), rule
    if any(stored.feature.name == holder.feature.name for stored in kept):
        return _told_by(features, holder.feature.name), rule
    # Its layer goes, so its values move in with another feature's.
    heir = features[0]
    _copy_column(atlas / holder.folder / files.VALUES, folder / heir.folder / files.VALUES)
    note(f"Settled land stays as the earlier {rule} layer told it, by {_rule(rule)}.")
    return _told_by(features, heir.feature.name), rule


def _rule(feature: str) -> str:
    return built_in()[feature].settled_rule


def _tells(stored: StoredFeature) -> bool:
    return SETTLED in stored.feature.own


def _has_column(atlas: Path, stored: StoredFeature) -> bool:
    """In an atlas of version 0.1.0, the roads may tell without their record saying so."""
    if stored.feature.name != "roads":
        return False
    return SETTLED.name in np.load(atlas / stored.folder / files.VALUES, mmap_mode="r").dtype.names


def _told_by(features: list[StoredFeature], name: str | None) -> list[StoredFeature]:
    changed = []
    for stored in features:
        own = tuple(measure for measure in stored.feature.own if measure != SETTLED)
        if stored.feature.name == name:
            own += (SETTLED,)
        changed.append(stored.model_copy(update={"feature": replace(stored.feature, own=own)}))
    return changed


def _copy_column(source: Path, target: Path) -> None:
    settled = np.load(source, mmap_mode="r")[SETTLED.name]
    values = np.load(target, mmap_mode="r")
    parts = (
        append_fields(
            drop_fields(values[rows], SETTLED.name), SETTLED.name, settled[rows], usemask=False
        )
        for rows in chunks(len(values))
    )
    save_rows(target, len(values), parts)
