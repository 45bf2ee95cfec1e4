"""Controls that several pages have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from sitekin.analysis.spec import Matching
from sitekin.app.components import base_maps
from sitekin.app.components.search_state import MOST_WEIGHT, PATTERNS, SearchState
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.exports.files import Format, Subject
from sitekin.search.criteria import has_pattern
from sitekin.search.spec import Search


@dataclass(frozen=True)
class Download:
    """A file that is only made when it is asked for."""

    label: str
    name: str
    media_type: str
    make: Callable[[], bytes]


def similarity_sliders(
    opened: OpenAtlas, state: SearchState, page: str, *, pattern: bool = True
) -> None:
    """A slider for each feature and one for amount or pattern, or else the learned blend."""
    has_blend = opened.finder.atlas.manifest.fusion is not None
    blend = restored_key(opened, f"{page} blend", state.learned_blend)
    state.learned_blend = has_blend and st.session_state[blend]
    st.markdown("**What should be alike?**")
    weight_sliders(opened, state, page, disabled=state.learned_blend)
    if pattern:
        pattern_slider(opened, state, page, disabled=state.learned_blend)
    if has_blend:
        hint = "Instead of the sliders, use a mix of all features that was learned from the region."
        st.toggle("Learned blend", key=blend, help=hint)


def weight_sliders(
    opened: OpenAtlas, state: SearchState, page: str, *, disabled: bool = False
) -> None:
    """A slider for each feature."""
    for name, data in opened.finder.atlas.features.items():
        key = restored_key(opened, f"{page} weight {name}", state.weights[name])
        label, hint = as_text(data.record.feature.label), as_text(data.record.feature.description)
        state.weights[name] = st.slider(
            label, 0, MOST_WEIGHT, key=key, help=hint, disabled=disabled
        )


def pattern_slider(
    opened: OpenAtlas, state: SearchState, page: str, *, disabled: bool = False
) -> None:
    """Amount or pattern, if the atlas's encoders keep them apart."""
    if has_pattern(opened.finder.atlas):
        state.pattern = st.select_slider(
            "Amount or pattern",
            list(PATTERNS),
            format_func=PATTERNS.__getitem__,
            key=restored_key(opened, f"{page} pattern", state.pattern),
            help="Amount: the same elevation, the same tree cover. "
            "Pattern: the same landform at any altitude, the same street layout.",
            disabled=disabled,
        )


def base_map_choice() -> str:
    """The chosen base map's label."""
    return st.selectbox(
        "Base map",
        [base_maps.OWN, *base_maps.ONLINE],
        help="An online map needs the internet, and its provider sees which area you look at.",
        key="base_map",
        persist_state="session",
    )


def download_menu(files: Sequence[Download]) -> None:
    """A button for each file."""
    with st.popover("Download", icon=":material/download:", width="stretch", disabled=not files):
        for file in files:
            st.download_button(
                file.label,
                file.make,
                file_name=file.name,
                mime=file.media_type,
                on_click="ignore",
                type="tertiary",
            )


def downloads_of(
    formats: Mapping[str, Format[Subject]], stem: str, subject: Subject
) -> list[Download]:
    """Something in each of its formats."""
    return [
        Download(kind.label, stem + suffix, kind.media_type, partial(kind.write, subject))
        for suffix, kind in formats.items()
    ]


def distance_inputs(
    opened: OpenAtlas, page: str, labels: tuple[str, str], before: Search | Matching
) -> dict[str, Any]:
    """The two least distances. One that is left empty suits the ground that is compared."""
    return {
        name: st.number_input(
            label,
            0.0,
            value=None,
            step=0.5,
            format="%g",
            placeholder="Automatic",
            key=restored_key(opened, f"{page} {name}", getattr(before, name)),
        )
        for name, label in zip(("min_distance_km", "spacing_km"), labels, strict=True)
    }


def restored_key(opened: OpenAtlas, name: str, value: object) -> str:
    """A widget's key. Streamlit forgets widgets that leave the page, so this restores the value."""
    key = f"{name} {opened.key} {st.session_state.get('loads', 0)}"
    st.session_state.setdefault(key, value)
    return key
