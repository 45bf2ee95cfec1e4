"""The embedding maps' sidebar."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from sitekin.app.components import controls
from sitekin.app.components.controls import Download
from sitekin.app.components.search_state import MOST_WEIGHT, SearchState
from sitekin.app.components.session import OpenAtlas
from sitekin.atlas.reader import BLEND
from sitekin.exports import embedding_maps
from sitekin.render.embedding import DEFAULT_TYPES, MOST_TYPES, PCA, PCA3, TYPES, EmbeddingLayer
from sitekin.search.criteria import Similarity

BASE_MAP, NOTHING = "base map", "no comparison"
_MIX = "weighted mix"
_KINDS = {PCA: "One gradient", PCA3: "False colour", TYPES: "Landscape types"}


@dataclass(frozen=True)
class Choice:
    """Which map to draw."""

    similarity: Similarity
    kind: str
    types: int
    beside: str
    """A feature, for its input layer, or BASE_MAP, or NOTHING."""


def choose_map(opened: OpenAtlas, state: SearchState) -> Choice:
    """Draws the controls, and returns what they say."""
    atlas = opened.finder.atlas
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
        weights = dict(state.weights) if subject == _MIX else {subject: MOST_WEIGHT}
        similarity = Similarity(weights, state.pattern)

    kind = st.radio(
        "Show", list(_KINDS), format_func=_KINDS.__getitem__, key="kind", persist_state="session"
    )
    types = DEFAULT_TYPES
    if kind == TYPES:
        types = st.slider("Types", 2, MOST_TYPES, types, key="types", persist_state="session")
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
    return Choice(similarity, kind, types, beside)


def downloads(layer: EmbeddingLayer) -> list[Download]:
    """The values, and the picture."""
    stem = "-".join([*layer.blend.shares, layer.kind]).replace(" ", "-")
    geotiff = partial(embedding_maps.to_geotiff, layer)
    picture = partial(embedding_maps.to_png, layer)
    return [
        Download("GeoTIFF, for a GIS", f"{stem}.tif", "image/tiff", geotiff),
        Download("Picture (PNG)", f"{stem}.png", "image/png", picture),
    ]
