"""Launching and browsing benchmarks of frozen backbones, and scoring uploaded embeddings."""

import streamlit as st

from sitekin.app.research.backbones import BACKBONES, new_benchmark, new_scoring, show_results
from sitekin.app.server.access import may_start

st.header("Backbone benchmark", anchor=False)
st.caption(
    "Which model, layer and pooling make the most useful embedding of an image? Each is judged by "
    "how well a linear probe predicts the tasks from it, by NeuCo-Bench's protocol."
)
if may_start("no benchmark can be started here"):
    with st.expander("New benchmark"):
        new_benchmark()
    with st.expander("Score your own embeddings"):
        new_scoring()
BACKBONES.watch()
found, others = BACKBONES.choose_results()
if found:
    show_results(found, others)
