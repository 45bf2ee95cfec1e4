"""The search page's sidebar."""

from dataclasses import replace

import streamlit as st

from sitekin.app.components.controls import distance_inputs, option_widget, restored_key
from sitekin.app.components.filters import choose_filters
from sitekin.app.components.search_state import MOST_SITES, SearchState, state_in
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.app.components.uploads import shapes_uploader
from sitekin.atlas.catalogue import name_of
from sitekin.errors import SitekinError
from sitekin.io.vector.files import GeometryKind
from sitekin.search.filters import portable
from sitekin.search.options import options_of
from sitekin.search.saved import read_saved
from sitekin.search.spec import Search, Target


def site_box(state: SearchState) -> None:
    """Finds a site by name or coordinates."""

    def submitted() -> None:
        state.look_up(st.session_state["site_text"])
        st.session_state["site_text"] = ""  # so that the same name can be entered again

    st.text_input(
        "Find a site",
        key="site_text",
        placeholder="Name, coordinates or link",
        icon=":material/search:",
        on_change=submitted,
    )


def site_choices(state: SearchState) -> None:
    """The way back to the earlier site, and the places that a typed name could mean."""
    st.empty()  # a fragment may only fill a container that it wrote to in the last full run
    if state.earlier:
        st.button("Back to the earlier site", on_click=state.go_back, type="tertiary")
    if state.choices:
        st.caption("Which one?")
    for n, place in enumerate(state.choices):
        st.button(
            as_text(place.label),
            key=f"choice {n}",
            on_click=state.jump_to,
            args=(place.lat, place.lon),
            width="stretch",
        )


def result_options(opened: OpenAtlas, state: SearchState) -> None:
    """The filters, how many sites, and how far apart."""
    with st.expander("Filter"):
        filters = choose_filters(opened, "find", state.search.constraints.filters)
    with st.expander("Number and spacing"):
        key = restored_key(opened, "k", state.search.k)
        k = option_widget(options_of(Search)["k"], max_value=MOST_SITES, key=key)
        constraints = distance_inputs(opened, "find", state.search)
    state.change(k=k, constraints=replace(constraints, filters=filters))


def more_ways(opened: OpenAtlas, state: SearchState) -> None:
    """Several examples, an uploaded area, another atlas, and a saved search."""
    key = restored_key(opened, "adds", state.adds_examples)
    hint = "While this is on, a click or a name adds a site to those that results should be like."
    state.adds_examples = st.toggle("Add more examples", key=key, help=hint)
    # A new key empties an uploader, so that a file is taken only once.
    if area := shapes_uploader(
        "Upload an area", f"area {opened.key} {state.jumps}", [GeometryKind.POLYGONS]
    ):
        state.ask_about(area=area)
        state.jumps += 1
        st.rerun()
    key = restored_key(opened, "saved", None) + " file"
    if saved := st.file_uploader("Load a saved search", "json", key=key):
        try:
            state.load(*read_saved(Search, saved.getvalue(), saved.name, opened.data))
        except SitekinError as error:
            st.error(as_text(str(error)))
        else:
            st.rerun()
    titles = {key: title for key, title in opened.library.titles().items() if key != opened.key}
    st.selectbox(
        "Look for it in another atlas",
        list(titles),
        None,
        format_func=titles.__getitem__,
        key="elsewhere",
        on_change=_look_elsewhere,
        args=(opened, state),
    )


def _look_elsewhere(opened: OpenAtlas, state: SearchState) -> None:
    key, st.session_state["elsewhere"] = st.session_state["elsewhere"], None
    here = state.search
    try:
        opened.library.prepare(key)
        there = state_in(opened.library, key, {})
        weights = here.similarity.weights or {}
        weights = {name: weights[name] for name in weights if name in there.atlas.features}
        source = here.target.source or name_of(opened.atlas.path)
        filters = portable(here.constraints.filters, there.atlas.data)
        there.load(
            Search(
                Target(here.target.lat, here.target.lon, here.target.area, source),
                replace(here.similarity, weights=weights or None),
                here.k,
                replace(here.constraints, filters=filters),
                there.search.shortlist,
            )
        )
    except SitekinError as error:
        state.problem, state.jumps = str(error), state.jumps + 1
    else:
        if filters != here.constraints.filters or here.target.examples:
            there.problem = "Examples, areas and any filters that this atlas lacks stayed behind."
        st.session_state["atlas"] = key
