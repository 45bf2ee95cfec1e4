"""Which towns are our peers?"""

import re

import streamlit as st

from sitekin.app import towns
from sitekin.app.components import controls, session
from sitekin.app.components.map import show_map
from sitekin.app.components.search_state import current_state
from sitekin.errors import SitekinError
from sitekin.exports.towns import FORMATS

opened = session.current_atlas()
state = current_state(opened)
choices, upload, rest = (st.sidebar.container() for _ in range(3))

try:
    with upload.expander("Your own boundaries"):
        source = towns.choose_source(opened)
except SitekinError as error:
    st.warning(session.as_text(str(error)))
    st.stop()

summary, ranking = st.container(), None
try:
    with choices:
        town = towns.choose_town(source)
        summary.header(f"Towns like {session.as_text(town)}", anchor=False)
        comparison = towns.choose_comparison(opened, state, source, town)
    with summary:
        ranking = source.rank(opened.atlas, comparison)
except SitekinError as error:
    summary.warning(session.as_text(str(error)))

with rest:
    base_map = controls.base_map_choice()
    name = re.sub(r"\W+", "-", ranking.query.name).strip("-")[:60] if ranking else ""
    controls.download_menu(FORMATS, f"towns-like-{name}", ranking)

content = towns.map_content(opened, source, ranking)
show_map(opened, "towns", base_map=base_map, content=content, on_message=source.pick)

if ranking:
    with summary:
        st.caption(session.as_text(" ".join([ranking.summary, *ranking.notes])))
        if ranking.results:
            towns.show_table(ranking)
    if ranking.results:
        towns.show_best(ranking)
        towns.show_charts(source, ranking)
        towns.show_pair(source, ranking)
