"""What a raster's numbers mean: heights, a mask, a percentage or a density.

Files rarely say, so this is told from their values. Whatever fits no reading is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.enums import Resampling

from sitekin.errors import InputError
from sitekin.layers.rasters import Conversion, Mosaic, RasterFile
from sitekin.types import Floats, Note

_METRES_IN = {
    **dict.fromkeys(["", "m", "metre", "meter", "metres", "meters"], 1.0),
    **dict.fromkeys(["ft", "foot", "feet"], 0.3048),
    **dict.fromkeys(["us survey foot", "us-ft", "ftus", "foot_us"], 1200 / 3937),
    "dm": 0.1,
    "cm": 0.01,
}
_LOWEST_M, _HIGHEST_M = -11_100, 9_000
_LEAST_CLIFF_M = 20
_MOST_CLASSES = 48  # CORINE, the largest common legend, has 44
_FIRST_FLAG = 250  # byte rasters of percentages mark cloud and the outside with 253 to 255
_FILES_SAMPLED = 8


def as_elevation(files: Sequence[RasterFile], note: Note) -> Mosaic:
    """Heights in metres."""
    for file in files:
        if file.unit not in _METRES_IN:
            raise InputError(
                f"{file.path.name} gives its values in {file.unit!r}. "
                "An elevation model must be in metres or feet."
            )
    first = files[0]
    heights = _distinct_values(files) * _METRES_IN[first.unit]
    if np.mean(heights > _HIGHEST_M) > 0.05:
        raise InputError(
            f"{first.path.name} has heights up to {heights.max():,.0f}, too high for metres. "
            "Convert it to metres, or set the band's unit, such as ft."
        )
    if _METRES_IN[first.unit] != 1:
        note(f"{first.path.name}: heights were converted from {first.unit} to metres.")
    if first.dtype == "uint8" and first.is_integer:
        note(f"{first.path.name} holds bytes, as a hillshade does. They were read as metres.")
    elif heights[0] == 0 and heights[1:2].sum() > _LEAST_CLIFF_M:
        note(
            f"{first.path.name} has pixels at 0 m, and no others below {heights[1]:,.0f} m. They "
            "were read as sea level. If they mark missing data, set its no-data value to 0."
        )
    return Mosaic(tuple(files), _to_metres, Resampling.cubic)


def as_water(files: Sequence[RasterFile], note: Note) -> Mosaic:
    """1 where there is water at least half of the time, else 0."""
    share = _read_share(files, "water", note, wanted=_is_wet)
    # A river one pixel wide must survive being resampled.
    return Mosaic(tuple(files), share, Resampling.nearest, Resampling.max)


def as_tree_cover(files: Sequence[RasterFile], note: Note) -> Mosaic:
    """Tree cover in percent."""
    return Mosaic(tuple(files), _read_share(files, "trees", note, _percent), Resampling.bilinear)


def as_road_density(files: Sequence[RasterFile], note: Note) -> Mosaic:
    """Kilometres of road per km², from such densities or from a mask of one-pixel lines."""
    values, name = _distinct_values(files), files[0].path.name
    if mask := _as_mask(values, _line_density):
        note(f"{name} was read as a mask of roads drawn one pixel wide, all of one class.")
        return Mosaic(tuple(files), mask, Resampling.bilinear)
    _refuse_classes(files[0], values, "roads")
    if values.min() < 0:
        raise InputError(f"{name} has negative values, so it is not a mask or a density of roads.")
    note(f"{name} was read as kilometres of road per km².")
    return Mosaic(tuple(files), _density, Resampling.bilinear)


@dataclass(frozen=True)
class _Share:
    """Reads values as a share from 0 to 1, and hands that on to `then`."""

    full: float
    then: Conversion
    holes_are_zero: bool = False

    def __call__(self, values: Floats, file: RasterFile) -> Floats:
        if self.holes_are_zero:
            values = np.nan_to_num(values)
        share = np.where((values >= 0) & (values <= self.full * 1.001), values / self.full, np.nan)
        return self.then(share, file)


def _read_share(files: Sequence[RasterFile], what: str, note: Note, wanted: Conversion) -> _Share:
    values, name = _distinct_values(files), files[0].path.name
    if mask := _as_mask(values, wanted):
        empty = ", and no-data pixels as none" if mask.holes_are_zero else ""
        note(f"{name} was read as a mask, with {mask.full:g} as {what}{empty}.")
        return mask
    if files[0].is_integer and values.max() <= 255:
        values = values[values < _FIRST_FLAG]
    if not len(values) or values.min() < 0 or values.max() > 100.1:
        raise InputError(
            f"{name} has values outside 0 to 100, so it is not a mask or a percentage of {what}. "
            f"Reclassify it to 1 for {what} and 0 for the rest."
        )
    _refuse_classes(files[0], values, what)
    is_fraction = values.max() <= 1.001 and files[0].unit not in ("%", "percent")
    hides_zeros = files[0].nodata == 0
    empty = ", and no-data pixels as none" if hides_zeros else ""
    note(f"{name} was read as {what} from 0 to {'1' if is_fraction else '100%'}{empty}.")
    return _Share(1 if is_fraction else 100, wanted, hides_zeros)


def _as_mask(values: Floats, then: Conversion) -> _Share | None:
    seen = set(values.tolist())
    for full, allowed in [(1, {0, 1}), (255, {0, 255}), (1, {0, 1, 255})]:
        if seen <= allowed:
            # A mask with no zero at all uses no-data for its background.
            return _Share(full, then, holes_are_zero=0 not in seen)
    return None


def _refuse_classes(file: RasterFile, values: Floats, what: str) -> None:
    if file.is_integer and 1 < len(values) <= _MOST_CLASSES and not file.unit:
        listed = ", ".join(f"{value:g}" for value in values[:6])
        raise InputError(
            f"{file.path.name} seems to hold class codes ({listed}, …), not amounts. Reclassify it "
            f"to 1 for {what} and 0 for the rest. If they are amounts, save it as floating point."
        )


def _distinct_values(files: Sequence[RasterFile]) -> Floats:
    spread = files[:: -(-len(files) // _FILES_SAMPLED)]
    values = np.unique(np.concatenate([np.unique(file.sample()) for file in spread]))
    if np.isnan(values).all():
        raise InputError(f"{files[0].path.name} holds nothing but no-data. Export it again.")
    return values[~np.isnan(values)]


def _to_metres(values: Floats, file: RasterFile) -> Floats:
    metres = values * _METRES_IN[file.unit]
    return np.where((metres > _LOWEST_M) & (metres < _HIGHEST_M), metres, np.nan)


def _is_wet(share: Floats, _: RasterFile) -> Floats:
    return np.floor(share + 0.5)


def _percent(share: Floats, _: RasterFile) -> Floats:
    return share * 100


def _line_density(share: Floats, file: RasterFile) -> Floats:
    return share * 1000 / file.pixel_m


def _density(values: Floats, file: RasterFile) -> Floats:
    return np.nan_to_num(values) if file.nodata == 0 else values
