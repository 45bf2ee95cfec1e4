"""Coordinates as people type them."""

import re

from sitekin.errors import InputError
from sitekin.types import Bounds

_NUMBER = r"(\d+(?:[.,]\d+)?(?:E[-+]\d\d)?)"
_MINUTES_AND_SECONDS = rf"""{_NUMBER}\s*['\u2032\u2019]\s*(?:{_NUMBER}\s*(?:["\u2033\u201d]|''))?"""
_DEGREES = re.compile(
    rf"([NSEW]?)\s*([-+−]?){_NUMBER}\s*(?:°\s*(?:{_MINUTES_AND_SECONDS})?)?\s*([NSEW]?)", re.I
)
_AXES = {"lat": ("NS", 90), "lon": ("EW", 180)}


def parse_degrees(text: str, axis: str) -> float | None:
    """A latitude ("lat") or longitude ("lon"), with a sign or a hemisphere, or None."""
    if not (match := _DEGREES.fullmatch(" ".join(text.split()))):
        return None
    hemispheres, limit = _AXES[axis]
    before, sign, *numbers, after = match.groups("0")
    degrees, minutes, seconds = (float(number.replace(",", ".")) for number in numbers)
    value, letter = degrees + minutes / 60 + seconds / 3600, (before + after).upper()
    is_signed = sign in ("-", "−")
    if value > limit or max(minutes, seconds) >= 60:
        return None
    if letter and (letter not in tuple(hemispheres) or is_signed):
        return None
    return -value if is_signed or letter == hemispheres[1] else value


def parse_point(text: str) -> tuple[float, float] | None:
    """Latitude and longitude from text such as "47.14, 9.52" or "9,52 E 47,14 N".

    Latitude comes first unless hemispheres say otherwise. None if there is not exactly one reading.
    """
    text = text.strip().strip("()[]")[:100]
    readings, has_hemispheres = set(), bool(re.search(r"[NSW]", text, re.I))
    for gap in re.finditer(r"\s*[;/,]\s*|\s+", text):
        first, second = text[: gap.start()], text[gap.end() :]
        orders = [(first, second), (second, first)][: 1 + has_hemispheres]
        for lat_text, lon_text in orders:
            lat, lon = parse_degrees(lat_text, "lat"), parse_degrees(lon_text, "lon")
            if lat is not None and lon is not None:
                readings.add((lat, lon))
    return readings.pop() if len(readings) == 1 else None


def parse_box(text: str) -> Bounds:
    """West, south, east and north, from four numbers with commas, semicolons or spaces between."""
    text = text.strip().strip("()[]")
    for separator in (r"\s*;\s*", r"\s*,\s*", r",?\s+"):
        if len(edges := re.split(separator, text)) == 4:
            west, south, east, north = map(parse_degrees, edges, ("lon", "lat") * 2)
            if west is not None and south is not None and east is not None and north is not None:
                return west, south, east, north
    raise InputError("A box must be W,S,E,N in degrees, such as 9.47,47.05,9.64,47.27.")
