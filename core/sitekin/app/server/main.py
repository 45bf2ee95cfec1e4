"""The dashboard as one Streamlit app with routes of its own."""

import os
import sys
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from streamlit.web.bootstrap import load_config_options
from threadpoolctl import threadpool_limits

from sitekin.app.components import session
from sitekin.app.server.access import limit_uploads
from sitekin.app.server.library import Library
from sitekin.app.server.routes import routes
from sitekin.config import bundled

_HERE = Path(__file__).parent
_ASSETS = _HERE.parent / "assets"
_SIDEBAR_PX = 248


def entry_point(library: Library) -> Callable[[], None]:
    """What runs before every page. As a function, it also runs when a link opens a later page."""
    # Visitors and their tiles share the cores, and BLAS's threads stall when one is taken.
    threadpool_limits(1, "blas")

    def main() -> None:
        st.set_page_config(
            page_title="Sitekin",
            page_icon=str(_ASSETS / "icon.svg"),
            layout="wide",
            initial_sidebar_state=_SIDEBAR_PX,
        )
        st.logo(str(_ASSETS / "logo.svg"), size="large")
        st.html(_ASSETS / "page.css")
        pages = bundled("pages")
        page = st.navigation(
            [
                st.Page(pages / "find.py", title="Find similar sites", default=True),
                st.Page(pages / "matching.py", title="Match controls"),
                st.Page(pages / "maps.py", title="Embedding maps"),
                st.Page(pages / "towns.py", title="Compare towns"),
                st.Page(pages / "regions.py", title="Regions"),
                st.Page(pages / "encoders.py", title="Encoders"),
                st.Page(pages / "pooling.py", title="Pooling benchmark"),
                st.Page(pages / "backbones.py", title="Backbone benchmark"),
                st.Page(pages / "atlas.py", title="About this atlas"),
            ],
            position="top",
        )
        session.choose_atlas(library.for_visitor())
        page.run()

    return main


def serve(atlases: Sequence[str], *, address: str, port: int | None, open_browser: bool) -> None:
    """Runs the dashboard until it is interrupted."""
    library = Library(*atlases)
    sections = tomllib.loads((_HERE / "streamlit.toml").read_text(encoding="utf-8"))
    config = {f"{name}.{key}": value for name in sections for key, value in sections[name].items()}
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    config |= {"server.address": address, "server.headless": not (open_browser and has_screen)}
    if port:
        config["server.port"] = port
    load_config_options(config)  # the routes read it, and a later change would draw a warning
    middleware = [Middleware(limit_uploads)]
    st.App(entry_point(library), routes=routes(library), middleware=middleware).run(config=config)
