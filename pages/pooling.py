"""Launching and browsing benchmarks of the ways to pool pixel embeddings."""

import streamlit as st

from sitekin.app.research.frame import benchmark_frame
from sitekin.app.research.pooling import new_benchmark, show_results
from sitekin.research.pooling.benchmark import POOLING

st.header("Pooling benchmark", anchor=False)
st.caption(
    "How should a patch of pixel embeddings become one vector? Each pooling is judged by how well "
    "a simple classifier does with it, on chips held out at random and on ground held out whole."
)
forms = {"New benchmark": new_benchmark}
if found := benchmark_frame(POOLING, forms):
    show_results(found)
