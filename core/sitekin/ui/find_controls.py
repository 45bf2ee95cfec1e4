"""The search page's sidebar."""

from functools import partial

import streamlit as st

from sitekin.exports.formats import FORMATS
from sitekin.search.results import Findings
from sitekin.ui.controls import Download, restored_key
from sitekin.ui.find_state import LIMITS, Question
from sitekin.ui.session import OpenAtlas, as_text


def site_box(question: Question) -> None:
    """Finds a site by name or coordinates."""

    def submitted() -> None:
        question.look_up(st.session_state["site_text"])
        st.session_state["site_text"] = ""  # so that the same name can be entered again

    st.text_input(
        "Find a site",
        key="site_text",
        placeholder="Place name, or lat, lon",
        icon=":material/search:",
        on_change=submitted,
    )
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
    for name, label, step in [
        ("k", "Number of sites", 1),
        ("min_distance_km", "Least distance from your site (km)", 0.5),
        ("spacing_km", "Least distance between sites (km)", 0.5),
    ]:
        key = restored_key(opened, name, getattr(question, name))
        digits = "%d" if step == 1 else "%g"
        setattr(
            question, name, st.number_input(label, *LIMITS[name], step=step, format=digits, key=key)
        )


def downloads(opened: OpenAtlas, found: Findings) -> list[Download]:
    """The results in each format."""
    return [
        Download(
            kind.label,
            f"sites-like-{found.query.cell}{suffix}",
            kind.media_type,
            partial(kind.write, found, opened.finder.atlas),
        )
        for suffix, kind in FORMATS.items()
    ]
