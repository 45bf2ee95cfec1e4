"""What a map's colours mean: for each, a typical cell and the values of the cells like it."""

from dataclasses import dataclass

import numpy as np

from sitekin.geo import s2
from sitekin.render import colours
from sitekin.render.embedding import PCA, TYPES, EmbeddingLayer
from sitekin.types import Floats, Mask

_STOPS = 7
_END = 0.1
_DIRECTIONS = (("Dark", "Light"), ("Blue", "Yellow"), ("Green", "Red"))


@dataclass(frozen=True)
class LegendEntry:
    """One colour of a map."""

    label: str
    colour: str
    share: float
    """Of the mapped cells."""
    cell: str
    """The token of the most typical one."""
    lat: float
    lon: float
    values: dict[str, tuple[float, float, float] | None]
    """The 10th, 50th and 90th percentiles in real units."""


def legend(layer: EmbeddingLayer) -> list[LegendEntry]:
    """Stops along the ramp, both ends of each false colour, or the types. None is empty."""
    values = layer.values[layer.blend.sample]
    groups: list[tuple[str, Floats, Mask]] = []
    if layer.kind == TYPES:
        groups = [(f"Type {n:g}", np.array([n]), values[:, 0] == n) for n in np.unique(values)]
    elif layer.kind == PCA:
        nearest = np.rint(values[:, 0] * (_STOPS - 1))
        for n, stop in enumerate(np.linspace(0, 1, _STOPS)):
            groups.append((f"{stop:.2f}", np.array([stop]), nearest == n))
    else:
        for axis, names in enumerate(_DIRECTIONS):
            low, high = np.quantile(column := values[:, axis], [_END, 1 - _END])
            for end, chosen in enumerate([column <= low, column >= high]):
                label = f"{names[end]}: {('low', 'high')[end]} on component {axis + 1}"
                groups.append((label, np.where(np.arange(3) == axis, end, 0.5), chosen))
    return [_entry(layer, *group) for group in groups if group[2].any()]


def _entry(layer: EmbeddingLayer, label: str, value: Floats, chosen: Mask) -> LegendEntry:
    blend = layer.blend
    positions = blend.sample[chosen]
    rows, vectors = blend.rows[positions], blend.vectors(positions)
    typical = rows[np.square(vectors - vectors.mean(axis=0)).sum(axis=1).argmin()]
    lat, lon = (round(float(at[0]), 6) for at in s2.cell_centres(blend.atlas.cells[[typical]]))
    return LegendEntry(
        label=label,
        colour=colours.to_hex(layer.colours(value)),
        share=round(float(chosen.mean()), 4),
        cell=s2.token(blend.atlas.cells[typical]),
        lat=lat,
        lon=lon,
        values={m.name: _percentiles(column[rows]) for m, column in blend.atlas.profile.items()},
    )


def _percentiles(values: Floats) -> tuple[float, float, float] | None:
    if np.isnan(values).all():
        return None
    low, middle, high = np.nanpercentile(values.astype("f8"), [10, 50, 90]).round(3).tolist()
    return low, middle, high
