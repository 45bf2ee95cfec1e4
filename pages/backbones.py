"""Launching and browsing benchmarks of frozen backbones, and scoring uploaded embeddings."""

import streamlit as st

from sitekin.app.research.backbones import new_benchmark, new_scoring, show_results
from sitekin.app.research.frame import benchmark_frame
from sitekin.research.backbones.benchmark import BACKBONES

st.header("Backbone benchmark", anchor=False)
st.caption(
    "Which model, layer and pooling make the most useful embedding of an image? Each is judged by "
    "how well a linear probe predicts the tasks from it, by NeuCo-Bench's protocol."
)
forms = {"New benchmark": new_benchmark, "Score your own embeddings": new_scoring}
if found := benchmark_frame(BACKBONES, forms):
    show_results(found)
