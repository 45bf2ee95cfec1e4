"""Maps of the embeddings, beside the layers that they come from."""

import streamlit as st

from sitekin.app import maps
from sitekin.app.components import controls, session
from sitekin.app.components.map import show_map
from sitekin.app.components.search_state import current_state
from sitekin.app.server.cache import embedding_map_of
from sitekin.errors import SearchError
from sitekin.exports.embedding_maps import FORMATS
from sitekin.types import Point

opened = session.current_atlas()
state = current_state(opened)
clicks: dict[str, Point] = st.session_state.setdefault("map_clicks", {})

with st.sidebar:
    spec, beside = maps.choose_map(opened, state)
    base_map = controls.base_map_choice()
try:
    with st.sidebar, st.spinner("Drawing this map…"):
        layer = embedding_map_of(opened.atlas, spec)
except SearchError as error:
    st.warning(session.as_text(str(error)))
    st.stop()
with st.sidebar:
    stem = "-".join([*layer.embedding.shares, layer.kind]).replace(" ", "-")
    controls.download_menu(FORMATS, stem, layer)

wants_analogs = show_map(
    opened,
    "embedding",
    base_map=base_map,
    content=maps.map_content(opened, spec, layer, beside, clicks.get(opened.key)),
    on_message=lambda sent: clicks.update({opened.key: (sent["lat"], sent["lon"])}),
)
if wants_analogs:
    state.compare_by(spec.similarity)
    state.adds_examples = False
    state.jump_to(*clicks[opened.key])
    session.open_search_page()
