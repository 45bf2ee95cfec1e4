"""The numbers and signs that stand for a missing value, in a raster and in a table alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sitekin.errors import OptionNeededError
from sitekin.types import Mask

_OF_PROGRAMS = (-(2**31), -(2**31) + 1, -32768, -32767, -9999, -999, 32767, 65535, 2**31 - 1)
_OF_OFFICES = (
    *(-(10**digits - less) for digits in range(4, 10) for less in (1, 2, 3)),  # as in -99997
    *(-111_111_111 * digit for digit in (2, 3, 5, 6, 8)),  # the US Census Bureau's
    *(-8888, -7777, -99995),
)
FILLERS = np.array([*_OF_PROGRAMS, *_OF_OFFICES])
"""No measurement has these values, so they are holes even where a file does not say so."""

SIGNS = frozenset(
    {".", "..", "...", "…", "·", ":", "/", "*", "**", "***", "--", "—", "?", "x", "c", "s"}
    | {"(x)", "(d)", "(s)", "(na)", "[c]", "[x]", "[z]", "[u]", "k.a.", "k. a.", "n.a.", "n.d."}
)
"""What statistical offices print for a number that is withheld or unknown, in lower case."""

_LOW_CODES = (-1, -2, -3, -7, -8, -9, -77, -88, -97, -98, -99, -200, -888, -997, -998)
_HIGH_CODES = (999, 9999, 99_999, 999_999, 9_999_999, 99_999_999, 999_999_999)
_FAR_ABOVE, _LEAST_DISTINCT = 5, 4


def is_filler(values: NDArray[Any]) -> Mask:
    """Which of some stored numbers are holes, whatever they measure."""
    if values.dtype.kind == "f":
        kind = np.promote_types(values.dtype, "f4")  # a long filler is rounded with the rest
        return np.isin(values, FILLERS.astype(kind)) | ~(np.abs(values.astype(kind)) < 1e30)
    if values.dtype.itemsize == 1:
        return np.zeros(values.shape, bool)
    return np.isin(values, FILLERS)


def missing_codes(values: NDArray[Any]) -> tuple[float, ...]:
    """The codes such as -9 or 9999 that stand apart from all other values, as no amount would."""
    seen = np.unique(values[~is_filler(values)])
    negative, rest = seen[seen < 0], seen[seen >= 0]
    if len(rest) < _LEAST_DISTINCT:
        return ()
    is_coded = np.isin(negative, _LOW_CODES).all() and not _runs_through_zero(negative, rest)
    is_far_above = rest[-1] in _HIGH_CODES and rest[-1] > _FAR_ABOVE * rest[-2]
    return tuple(map(float, [*(negative if is_coded else []), *rest[-1:][: int(is_far_above)]]))


def refuse_doubtful_code(name: str, values: NDArray[Any]) -> None:
    """Asks about -1 among counts from 0, where it could be a code or the lowest value."""
    seen = np.unique(values[~is_filler(values)])
    negative, rest = seen[seen < 0], seen[seen >= 0]
    if len(rest) >= _LEAST_DISTINCT and len(negative) == 1 and _runs_through_zero(negative, rest):
        raise OptionNeededError(
            f"{name} has -1 and no other negative number, which often marks a missing value. "
            "If it does, make -1 the no-data value, and if it is a real value, make that none.",
            "nodata",
            -1,
        )


def _runs_through_zero(negative: NDArray[Any], rest: NDArray[Any]) -> bool:
    """Whether whole numbers go on below 0 without a gap."""
    is_whole = bool((rest == np.rint(rest)).all())
    return is_whole and rest[0] == 0 and len(negative) > 0 and negative[0] == -len(negative)
