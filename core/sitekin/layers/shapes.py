"""Weighted shapes in the grid's CRS, kept in a GeoPackage whose index serves one tile at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from sitekin.errors import InputError
from sitekin.grid.pixels import Grid
from sitekin.layers.classes import STREET, Legend
from sitekin.layers.vectors import Kind, VectorFile
from sitekin.types import Bounds, Floats, Geometries, Note


@dataclass(frozen=True)
class Shapes:
    """A GeoPackage of single-part geometries with a `weight` each."""

    path: Path

    def within(self, bounds: Bounds | None, least_weight: float = 0) -> tuple[Geometries, Floats]:
        """The shapes that touch a box in metres, and their weights."""
        where = f"weight >= {least_weight}" if least_weight else None
        _, _, wkb, (weights,) = pyogrio.raw.read(self.path, bbox=bounds, where=where)
        return shapely.from_wkb(wkb), weights


def store_shapes(
    source: VectorFile,
    name: str,
    legend: Legend,
    grid: Grid,
    near: shapely.Geometry,
    path: Path,
    note: Note,
) -> Shapes:
    """Copies the shapes that count and lie near an area in degrees, a batch at a time."""
    has_classes = legend.is_stated or bool(
        legend.weights
        and any(legend.classes(frame).isin(legend.weights).any() for frame in source.batches(near))
    )
    table = {**legend.weights, "": 0} if has_classes else {}
    other = legend.unknown if has_classes else STREET
    seen: Counter[str] = Counter()
    count = 0
    for frame in source.batches(near):
        classes = legend.classes(frame)
        seen.update(classes)
        weights = classes.map(table).astype(float).fillna(other)
        count += _store(frame, weights.where(weights > 0), source, grid, near, path)

    wanted = " or ".join(kind.name.lower() for kind in legend.kinds)
    kinds = [kind for kind, _ in seen.most_common()]
    left_out = ", ".join([kind or "none" for kind in kinds if not table.get(kind, other)][:12])
    if not count:
        found = f" Its classes are: {left_out}." if left_out else ""
        raise InputError(
            f"{name} has no {wanted} of the right kind in or near the region.{found} "
            "Check that it is the right file."
        )
    if legend.weights and not has_classes:
        note(f"{name} has no column of known classes, so all of its {wanted} count in full.")
    elif has_classes and other and (unknown := [kind for kind in kinds if kind not in table]):
        note(f"{name}: these classes are unknown, and count in full: {', '.join(unknown[:12])}.")
    if left_out:
        count = sum(seen[kind] for kind in kinds if not table.get(kind, other))
        note(f"{name}: {count:,} of {seen.total():,} shapes were left out, by class: {left_out}.")
    return Shapes(path)


def store_amounts(
    source: VectorFile,
    amounts: Callable[[gpd.GeoDataFrame, Path], pd.Series],
    grid: Grid,
    near: shapely.Geometry,
    path: Path,
    note: Note,
    *,
    is_total: bool,
) -> Shapes:
    """The same, with a number from each row as its weight. A row's points share a total."""
    count, empty = 0, 0
    for frame in source.batches(near):
        weights = amounts(frame, source.path)
        if is_total and source.kinds == (Kind.POINTS,):
            weights = weights / frame.count_geometries()
        count += _store(frame, weights, source, grid, near, path)
        empty += int(weights.isna().sum())
    if not count:
        raise InputError(f"{source.path.name} has no shape with a value in or near the region.")
    if empty:
        note(f"{source.path.name}: {empty:,} shapes have no value, and were left out.")
    return Shapes(path)


def _store(
    frame: gpd.GeoDataFrame,
    weights: pd.Series,
    source: VectorFile,
    grid: Grid,
    near: shapely.Geometry,
    path: Path,
) -> int:
    kept = gpd.GeoDataFrame({"weight": weights.to_numpy(float)}, geometry=frame.geometry.values)
    kept = kept.dropna().clip(near.bounds).sort_index().to_crs(grid.crs).explode()
    append_shapes(kept := kept[np.isin(shapely.get_dimensions(kept.geometry), source.kinds)], path)
    return len(kept)


def append_shapes(frame: gpd.GeoDataFrame, path: Path) -> None:
    """Adds rows to a GeoPackage of mixed geometry, which is made with the first of them."""
    try:
        if len(frame):
            pyogrio.write_dataframe(
                frame, path, append=path.exists(), geometry_type="Unknown", promote_to_multi=False
            )
    except (DataLayerError, DataSourceError) as error:
        raise OSError(f"{path.name} could not be written") from error
