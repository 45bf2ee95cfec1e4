"""Click a cell, and get the sites most like it."""

import streamlit as st

from sitekin.search.results import Findings
from sitekin.ui import find_controls as controls
from sitekin.ui import session
from sitekin.ui.find_state import current_question
from sitekin.ui.find_view import map_content
from sitekin.ui.map import show_map

opened = session.open_atlas()
question = current_question(opened)

with st.sidebar:
    with st.container():
        controls.site_box(question)
    controls.weight_sliders(opened, question)
    with st.expander("Number and spacing"):
        controls.result_options(opened, question)
    base_map = controls.base_map_choice()
    answer = question.answer()
    controls.download_menu(opened, answer if isinstance(answer, Findings) else None)

st.query_params.from_dict({"atlas": opened.key, **question.as_link()})
content = map_content(opened, question, answer)
show_map(opened, base_map=base_map, content=content, on_click=question.move_to)
