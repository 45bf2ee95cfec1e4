"""The map widget. It lives in the browser across reruns, so it never reloads or loses its view."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import streamlit as st

from sitekin.app.components.session import OpenAtlas
from sitekin.app.server.routes import MOST_ZOOM, root
from sitekin.sources.services import BASE_MAP, ESRI, OPENTOPOMAP, SWISSTOPO

OWN_BASE_MAP = "From the atlas (offline)"
# The base maps that need no key, with their names in the catalogue.
_CATALOGUE = {
    BASE_MAP: "OpenStreetMap.Mapnik",
    OPENTOPOMAP: "OpenTopoMap",
    ESRI: "Esri.WorldImagery",
    SWISSTOPO: "SwissFederalGeoportal.NationalMapColor",
}
ONLINE = {service.name: service for service in _CATALOGUE}
_LOADER = """
export default function (component) {
  const { root, widget } = component.data;
  const address = new URL(`${root}/assets/${widget}-widget.js`, location.href);
  import(address).then(({ render }) => render(component));
}
"""


@cache
def online_layer(label: str) -> dict[str, object]:
    """A base map's tile template at its service's address, its credit as HTML and its last zoom."""
    from leafmap.basemaps import get_xyz_dict  # takes seconds, so only when one is chosen

    service = ONLINE[label]
    provider = get_xyz_dict()[_CATALOGUE[service]]
    return {
        "url": service.url + urlsplit(provider.build_url()).path,
        "credit": provider.html_attribution,
        "maxZoom": provider.get("max_zoom", 18),
    }


def show_map(
    opened: OpenAtlas,
    widget: str,
    *,
    base_map: str,
    content: Mapping[str, object],
    on_message: Callable[[dict[str, Any]], None] = lambda _: None,
) -> bool:
    """Draws an atlas's map, and tells whether the button beside it has just been pressed.

    Args:
        opened: The atlas.
        widget: Which of the scripts `assets/*-widget.js` draws it.
        base_map: OWN_BASE_MAP, or one of ONLINE.
        content: What to draw on and beside the map; that script lists its keys.
        on_message: Called before the page reruns with what it sends: for a click, lat and lon.
    """
    manifest, addresses = opened.data.manifest, opened.addresses
    west, south, east, north = manifest.bounds
    data = {
        "atlas": {
            "key": opened.key,
            "bounds": [[south, west], [north, east]],
            "tiles": addresses.of("base/{z}/{x}/{y}.png"),
            "places": addresses.of("places"),
            "outline": addresses.of("outline"),
            "credits": manifest.credits,
            "maxZoom": MOST_ZOOM,
        },
        "online": None if base_map == OWN_BASE_MAP else online_layer(base_map),
        **content,
    }
    return draw_widget(widget, data, on_message)


def draw_widget(
    widget: str, data: Mapping[str, object], on_message: Callable[[dict[str, Any]], None]
) -> bool:
    """Draws any of the map scripts, and passes on what it sends."""
    key = f"{widget}-map"
    draw = st.components.v2.component("sitekin_map", js=_LOADER, isolate_styles=False)
    state = draw(
        key=key,
        data={"root": root(), "widget": widget, **data},
        on_message_change=lambda: on_message(st.session_state[key]["message"]),
        on_press_change=lambda: None,
    )
    return bool(state.get("press"))
