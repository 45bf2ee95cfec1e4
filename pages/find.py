"""Click a cell, and get the sites most like it."""

import streamlit as st

from sitekin.search.results import Findings
from sitekin.ui import controls, find_controls, session
from sitekin.ui.find_state import current_question
from sitekin.ui.find_view import map_content
from sitekin.ui.map import show_map

opened = session.open_atlas()
question = current_question(opened)

with st.sidebar:
    with st.container():
        find_controls.site_box(question)
    controls.criteria_sliders(opened, question, "find")
    with st.expander("Number and spacing"):
        find_controls.result_options(opened, question)
    base_map = controls.base_map_choice()
    answer = question.answer()
    files = find_controls.downloads(opened, answer) if isinstance(answer, Findings) else []
    controls.download_menu(files)

st.query_params.from_dict({"atlas": opened.key, **question.as_link()})
content = map_content(opened, question, answer)
show_map(opened, "find", base_map=base_map, content=content, on_click=question.move_to)
