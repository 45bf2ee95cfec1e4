"""Click a cell, and get the sites most like it."""

import streamlit as st

from sitekin.app import find
from sitekin.app.components import controls, session
from sitekin.app.components.map import show_map
from sitekin.app.components.search_state import current_state
from sitekin.exports.searches import FORMATS, SearchResult

opened = session.current_atlas()
state = current_state(opened)

with st.sidebar:
    with (site_controls := st.container()):
        find.site_box(state)
    controls.similarity_sliders(opened, state, "find")
    find.result_options(opened, state)
    with st.expander("More ways to ask"):
        find.more_ways(opened, state)
    base_map = controls.base_map_choice()


@st.fragment  # so that a click does not draw all the controls again
def results() -> None:
    """All that depends on the site."""
    session.follow_rebuild(opened)
    with site_controls:
        find.site_choices(state)
    found = state.result()
    with st.sidebar:
        if isinstance(found, SearchResult):
            find.open_dialog(opened, state, found)
            controls.download_menu(FORMATS, f"sites-like-{found.query.cell}", found)
        else:
            controls.download_menu(FORMATS, "", None)
    st.query_params.from_dict({"atlas": opened.key, **state.as_link()})
    content = find.map_content(opened, state, found)
    show_map(opened, "find", base_map=base_map, content=content, on_message=state.act)


results()
