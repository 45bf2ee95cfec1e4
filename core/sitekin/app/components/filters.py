"""The controls that narrow where sites may be."""

import streamlit as st

from sitekin.app.components.controls import option_widget, restored_key
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.app.components.uploads import shapes_uploader
from sitekin.features.measures import CLASS, SETTLED, Measure
from sitekin.io.vector.files import GeometryKind
from sitekin.search.options import options_of
from sitekin.search.sites import value_labels
from sitekin.search.spec import Filters, Range, Zone


def choose_filters(opened: OpenAtlas, page: str, before: Filters) -> Filters:
    """Draws the controls, which start from the filters as they were, and returns what they say."""
    atlas, labels = opened.data, value_labels(opened.data)
    settled = atlas.settled is not None and option_widget(
        options_of(Filters)["settled"], key=restored_key(opened, f"{page} settled", before.settled)
    )
    limited = [*before.ranges, *before.classes]
    measures = {m.name: m for m in atlas.measures if m != SETTLED or m.name in limited}
    chosen = st.multiselect(
        "Limit by",
        list(measures),
        format_func=lambda name: labels[measures[name]],
        placeholder="Slope, elevation…",
        key=restored_key(opened, f"{page} limited", [name for name in limited if name in measures]),
    )
    ranges, classes = {}, {}
    for measure in map(measures.__getitem__, chosen):
        if measure.unit == CLASS and measure.name not in before.ranges:
            names = {n.casefold(): n for n in map(measure.format, atlas.class_codes(measure))}
            earlier = [
                names[n.casefold()]
                for n in before.classes.get(measure.name, ())
                if n.casefold() in names
            ]
            key = restored_key(opened, f"{page} classes {measure.name}", earlier)
            if picked := st.multiselect(as_text(labels[measure]), list(names.values()), key=key):
                classes[measure.name] = tuple(picked)
        elif (limits := _range(opened, page, measure, before)) != (None, None):
            ranges[measure.name] = limits
    inside, outside = (
        _zone(opened, page, side, getattr(before, side)) for side in ("inside", "outside")
    )
    return Filters(ranges, classes, settled, inside, outside)


def _range(opened: OpenAtlas, page: str, measure: Measure, before: Filters) -> Range:
    label = value_labels(opened.data)[measure]
    unit = "° clockwise from north" if measure.unit == "bearing" else measure.unit
    st.caption(as_text(f"{label}, in {unit}" if unit else label))
    earlier = before.ranges.get(measure.name, (None, None))
    # Only screen readers get this, and they would read out escapes. Without [ it holds no link.
    spoken = label.replace("[", " ")
    low, high = (
        column.number_input(
            f"{spoken} {end}",
            value=None,
            format="%g",
            step=10.0**-measure.decimals,
            placeholder=end.capitalize(),
            label_visibility="collapsed",
            key=restored_key(opened, f"{page} {measure.name} {end}", value),
        )
        for column, end, value in zip(
            st.columns(2, gap="xsmall"), ("from", "to"), earlier, strict=True
        )
    )
    return low, high


def _zone(opened: OpenAtlas, page: str, side: str, before: Zone) -> Zone:
    shape_key = restored_key(opened, f"{page} {side} shape", before.shape)
    is_used = bool(before.towns or st.session_state[shape_key])
    if not st.toggle(
        f"{side.capitalize()} an area", key=restored_key(opened, f"{page} {side}", is_used)
    ):
        return Zone()
    names = sorted({*opened.data.towns["name"], *before.towns})
    key = restored_key(opened, f"{page} {side} towns", list(before.towns))
    towns = st.multiselect(f"Towns to stay {side}", names, key=key) if names else []
    if st.session_state[shape_key]:
        clear = {shape_key: None}
        st.button(
            "Remove the shapes",
            key=f"{shape_key} x",
            on_click=st.session_state.update,
            args=[clear],
        )
    elif shape := shapes_uploader(
        f"Shapes to stay {side}", f"{shape_key} file", list(GeometryKind)
    ):
        st.session_state[shape_key] = shape
        st.rerun()
    key = restored_key(opened, f"{page} {side} buffer", before.buffer_km)
    km = option_widget(options_of(Zone)["buffer_km"].with_terms(side=side), key=key)
    return zone if (zone := Zone(tuple(towns), st.session_state[shape_key], km)) else Zone()
