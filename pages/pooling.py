"""Launching and browsing benchmarks of the ways to pool pixel embeddings."""

import streamlit as st

from sitekin.app.research.pooling import POOLING, new_benchmark, show_results
from sitekin.app.server.access import may_start

st.header("Pooling benchmark", anchor=False)
st.caption(
    "How should a patch of pixel embeddings become one vector? Each pooling is judged by how well "
    "a simple classifier does with it, on chips held out at random and on ground held out whole."
)
if may_start("no benchmark can be started here"):
    with st.expander("New benchmark"):
        new_benchmark()
POOLING.watch()
found, others = POOLING.choose_results()
if found:
    show_results(found, others)
