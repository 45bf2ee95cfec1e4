"""The baseline of a click: the same map on a page with nothing else, which only moves its pin.

streamlit run benchmarks/country/empty_map.py, with the atlas's folder in EMPTY_MAP_ATLAS
"""

import os

import streamlit as st

from sitekin.app.components.map import OWN_BASE_MAP, show_map
from sitekin.app.components.session import OpenAtlas
from sitekin.app.server.library import Library
from sitekin.app.server.routes import routes

library = Library(os.environ["EMPTY_MAP_ATLAS"])
opened = OpenAtlas(library.first, library.open(library.first), {}, library)


def page() -> None:
    """Draws the map."""
    st.set_page_config(layout="wide")
    point = st.session_state.get("point", {"lat": 47, "lon": 8})
    content: dict[str, object] = {"site": {**point, "place": str(point), "rows": []}, "heat": None}
    content |= {"results": [], "kept": [], "notes": [], "examples": []}

    def move(to: dict[str, float]) -> None:
        st.session_state["point"] = to

    show_map(opened, "find", base_map=OWN_BASE_MAP, content=content, on_message=move)


app = st.App(page, routes=routes(library))
