"""A pooling benchmark's tables, charts and pictures."""

from functools import partial
from html import escape

import pandas as pd
import streamlit as st

from sitekin.app.components.session import as_text
from sitekin.app.research.benchmark_controls import Results
from sitekin.app.research.benchmark_view import downloads, grid, summary, tabs
from sitekin.app.research.charts import show_exportable
from sitekin.app.research.pooling_controls import POOLING
from sitekin.research import shaded_tables
from sitekin.research.charts import confusion_chart, radar_chart
from sitekin.research.pooling import exports as files
from sitekin.research.pooling import tables
from sitekin.research.pooling.advice import recommend
from sitekin.research.pooling.charts import gain_chart, source_table
from sitekin.research.pooling.names import POOLING_LABELS, PROBE_LABELS
from sitekin.research.pooling.paper import NOTICE
from sitekin.research.pooling.report import Report


def show_results(found: Results[Report], others: dict[str, str]) -> None:
    """All of some results, which can be laid beside others."""
    figures, report = found.figures, found.report
    if report:
        summary(tables.describe(report), report.notes, report.skipped)
    else:
        st.warning(NOTICE)
    sources = list(dict.fromkeys([tables.overall_source(figures), *figures["source"]]))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        source = st.selectbox("Source", sources, width=280)
        probe = st.radio(
            "Probe",
            figures["probe"].unique(),
            format_func=PROBE_LABELS.__getitem__,
            horizontal=True,
        )
        downloads("pooling", report, files.FORMATS, files.PUBLISHED)
    sections = {
        "Charts": partial(_charts, found, source, probe),
        "Tables": partial(_tables, found, source, probe),
        "Compare": partial(_compare, found, source, probe, others),
    }
    if report:
        sections |= {
            "Classes": partial(_classes, report, figures, source, probe),
            "Chips": partial(_chips, report, source),
            "Which to use": partial(_advice, report, source, probe),
        }
    tabs(sections, "pooling-tab")


def _charts(found: Results[Report], source: str, probe: str) -> None:
    figures, tag = found.figures, "" if found.report else " (published)"
    grid(files.overview_charts(figures, source, probe, tag))
    if found.report:
        st.caption(
            "Whiskers are 95% intervals over the test chips. Each chart's camera saves it as SVG."
        )
    split = tables.hardest_split(figures)
    by_source = source_table(tables.select(figures, probe=probe, split=split))
    if by_source.shape[1] > 2:
        with st.columns(2)[0]:
            _radar(by_source, f"Sources (%), {split} split: {PROBE_LABELS[probe]}{tag}", "sources")


def _tables(found: Results[Report], source: str, probe: str) -> None:
    st.caption(files.LEGEND)
    for each in found.figures["probe"].unique():
        st.subheader(PROBE_LABELS[each] + ("" if found.report else " (published)"), anchor=False)
        st.html(files.table_html(found.figures, each))
    if found.report:
        st.subheader(as_text(f"In detail: {source}, {PROBE_LABELS[probe]}"), anchor=False)
        st.caption(
            "95% intervals are in brackets. A single source also has its times on one core, and p "
            "from McNemar's test against mean pooling, corrected for the number of poolings."
        )
        details = tables.detail_table(found.report, found.figures, source, probe)
        st.dataframe(details, hide_index=True, height="content")


def _compare(found: Results[Report], source: str, probe: str, others: dict[str, str]) -> None:
    left, right = st.columns(2)
    key = left.selectbox("Beside", list(others), len(others) - 1, format_func=others.__getitem__)
    if not (other := POOLING.load(key, others[key])):
        return
    if not other.report:
        st.warning(NOTICE)
    sources = list(dict.fromkeys([tables.overall_source(other.figures), *other.figures["source"]]))
    theirs = right.selectbox(
        "Its source", sources, sources.index(source) if source in sources else 0
    )
    pair = {
        f"{each.name}: {name}": tables.select(each.figures, source=name, probe=probe)
        for each, name in [(found, source), (other, theirs)]
    }
    splits = [s for s in ("spatial", "random") if all(s in set(f["split"]) for f in pair.values())]
    if not splits:
        st.info(f"These two have no split in common under this probe ({PROBE_LABELS[probe]}).")
        return
    left, right = st.columns(2)
    with left:
        title = f"Gains, {splits[0]} split: {PROBE_LABELS[probe]}"
        gains = {name: tables.select(rows, split=splits[0]) for name, rows in pair.items()}
        show_exportable(gain_chart(gains, title), "comparison")
    with right:
        st.caption(files.LEGEND)
        st.html(files.comparison_html(pair))


def _classes(report: Report, figures: pd.DataFrame, source: str, probe: str) -> None:
    split = st.radio(
        "Split", list(report.splits)[::-1], format_func=str.capitalize, horizontal=True
    )
    subject = f"{split} split: {source}, {PROBE_LABELS[probe]}"
    by_class = tables.class_table(report, source, probe, split)
    left, right = st.columns(2)
    if by_class.shape[1] > 2:
        with left:
            _radar(by_class, f"Classes (%), {subject}", "classes")
    with right:
        values = tables.select(figures, source=source, probe=probe, split=split)
        best_first = values.sort_values("value", ascending=False)["pooling"].tolist()
        pooling = st.selectbox("Confusions of", best_first, format_func=POOLING_LABELS.__getitem__)
        counts = tables.confusion_table(report, source, pooling, probe, split)
        show_exportable(
            confusion_chart(counts, f"{POOLING_LABELS[pooling]}, {subject}"), "confusion"
        )
    st.caption("The share of each class's test chips that each pooling gets right, in %.")
    st.html(shaded_tables.to_html(by_class))


def _chips(report: Report, source: str) -> None:
    shown = {n: s.pictures for n, s in report.sources.items() if source in (n, tables.AVERAGE)}
    if not any(shown.values()):
        st.info(
            "This run came without its imagery. Your own runs and the Langtang run have theirs."
        )
        return
    st.caption("The first three principal components of each source, as red, green and blue.")
    for name, pictures in shown.items():
        st.subheader(as_text(name), anchor=False)
        groups = "".join(
            f"<figure><figcaption>{escape(label)}</figcaption>"
            + "".join(f'<img alt="" src="data:image/png;base64,{escape(png)}">' for png in pngs)
            + "</figure>"
            for label, pngs in pictures.items()
        )
        st.html(f'<div class="sk-chips">{groups}</div>')


def _advice(report: Report, source: str, probe: str) -> None:
    sources = list(report.sources) if source == tables.AVERAGE else [source]
    widest = max(score.dimensions for score in report.results if score.source in sources)
    budget = st.number_input("Size budget, in numbers a chip", 1, None, widest, 64, width=280)
    st.caption(f"That is {budget * 4 / 1000:,.2f} GB for a million chips, in float32.")
    for name in sources:
        st.success(f"**{as_text(name)}**: {as_text(recommend(report, name, probe, budget).reason)}")
    st.caption(
        "This is the smallest pooling that fits and is not clearly behind the best that fits "
        "(McNemar's test, 5%). It is chosen on the test chips, so expect a little less on new data."
    )


def _radar(table: pd.DataFrame, title: str, key: str) -> None:
    usual = [name for name in files.HEADLINE_POOLINGS if name in table.index]
    if rings := st.multiselect(f"Poolings on the radar of {key}", table.index, usual):
        show_exportable(radar_chart(table.loc[rings], title), key)
