"""The search page's sidebar."""

from functools import partial

import streamlit as st

from sitekin.exports.formats import FORMATS
from sitekin.search.criteria import has_pattern
from sitekin.search.results import Findings
from sitekin.ui import base_maps
from sitekin.ui.find_state import LIMITS, MOST_WEIGHT, PATTERNS, Question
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
            args=(place,),
            width="stretch",
        )


def weight_sliders(opened: OpenAtlas, question: Question) -> None:
    """A slider for each feature and one for amount or pattern, or else the learned blend."""
    atlas, blend = opened.finder.atlas, _key(opened, "blend", question.learned_blend)
    is_blended = question.learned_blend = bool(atlas.manifest.fusion and st.session_state[blend])
    st.markdown("**What should be alike?**")
    for name, data in atlas.features.items():
        feature, key = data.record.feature, _key(opened, f"weight {name}", question.weights[name])
        label, hint = as_text(feature.label), as_text(feature.description)
        question.weights[name] = st.slider(
            label, 0, MOST_WEIGHT, key=key, help=hint, disabled=is_blended
        )
    if has_pattern(atlas):
        question.pattern = st.select_slider(
            "Amount or pattern",
            list(PATTERNS),
            format_func=PATTERNS.__getitem__,
            key=_key(opened, "pattern", question.pattern),
            help="Amount: the same elevation, the same tree cover. "
            "Pattern: the same landform at any altitude, the same street layout.",
            disabled=is_blended,
        )
    if atlas.manifest.fusion:
        hint = "Instead of the sliders, use a mix of all features that was learned from the region."
        st.toggle("Learned blend", key=blend, help=hint)


def result_options(opened: OpenAtlas, question: Question) -> None:
    """How many sites, and how far apart."""
    for name, label, step in [
        ("k", "Number of sites", 1),
        ("min_distance_km", "Least distance from your site (km)", 0.5),
        ("spacing_km", "Least distance between sites (km)", 0.5),
    ]:
        key, digits = _key(opened, name, getattr(question, name)), "%d" if step == 1 else "%g"
        setattr(
            question, name, st.number_input(label, *LIMITS[name], step=step, format=digits, key=key)
        )


def base_map_choice() -> str:
    """The chosen base map's label."""
    return st.selectbox(
        "Base map",
        [base_maps.OWN, *base_maps.ONLINE],
        help="An online map needs the internet, and its provider sees which area you look at.",
    )


def download_menu(opened: OpenAtlas, found: Findings | None) -> None:
    """A button for each format. A file is only made when it is asked for."""
    with st.popover("Download", icon=":material/download:", width="stretch", disabled=not found):
        for suffix, kind in FORMATS.items() if found else ():
            assert found
            st.download_button(
                kind.label,
                partial(kind.write, found, opened.finder.atlas),
                file_name=f"sites-like-{found.query.cell}{suffix}",
                mime=kind.media_type,
                on_click="ignore",
                type="tertiary",
            )


def _key(opened: OpenAtlas, name: str, value: float) -> str:
    """A widget's key. Streamlit forgets widgets that leave the page, so this restores the value."""
    key = f"{name} {opened.key}"
    st.session_state.setdefault(key, value)
    return key
