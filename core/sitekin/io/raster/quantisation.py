"""How embedding products store their values, and what the stored numbers stand for."""

import numpy as np

from sitekin.io.fillers import is_filler
from sitekin.types import Floats, Mask

ENCODINGS = {
    "plain": "as stored, with any scale and offset that come with the file",
    "raw": "the stored numbers, not dequantised",
    "alphaearth": "AlphaEarth's integers, dequantised",
    "tessera": "Tessera's integers about zero, without the scales that these files lack",
}
"""How each encoding reads a file's values."""

TESSERA_BANDS = 128
ALPHAEARTH_BANDS = 64
_FILLED_FROM_BANDS = 32


def describe(dtype: str, bands: int, encoding: str) -> str:
    """How a file's values are read."""
    could_be_tessera = (dtype, bands, encoding) == ("uint8", TESSERA_BANDS, "plain")
    hint = " (for Tessera's, choose the encoding tessera)" if could_be_tessera else ""
    return f"{dtype}, {ENCODINGS[encoding]}{hint}"


def may_be_alphaearth(dtype: str, bands: int) -> bool:
    """Whether a file has the shape of AlphaEarth's quantised ones."""
    return dtype in ("int8", "uint8") and bands == ALPHAEARTH_BANDS


def has_unit_length(values: Floats) -> bool:
    """Whether pixels of shape (bands, pixels) have AlphaEarth's length, which is its signature."""
    return bool(abs(np.median(np.linalg.norm(values, axis=0)) - 1) < 0.03)


def decode(stored: np.ndarray, encoding: str) -> Floats:
    """Float32 values, with NaN where the product marks no data."""
    if encoding in ("plain", "raw"):
        with np.errstate(over="ignore"):  # float64's usual filler becomes infinite
            return stored.astype("f4")
    is_signed = stored.dtype.kind == "i"
    if encoding == "tessera":
        return stored.astype("f4") - (0 if is_signed else 128)
    codes = np.arange(256, dtype="u1").view(stored.dtype) - (0.0 if is_signed else 127.0)
    table = np.where(np.abs(codes) > 127, np.nan, np.sign(codes) * (codes / 127.5) ** 2)
    return table.astype("f4").take(stored.view("u1"))


def is_real(values: Floats, encoding: str) -> Mask:
    """Which pixels of (bands, height, width) hold a vector, and not a filler."""
    low, high = values.min(axis=0), values.max(axis=0)
    real = ~(is_filler(low) | is_filler(high))
    if encoding != "raw" and len(values) >= _FILLED_FROM_BANDS:  # black is a colour, in an image
        real &= low != high
    return real
