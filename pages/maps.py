"""Maps of the embeddings, beside the layers that they come from."""

import streamlit as st

from sitekin.app.components import controls, session
from sitekin.app.components.map import show_map
from sitekin.app.components.search_state import current_question
from sitekin.app.maps import controls as maps_controls
from sitekin.app.maps import view
from sitekin.errors import SearchError
from sitekin.types import Point

opened = session.open_atlas()
question = current_question(opened)
clicks: dict[str, Point] = st.session_state.setdefault("map_clicks", {})

with st.sidebar:
    choice = maps_controls.choose_map(opened, question)
    base_map = controls.base_map_choice()
try:
    with st.sidebar, st.spinner("Drawing this map…"):
        painting = view.paint(opened, choice)
except SearchError as error:
    st.warning(session.as_text(str(error)))
    st.stop()
with st.sidebar:
    controls.download_menu(maps_controls.downloads(painting))

wants_analogs = show_map(
    opened,
    "embedding",
    base_map=base_map,
    content=view.map_content(opened, choice, painting, clicks.get(opened.key)),
    on_message=lambda sent: clicks.update({opened.key: (sent["lat"], sent["lon"])}),
)
if wants_analogs:
    question.ask_as(choice.criteria)
    question.adds_examples = False
    question.jump_to(*clicks[opened.key])
    session.open_search_page()
