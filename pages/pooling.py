"""Launching and browsing benchmarks of the ways to pool pixel embeddings."""

import streamlit as st

from sitekin.ui import pooling_controls as controls
from sitekin.ui.pooling_view import show_results

st.header("Pooling benchmark", anchor=False)
st.caption(
    "How should a patch of pixel embeddings become one vector? Each pooling is judged by how well "
    "a simple classifier does with it, on chips held out at random and on ground held out whole."
)
controls.launcher()
found, others = controls.chosen_results()
if found:
    show_results(found, others)
