"""The map widget. It lives in the browser across reruns, so it never reloads or loses its view."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from sitekin.app.components import base_maps
from sitekin.app.components.session import OpenAtlas
from sitekin.app.server.routes import MOST_ZOOM, root

_LOADER = """
export default function (component) {
  const { root, widget } = component.data;
  const address = new URL(`${root}/assets/${widget}-widget.js`, location.href);
  import(address).then(({ render }) => render(component));
}
"""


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
        base_map: A label from `base_maps`.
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
        "online": None if base_map == base_maps.OWN else base_maps.online_layer(base_map),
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
