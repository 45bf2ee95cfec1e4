"""What the benchmarks' pages share in showing results."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from sitekin.app.components.session import as_text
from sitekin.app.research.charts import show_exportable
from sitekin.exports.files import Format
from sitekin.research.runs import Report


def summary(lines: Sequence[str], notes: Sequence[str], skipped: Mapping[str, str]) -> None:
    """What was measured on what, with all but the first line folded away."""
    headline, *details = map(as_text, lines)
    st.expander(headline).markdown("  \n".join(details))
    if notes:
        st.caption(as_text(" ".join(notes)))
    if skipped:
        rows = pd.DataFrame(skipped.items(), columns=["Chip", "Why"])
        title = f"Chips that were skipped: {len(skipped):,}"
        st.expander(title, icon=":material/warning:").dataframe(rows, hide_index=True)


def tabs(sections: Mapping[str, Callable[[], None]], key: str) -> None:
    """Draws only the open one."""
    made = st.tabs(list(sections), key=key, on_change="rerun")
    for tab, draw in zip(made, sections.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def grid(charts: Mapping[str, Figure]) -> None:
    """Charts by their keys, two to a row."""
    columns = [column for _ in range(0, len(charts), 2) for column in st.columns(2)]
    for column, (name, chart) in zip(columns, charts.items(), strict=False):
        with column:
            show_exportable(chart, name)


def downloads(
    stem: str,
    report: Report | None,
    formats: Mapping[str, Format[Report]],
    published: Mapping[str, Callable[[], bytes]],
) -> None:
    """A button for each file of a report or, without one, of the published tables."""
    with st.popover("Download"):
        for suffix, kind in formats.items():
            if report:
                content, name = partial(kind.write, report), stem
            elif suffix in published:
                content, name = partial(published[suffix]), f"{stem}-published"
            else:
                continue
            st.download_button(
                kind.label, content, name + suffix, kind.media_type, on_click="ignore"
            )
