"""A backbone benchmark's charts and tables."""

from functools import partial

import pandas as pd
import streamlit as st

from sitekin.app.components.session import as_text
from sitekin.app.research.backbone_controls import BACKBONES
from sitekin.app.research.benchmark_controls import Results
from sitekin.app.research.benchmark_view import downloads, grid, summary, tabs
from sitekin.research import shaded_tables
from sitekin.research.backbones import embedding_files, tables
from sitekin.research.backbones import exports as files
from sitekin.research.backbones.charts import Charts
from sitekin.research.backbones.names import POOLING_LABELS
from sitekin.research.backbones.paper import NOTICE
from sitekin.research.backbones.report import Report
from sitekin.research.neuco.exports import file_name

_MEASURES = (
    "Q is the mean score over the splits, lowered by how much it varies. NeuCo-Bench scores each "
    "split by the epoch that does best on its test rows; the leak-free figures choose the epoch "
    "on the training rows."
)


def show_results(found: Results[Report], others: dict[str, str]) -> None:
    """All of some results, which can be laid beside others."""
    figures, report = found.figures, found.report
    if report:
        summary(tables.describe(report), report.notes, report.skipped)
    else:
        st.warning(NOTICE)
    labels = tables.measures_of(figures)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        measure = st.radio(
            "Measure", list(labels), format_func=labels.__getitem__, horizontal=True, help=_MEASURES
        )
        downloads("backbones", report, files.FORMATS, files.PUBLISHED)
    charts = Charts(figures, measure, "" if report else " (published)")
    sections = {"Overview": partial(_overview, charts)}
    if report and charts.by_layer():
        sections["Layers"] = partial(_layers, charts)
    if report and any(design.parts for design in report.embeddings):
        sections["Concatenation"] = partial(_concatenation, charts, report)
    if report:
        sections["Leaderboard"] = partial(_leaderboard, charts, report)
    sections["Tables"] = partial(_tables, charts)
    sections["Compare"] = partial(_compare, charts, found.name, others)
    tabs(sections, "backbones-tab")


def _overview(charts: Charts) -> None:
    grid(charts.by_backbone() | {"spread": charts.spread()} | charts.by_pooling())


def _layers(charts: Charts) -> None:
    poolings = [name for name in POOLING_LABELS if name in set(charts.figures["pooling"])]
    pooling = st.radio("Pooling", poolings, format_func=POOLING_LABELS.__getitem__, horizontal=True)
    grid(charts.by_layer(pooling))
    if pooling == "mean" and "resnet" in set(charts.figures["family"]):
        st.caption("Size-matched is the last stage, with its channels averaged to a stage's width.")
    task = st.selectbox("Task", charts.figures["task"].unique(), width=280)
    grid({f"task-{key}": chart for key, chart in charts.by_layer(pooling, task).items()})


def _concatenation(charts: Charts, report: Report) -> None:
    grid(charts.concatenations(report))


def _leaderboard(charts: Charts, report: Report) -> None:
    st.subheader(f"The best for each task, by {charts.label}", anchor=False)
    st.dataframe(tables.best_table(charts.figures, charts.measure), hide_index=True, placeholder="")
    st.subheader("All embeddings", anchor=False)
    st.caption(
        "NeuCo-Bench's ranking: the mean rank by Q, where a task weighs as much as its Q varies. "
        "Compression is a sample's raw bytes over its embedding's, in float32."
    )
    board = tables.leaderboard(report, charts.figures)
    st.dataframe(board, hide_index=True)
    if embedding_files.are_cached(report):
        designs = {design.name: design for design in report.embeddings}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.selectbox("Embedding", board["Embedding"], width=520)
            content = partial(embedding_files.embedding_csv, report, designs[name])
            label, file = "Save as NeuCo-Bench's CSV", f"{file_name(name)}.csv"
            st.download_button(label, content, file, "text/csv", on_click="ignore")


def _tables(charts: Charts) -> None:
    st.caption(f"{charts.label} of each model's last layer. {shaded_tables.LEGEND}")
    for name, table in tables.paper_tables(charts.figures, charts.measure).items():
        st.subheader(name + charts.tag, anchor=False)
        st.html(shaded_tables.to_html(table, decimals=tables.decimals(charts.measure)))


def _compare(charts: Charts, name: str, others: dict[str, str]) -> None:
    key = st.selectbox("Beside", list(others), format_func=others.__getitem__)
    if not (other := BACKBONES.load(key, others[key])):
        return
    if not other.report:
        st.warning(NOTICE)
    if charts.measure not in other.figures:
        st.info("The paper's tables give only R². Choose that measure.")
        return
    rings: dict[str, pd.Series] = {}
    sides = {name: charts.figures, other.name: other.figures}
    for n, (column, (run, figures)) in enumerate(zip(st.columns(2), sides.items(), strict=False)):
        table = tables.by_task(figures, charts.measure)
        best_first = tables.with_overall(table).index[::-1]
        chosen = column.multiselect(as_text(run), best_first, best_first[:1], key=f"{n} {run}")
        rings |= {f"{each} ({run})": table.loc[each] for each in chosen}
    if not rings:
        return
    table = pd.DataFrame(rings).T
    if (shared := table.dropna(axis=1)).size:
        grid({"comparison": charts.radar(shared, "Two runs on the tasks that they share")})
    else:
        st.info("These two have no task in common.")
    st.html(shaded_tables.to_html(table, decimals=tables.decimals(charts.measure)))
