"""The maps' colours. All but the third axis of false colour read with any colour vision."""

import numpy as np

from sitekin.types import Floats, Ints

RAMP = np.array([(40, 20, 90), (50, 100, 140), (40, 165, 135), (150, 215, 80), (255, 240, 110)])
"""A colour ramp from dark blue to yellow, which lightens evenly."""
CLASSES = np.array(
    [
        (0, 114, 178),
        (86, 180, 233),
        (0, 158, 115),
        (240, 228, 66),
        (230, 159, 0),
        (213, 94, 0),
        (204, 121, 167),
        (40, 40, 40),
    ]
)
"""The colours of classes, from Okabe and Ito's palette."""
SERIES = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#999999", "#cc79a7", "#56b4e9", "#000000"]
"""The classes' colours for a chart's series, with grey in place of yellow."""
_FALSE_AXES = np.array([(190, 190, 190), (120, 60, -210), (190, -100, 20)])


def ramp(shares: Floats) -> Floats:
    """Red, green and blue along a new last axis, for values from 0 to 1."""
    stops = np.linspace(0, 1, len(RAMP))
    return np.stack([np.interp(shares, stops, band) for band in RAMP.T], axis=-1)


def false_colour(components: Floats) -> Floats:
    """A colour from three values in 0..1: dark to light, blue to yellow, and green to red."""
    return (140 + (components - 0.5) @ _FALSE_AXES).clip(0, 255)


def to_hex(colour: Floats) -> str:
    """A colour in CSS's hexadecimal notation."""
    return "#" + bytes(colour.round().astype("u1")).hex()


RAMP_HEX = [to_hex(colour) for colour in RAMP]


def of_classes(positions: Ints) -> Floats:
    """A colour for each position in a list of classes. After eight they repeat in other tints."""
    rounds, first = np.divmod(positions, len(CLASSES))
    tint = np.array([255, 0, 160])[(rounds - 1) % 3, None]
    return np.where(rounds[..., None], (CLASSES[first] + tint) / 2, CLASSES[first])
