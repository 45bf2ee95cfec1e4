"""The search page's sidebar."""

from dataclasses import replace
from typing import Any

import streamlit as st

from sitekin.app.components.controls import distance_inputs, restored_key
from sitekin.app.components.search_state import LISTS, MOST_SITES, Question, question_in
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.app.components.uploads import shapes_uploader
from sitekin.atlas.catalogue import name_of
from sitekin.errors import SitekinError
from sitekin.io.vector.files import GeometryKind
from sitekin.search.filters import portable
from sitekin.search.questions import Search
from sitekin.search.saved import read_saved


def site_box(question: Question) -> None:
    """Finds a site by name or coordinates."""

    def submitted() -> None:
        question.look_up(st.session_state["site_text"])
        st.session_state["site_text"] = ""  # so that the same name can be entered again

    st.text_input(
        "Find a site",
        key="site_text",
        placeholder="Name, coordinates or link",
        icon=":material/search:",
        on_change=submitted,
    )


def site_choices(question: Question) -> None:
    """The way back to the earlier site, and the places that a typed name could mean."""
    st.empty()  # a fragment may only fill a container that it wrote to in the last full run
    if question.earlier:
        st.button("Back to the earlier site", on_click=question.go_back, type="tertiary")
    if question.choices:
        st.caption("Which one?")
    for n, place in enumerate(question.choices):
        st.button(
            as_text(place.label),
            key=f"choice {n}",
            on_click=question.jump_to,
            args=(place.lat, place.lon),
            width="stretch",
        )


def result_options(opened: OpenAtlas, question: Question) -> None:
    """How many sites, and how far apart."""
    key = restored_key(opened, "k", question.rest.k)
    question.change(k=st.number_input("Number of sites", 1, MOST_SITES, key=key))
    labels = "Least distance from your site (km)", "Least distance between sites (km)"
    question.change(**distance_inputs(opened, "find", labels, question.rest))


def more_ways(opened: OpenAtlas, question: Question) -> None:
    """Several examples, an uploaded area, another atlas, and a saved search."""
    key = restored_key(opened, "adds", question.adds_examples)
    hint = "While this is on, a click or a name adds a site to those that results should be like."
    question.adds_examples = st.toggle("Add more examples", key=key, help=hint)
    # A new key empties an uploader, so that a file is taken only once.
    if area := shapes_uploader(
        "Upload an area", f"area {opened.key} {question.jumps}", [GeometryKind.POLYGONS]
    ):
        question.ask_about(area=area)
        question.jumps += 1
        st.rerun()
    key = restored_key(opened, "saved", None) + " file"
    if saved := st.file_uploader("Load a saved search", "json", key=key):
        try:
            search, notes = read_saved(Search, saved.getvalue(), saved.name, opened.finder.atlas)
            question.load(search)
        except SitekinError as error:
            st.error(as_text(str(error)))
        else:
            question.problem = " ".join(filter(None, [*notes, question.problem])) or None
            st.rerun()
    titles = {key: title for key, title in opened.library.titles().items() if key != opened.key}
    st.selectbox(
        "Look for it in another atlas",
        list(titles),
        None,
        format_func=titles.__getitem__,
        key="elsewhere",
        on_change=_look_elsewhere,
        args=(opened, question),
    )


def _look_elsewhere(opened: OpenAtlas, question: Question) -> None:
    key, st.session_state["elsewhere"] = st.session_state["elsewhere"], None
    here = question.search
    try:
        opened.library.prepare(key)
        there = question_in(opened.library, key, {})
        weights = here.weights and {n: w for n, w in here.weights.items() if n in there.weights}
        source = here.source or name_of(opened.finder.atlas.path)
        filters = portable(here.filters, there.finder.atlas)
        theirs = {"filters": filters, "shortlist": there.rest.shortlist}
        fresh: dict[str, Any] = dict.fromkeys(LISTS, ()) | theirs
        there.load(replace(here, **fresh, weights=weights or None, source=source))
    except SitekinError as error:
        question.problem, question.jumps = str(error), question.jumps + 1
    else:
        if filters != here.filters or any(getattr(here, name) for name in LISTS):
            there.problem = "Examples, areas and any filters that this atlas lacks stayed behind."
        st.session_state["atlas"] = key
