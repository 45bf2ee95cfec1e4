"""What opens over the search page: a result beside the site, and the shortlist."""

from dataclasses import replace

import streamlit as st

from sitekin.api.results import SearchResult
from sitekin.app.components.controls import restored_key
from sitekin.app.components.search_state import SHORTLIST, SearchState
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.exports.site_report import TABLE_STYLES, comparison_html, shortlist_html
from sitekin.search.spec import LONGEST_NOTE


def open_dialog(opened: OpenAtlas, state: SearchState, found: SearchResult) -> None:
    """If the list of results has just asked for one."""
    asked, state.dialog = state.dialog, None
    if asked:
        st.html(TABLE_STYLES)
    if asked == SHORTLIST:
        _shortlist(opened, state, found, shortlist_html(found))
    if match := next((each for each in found.results if each.cell == asked), None):
        title = as_text(f"{match.place} beside your site")
        st.dialog(title, width="large")(_show)(comparison_html(found, match))


def _show(html: str) -> None:
    st.html(html)


@st.dialog("Shortlist", width="large", on_dismiss="rerun")
def _shortlist(opened: OpenAtlas, state: SearchState, found: SearchResult, html: str) -> None:
    st.html(html)
    entries, removed = [], False
    for entry, site in zip(state.search.shortlist, found.shortlist, strict=True):
        key = restored_key(opened, f"note {entry.lat} {entry.lon}", entry.note)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            note = st.text_input(as_text(f"Note on {site.place}"), max_chars=LONGEST_NOTE, key=key)
            if st.button("Remove", key=f"{key} x"):
                removed = True
            else:
                entries.append(replace(entry, note=note))
    state.change(shortlist=tuple(entries))
    if st.button("Done", type="primary") or removed:
        st.rerun()
