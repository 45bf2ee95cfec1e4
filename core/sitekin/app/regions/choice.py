"""Choosing a new atlas's region: by name, on a map, or by a file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import shapely
import streamlit as st

from sitekin.app.components.map import draw_widget
from sitekin.app.components.session import as_text
from sitekin.app.regions.files import Upload, upload_control
from sitekin.app.server.routes import rings_of
from sitekin.geo.coordinates import parse_box
from sitekin.sources import nominatim
from sitekin.sources.services import BASE_MAP

_NAME, _BOX, _FILE, _COVERED = "By name", "Draw a box", "Boundary file", "What my files cover"
_OUTLINE_DETAIL = 2000


@dataclass(frozen=True)
class Region:
    """What a build's settings need of the choice."""

    settings: dict[str, Any] = field(default_factory=dict)
    title: str = ""
    boundary: Upload | None = None
    suits_open_data: bool = True


def choose_region() -> Region | None:
    """None until the choice is complete."""
    way = st.segmented_control(
        "Region", [_NAME, _BOX, _FILE, _COVERED], default=_NAME, required=True
    )
    if way == _NAME:
        return _by_name()
    if way == _BOX:
        return _by_box()
    if way == _COVERED:
        return Region(suits_open_data=False)
    boundary = upload_control("boundary", "Boundary", "Polygons")
    return Region(boundary=boundary) if boundary else None


def _by_name() -> Region | None:
    typed = st.text_input(
        "Town, district or country",
        placeholder="Such as Lausanne. Press Enter to search.",
        help="The name is sent to OpenStreetMap's search, Nominatim. © OpenStreetMap contributors",
    )
    if not typed.strip():
        return None
    with st.spinner("Searching…"):
        places = {place.id: place for place in nominatim.search(typed)}
    likely = nominatim.meant(typed, list(places.values()))
    chosen = st.radio(
        "Which one?" if len(places) > 1 else "Found",
        list(places),
        list(places).index(likely.id) if likely else None,
        format_func=lambda key: as_text(places[key].label),
    )
    if chosen is None:
        return None
    _show_map(places[chosen].outline, can_draw=False)
    return Region({"place": typed, "place_id": chosen}, places[chosen].name)


def _by_box() -> Region | None:
    def drawn(box: list[float]) -> None:
        st.session_state["box"] = ", ".join(f"{edge:.4f}" for edge in box)

    place = st.container()
    typed = st.text_input("West, south, east, north", key="box", placeholder="Draw it, or type it")
    box = None
    try:
        box = parse_box(typed) if typed.strip() else None
    finally:  # the map stays, to draw a better one
        with place:
            _show_map(box and shapely.box(*box), can_draw=True, on_box=drawn)
    return Region({"bbox": list(box)}) if box else None


def _show_map(
    outline: shapely.Geometry | None,
    *,
    can_draw: bool,
    on_box: Callable[[list[float]], None] = lambda _: None,
) -> None:
    rings = []
    if outline:
        west, south, east, north = outline.bounds
        rings = rings_of(outline, max(east - west, north - south) / _OUTLINE_DETAIL)
    content = {
        "rings": rings,
        "canDraw": can_draw,
        "tiles": f"{BASE_MAP.url}/{{z}}/{{x}}/{{y}}.png",
    }
    draw_widget("region", content | {"credit": BASE_MAP.credit}, lambda sent: on_box(sent["box"]))
