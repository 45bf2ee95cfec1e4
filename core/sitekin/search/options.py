"""The numbers that users pass, which may be of any type and any size."""

import math
import sys
from numbers import Integral, Real

_LONGEST_TEXT, _MOST_ITEMS = 60, 5


def is_finite(value: object) -> bool:
    """Whether it is a number that a float can hold."""
    try:
        return isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        return False


def quoted(value: object) -> str:
    """A value for a message. Python refuses to write out the very largest integers."""
    if isinstance(value, Integral) and not is_finite(value):
        return f"a number of over {sys.float_info.max_10_exp} digits"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(quoted, value[:_MOST_ITEMS]))})"
    text = repr(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
