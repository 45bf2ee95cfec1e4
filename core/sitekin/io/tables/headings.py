"""A table's headings, and which of them are its coordinates'."""

import re

from sitekin.geo.coordinates import half_width

_PREFIX = r"(?:.*[_ .])?"
_PAIRS = (
    (
        "lat|latitude|latitud|latitudine|breitengrad|breedtegraad|緯度|纬度",
        "lon|lng|long|longitude|longitud|longitudine|l(ä|ae|a)ngengrad|lengtegraad|経度|经度",
    ),
    ("northing", "easting"),
    ("y|hochwert|nordwert", "x|rechtswert|ostwert"),
    ("lat|latitude|northing|y", "lon|lng|long|longitude|easting|x"),
    (f"{_PREFIX}(lat|latitude)", f"{_PREFIX}(lon|lng|longitude)"),  # such as stop_lat
    (
        r"(point|[ck]oord\w*)[-_ ]?[yn]|[yn][-_ ]?[ck]oord\w*",
        r"(point|[ck]oord\w*)[-_ ]?[xe]|[xe][-_ ]?[ck]oord\w*",
    ),
)
"""The north's and the east's, the likeliest first."""
_LAST_RESORTS = (
    ("n|north|nord", "e|o|east|ost|est"),
    (r"(geogr\w*\.? ?)?breite", r"(geogr\w*\.? ?)?l(ä|ae)nge"),
)
"""These may as well be a count, or a plot's width and length."""
BOTH_COORDINATES = ("coordinates", "coords", "koordinaten")
"""The headings of one column that holds both."""


def headings(fields: list[str]) -> list[str]:
    """Lower-case headings without units in brackets, with the coordinates' called lat and lon."""
    plain = [re.sub(r"[(\[].*", "", half_width(f)).strip(' "\t\xa0').lower() for f in fields]
    has_both = not set(plain).isdisjoint(BOTH_COORDINATES)
    for pair in _PAIRS if has_both else (*_PAIRS, *_LAST_RESORTS):
        north, east = map(re.compile, pair)
        if any(map(north.fullmatch, plain)) and any(map(east.fullmatch, plain)):
            return [
                "lat" if north.fullmatch(name) else "lon" if east.fullmatch(name) else name
                for name in plain
            ]
    # A dataset's index may have a longitude alone.
    return ["lon" if re.fullmatch(_PAIRS[0][1], name) else name for name in plain]
