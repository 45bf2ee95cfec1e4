"""What the open atlas was made from."""

import streamlit as st

from sitekin.app.components import session
from sitekin.app.server.access import redact_paths

atlas = session.current_atlas().atlas
manifest, info = atlas.data.manifest, atlas.info()

st.header(session.as_text(manifest.title), anchor=False)
facts = {
    "Cells": f"{manifest.cells:,}",
    "Ground compared": f"{manifest.grid.window_km:g} km square",
    "Towns": f"{manifest.towns:,}",
    "Named places": f"{manifest.places:,}",
    "Size": f"{info['size_bytes'] / 1e6:,.0f} MB",
}
for column, (label, value) in zip(st.columns([2, 3, 2, 2, 2]), facts.items(), strict=True):
    column.metric(label, value)

st.subheader("Data", anchor=False)
st.dataframe(
    [
        {
            "Feature": stored.feature.label,
            "Cells with data": f"{stored.coverage:.1%}",
            "From": ", ".join(stored.sources),
            "Trained on": stored.encoder.trained_on,
        }
        for stored in manifest.features
    ],
    hide_index=True,
)
for line in (*manifest.notes, *manifest.credits):
    st.text(redact_paths(line))
