"""Controls and charts that several pages have."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from sitekin.analysis.spec import Matching
from sitekin.app.components.map import ONLINE, OWN_BASE_MAP
from sitekin.app.components.search_state import MOST_WEIGHT, PATTERNS, SearchState
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.exports.files import Format, Subject
from sitekin.search.options import Option, options_of
from sitekin.search.scorer import as_shares, has_pattern
from sitekin.search.spec import Constraints, Search, Similarity, format_weights


def similarity_sliders(
    opened: OpenAtlas, state: SearchState, page: str, *, pattern: bool = True
) -> None:
    """A slider for each feature and one for amount or pattern, or else the learned blend."""
    has_blend = opened.data.manifest.fusion is not None
    was_blended = state.search.similarity.learned_blend
    key = restored_key(opened, f"{page} blend", was_blended)
    if (is_blended := has_blend and st.session_state[key]) != was_blended:
        state.compare_by(state.blend if is_blended else state.sliders)
    st.markdown(f"**{options_of(Similarity)['weights'].label}**")
    weight_sliders(opened, state, page, disabled=is_blended)
    if pattern:
        pattern_slider(opened, state, page, disabled=is_blended)
    if has_blend:
        option_widget(options_of(Similarity)["learned_blend"], key=key)


def weight_sliders(
    opened: OpenAtlas, state: SearchState, page: str, *, disabled: bool = False
) -> None:
    """A slider for each feature. Weights between their steps hold until one is moved."""
    before, weights = state.slider_weights(), dict[str, float]()
    for name, data in opened.data.features.items():
        key = restored_key(opened, f"{page} weight {name}", before[name])
        label, hint = as_text(data.record.feature.label), as_text(data.record.feature.description)
        weights[name] = st.slider(label, 0, MOST_WEIGHT, key=key, help=hint, disabled=disabled)
    if weights != before:
        state.slide(weights=weights)
    elif (exact := state.sliders.weights) and as_shares(weights) != as_shares(exact):
        st.caption(as_text(f"The weights are {format_weights(exact)}, until you move a slider."))


def pattern_slider(
    opened: OpenAtlas, state: SearchState, page: str, *, disabled: bool = False
) -> None:
    """The slider from amount to pattern, if the atlas's encoders keep the two apart."""
    if not has_pattern(opened.data):
        return
    option, exact = options_of(Similarity)["pattern"], state.sliders.pattern
    nearest = min(PATTERNS, key=lambda stop: abs(stop - exact))
    chosen = st.select_slider(
        option.label,
        list(PATTERNS),
        format_func=PATTERNS.__getitem__,
        key=restored_key(opened, f"{page} pattern", nearest),
        help=option.help,
        disabled=disabled,
    )
    if chosen != nearest:
        state.slide(pattern=chosen)
    elif nearest != exact:
        st.caption(f"The pattern's share is {exact:g}, until you move this slider.")


def option_widget(option: Option, **settings: Any) -> Any:  # noqa: ANN401
    """Draws the widget that suits an option's declaration. `settings` go to Streamlit."""
    settings = {"help": option.help} | settings
    if option.choices:
        labels = option.choices
        return st.selectbox(option.label, list(labels), format_func=labels.__getitem__, **settings)
    if not option.bounds:
        return st.toggle(option.label, **settings)
    least, most = (option.kind(end) if math.isfinite(end) else None for end in option.bounds)
    usual: dict[str, Any] = {"min_value": least, "max_value": most}
    if option.kind is float:
        usual |= {"step": 0.5, "format": "%g"}
    if option.default is None:
        usual |= {"value": None, "placeholder": "Automatic"}
    return st.number_input(option.label, **usual | settings)


def base_map_choice() -> str:
    """The chosen base map's label."""
    return st.selectbox(
        "Base map",
        [OWN_BASE_MAP, *ONLINE],
        help="An online map needs the internet, and its provider sees which area you look at.",
        key="base_map",
        persist_state="session",
    )


def download_menu(
    formats: Mapping[str, Format[Subject]], stem: str, subject: Subject | None
) -> None:
    """A button for each format, whose file is only made on a click. Without a subject it is off."""
    is_off = subject is None
    with st.popover("Download", icon=":material/download:", width="stretch", disabled=is_off):
        if subject is None:
            return
        for suffix, kind in formats.items():
            st.download_button(
                kind.label,
                partial(kind.write, subject),
                file_name=stem + suffix,
                mime=kind.media_type,
                on_click="ignore",
                type="tertiary",
            )


def distance_inputs(opened: OpenAtlas, page: str, before: Search | Matching) -> Constraints:
    """Draws the inputs for the distances, and returns the constraints with their values."""
    chosen = {
        name: option_widget(
            option.with_terms(**before.TERMS),
            key=restored_key(opened, f"{page} {name}", getattr(before.constraints, name)),
        )
        for name, option in options_of(Constraints).items()
    }
    return replace(before.constraints, **chosen)


def restored_key(opened: OpenAtlas, name: str, value: object) -> str:
    """A widget's key. Streamlit forgets widgets that leave the page, so this restores the value."""
    key = f"{name} {opened.key} {st.session_state.get('loads', 0)}"
    st.session_state.setdefault(key, value)
    return key


def show_chart(figure: Figure, key: str) -> None:
    """Draws a chart without Plotly's toolbar."""
    st.plotly_chart(figure, key=key, config={"displayModeBar": False})
