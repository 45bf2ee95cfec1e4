"""The page Embedding maps: its sidebar, and a map in the form that its widget draws."""

from dataclasses import replace

import numpy as np
import streamlit as st

from sitekin.analysis.spec import DEFAULT_TYPES, PCA, TYPES, MapSpec
from sitekin.app.components import controls
from sitekin.app.components.search_state import MOST_WEIGHT, SearchState
from sitekin.app.components.session import OpenAtlas
from sitekin.app.server.cache import input_layer_of
from sitekin.atlas.reader import BLEND, AtlasData
from sitekin.errors import SearchError
from sitekin.features.measures import Measure
from sitekin.geo import s2
from sitekin.render import colours
from sitekin.render.embedding import EmbeddingLayer
from sitekin.search.options import options_of
from sitekin.search.sites import row_at
from sitekin.types import Point

BASE_MAP, NOTHING = "base map", "no comparison"
_MIX = "weighted mix"
Group = tuple[str, list[tuple[str, str]]]
"""A heading, and the labels and values under it."""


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
        similarity = state.blend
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


def map_content(
    opened: OpenAtlas, spec: MapSpec, layer: EmbeddingLayer, beside: str, clicked: Point | None
) -> dict[str, object]:
    """The `content` of `show_map`."""
    atlas, addresses = opened.data, opened.addresses
    entries = [
        {
            "label": entry.label,
            "colour": entry.colour,
            "share": f"{entry.share:.0%} of cells",
            "lat": entry.lat,
            "lon": entry.lon,
            "picture": addresses.of(f"window/{entry.cell}.png"),
            "groups": _groups(
                atlas, {m: _unbroken(m.format_range(entry.values[m.name])) for m in atlas.profile}
            ),
        }
        for entry in layer.legend
    ]
    return {
        "title": layer.title,
        "caption": layer.caption,
        "tiles": addresses.embedding_map(spec),
        "colours": colours.RAMP_HEX,
        "ends": layer.ends if layer.kind == PCA else None,
        "entries": entries,
        "beside": _beside(opened, beside),
        "site": clicked and _site(opened, layer, *clicked),
    }


def _groups(atlas: AtlasData, values: dict[Measure, str]) -> list[Group]:
    """The means around a cell, apart from its own values."""
    means = [(m.label, text) for m, text in values.items() if m.name in atlas.features]
    own = [(m.label, text) for m, text in values.items() if m.name not in atlas.features]
    window = f"Mean of the {atlas.manifest.grid.window_km:g} km square"
    return [(title, rows) for title, rows in [(window, means), ("The cell itself", own)] if rows]


def _beside(opened: OpenAtlas, name: str) -> dict[str, object] | None:
    if name in (BASE_MAP, NOTHING):
        return {"label": "Base map"} if name == BASE_MAP else None
    layer = input_layer_of(opened.data, name)
    feature = layer.data.record.feature
    tiles = opened.addresses.of(f"input/{name}/{{z}}/{{x}}/{{y}}.png")
    if codes := layer.data.record.encoder.classes:
        shown = map(colours.to_hex, colours.of_classes(np.arange(len(codes))))
        classes = list(zip(map(feature.own[0].format, codes), shown, strict=True))
        return {"label": f"Input: {feature.label}", "tiles": tiles, "classes": classes}
    ends = [feature.window.format(end) for end in (layer.dark, layer.light)]
    return {"label": f"Input: {feature.window.topic}", "tiles": tiles, "ends": ends}


def _site(opened: OpenAtlas, layer: EmbeddingLayer, lat: float, lon: float) -> dict[str, object]:
    atlas = opened.data
    try:
        row = row_at(atlas, lat=lat, lon=lon)
    except SearchError as error:
        return {"problem": str(error)}
    (value,) = layer.values_at(np.array([lat]), np.array([lon]))
    if np.isnan(value).any():
        shown = "no data"
    elif layer.kind == TYPES:
        shown = f"Type {value[0]:g}"
    else:
        shown = ", ".join(map("{:.2f}".format, value))
    values = {m: m.format(float(column[row])) for m, column in atlas.profile.items()}
    cell = s2.token(atlas.cells[row])
    return {
        "cell": cell,
        "lat": lat,
        "lon": lon,
        "place": opened.atlas.gazetteer.describe(lat=lat, lon=lon),
        "cellOutline": [(y, x) for x, y in s2.cell_corners(atlas.cells[row])],
        "picture": opened.addresses.of(f"window/{cell}.png"),
        "groups": [("", [("On this map", shown)]), *_groups(atlas, values)],
    }


def _unbroken(value_and_range: str) -> str:
    """A narrow panel then wraps before the range, and not within it."""
    return value_and_range.replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")
