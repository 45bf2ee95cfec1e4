"""A table's headings, and which of them are its coordinates'."""

import re

from sitekin.grid.coordinates import half_width

_PREFIX = r"(?:.*[_ .])?"
_PAIRS = (
    (
        "lat|latitude|latitud|latitudine|breitengrad|breedtegraad|緯度|纬度",
        "lon|lng|long|longitude|longitud|longitudine|l(ä|ae|a)ngengrad|lengtegraad|経度|经度",
    ),
    ("northing", "easting"),
    ("y|hochwert|nordwert", "x|rechtswert|ostwert"),
    (f"{_PREFIX}(lat|latitude)", f"{_PREFIX}(lon|lng|longitude)"),  # such as stop_lat
    ("n|north|nord", "e|o|east|ost|est"),
    (
        r"(geogr\w*\.? ?)?breite",
        r"(geogr\w*\.? ?)?l(ä|ae)nge",
    ),
    (
        r"(point|[ck]oord\w*)[-_ ]?[yn]|[yn][-_ ]?[ck]oord\w*",
        r"(point|[ck]oord\w*)[-_ ]?[xe]|[xe][-_ ]?[ck]oord\w*",
    ),
)
"""The north's and the east's. A later pair may mean something else, such as a count or a width."""
_PATTERNS = [tuple(map(re.compile, pair)) for pair in _PAIRS]


def headings(fields: list[str]) -> list[str]:
    """Lower-case headings without units in brackets, with the coordinates' called lat and lon."""
    plain = [re.sub(r"[(\[].*", "", half_width(f)).strip(' "\t\xa0').lower() for f in fields]
    for north, east in _PATTERNS:
        if any(map(north.fullmatch, plain)) and any(map(east.fullmatch, plain)):
            return [
                "lat" if north.fullmatch(name) else "lon" if east.fullmatch(name) else name
                for name in plain
            ]
    # A dataset's index may have a longitude alone.
    east = _PATTERNS[0][1]
    return ["lon" if east.fullmatch(name) else name for name in plain]
