"""The embedding maps' sidebar."""

from dataclasses import replace

import streamlit as st

from sitekin.analysis.spec import DEFAULT_TYPES, TYPES, MapSpec
from sitekin.app.components import controls
from sitekin.app.components.controls import Download
from sitekin.app.components.search_state import MOST_WEIGHT, SearchState
from sitekin.app.components.session import OpenAtlas
from sitekin.atlas.reader import BLEND
from sitekin.exports import embedding_maps
from sitekin.render.embedding import EmbeddingLayer
from sitekin.search.options import options_of
from sitekin.search.spec import Similarity

BASE_MAP, NOTHING = "base map", "no comparison"
_MIX = "weighted mix"


def choose_map(opened: OpenAtlas, state: SearchState) -> tuple[MapSpec, str]:
    """Draws the controls.

    Returns:
        The map, and what to swipe it against: a feature's input layer, BASE_MAP or NOTHING.
    """
    atlas = opened.data
    features = {name: data.record.feature.label for name, data in atlas.features.items()}
    subjects = dict(features)
    if len(features) > 1:
        subjects[_MIX] = "A weighted mix"
    if atlas.manifest.fusion:
        subjects[BLEND] = "The learned blend"
    subject = st.selectbox(
        "Map of",
        list(subjects),
        format_func=subjects.__getitem__,
        key=f"map of {opened.key}",
        persist_state="session",
    )
    if subject == _MIX:
        controls.weight_sliders(opened, state, "maps")
    if subject == BLEND:
        similarity = Similarity(learned_blend=True)
    else:
        controls.pattern_slider(opened, state, "maps")
        similarity = state.sliders
        if subject != _MIX:
            similarity = replace(similarity, weights={subject: MOST_WEIGHT})

    show, count = options_of(MapSpec)["kind"], options_of(MapSpec)["types"]
    kinds, types = show.choices or {}, None
    kind = st.radio(
        show.label, list(kinds), format_func=kinds.__getitem__, key="kind", persist_state="session"
    )
    if kind == TYPES:
        least, most = map(int, count.bounds or ())
        types = st.slider(
            count.label, least, most, DEFAULT_TYPES, key="types", persist_state="session"
        )
    others = {name: f"Input: {label.lower()}" for name, label in features.items()}
    others |= {BASE_MAP: "The base map", NOTHING: "Nothing"}
    beside = st.selectbox(
        "Swipe against",
        list(others),
        list(others).index(subject if subject in features else BASE_MAP),
        format_func=others.__getitem__,
        key=f"beside {subject} {opened.key}",
        persist_state="session",
    )
    return MapSpec(similarity, kind, types), beside


def downloads(layer: EmbeddingLayer) -> list[Download]:
    """The values, and the picture."""
    stem = "-".join([*layer.embedding.shares, layer.kind]).replace(" ", "-")
    return controls.downloads_of(embedding_maps.FORMATS, stem, layer)
