"""A pooling benchmark's results as files."""

from collections.abc import Callable, Mapping
from html import escape

import pandas as pd
from plotly.graph_objects import Figure

from sitekin.exports.files import Format, csv_bytes
from sitekin.research import documents
from sitekin.research.charts import confusion_chart, radar_chart
from sitekin.research.documents import charts_html, report_formats, report_page
from sitekin.research.pooling import POOLING_LABELS, PROBE_LABELS, charts, tables
from sitekin.research.pooling.paper import NOTICE, published_figures
from sitekin.research.pooling.report import PoolingReport

LEGEND = (
    f"Accuracy in %. {documents.SHADING_LEGEND} "
    "The gap is the random split's accuracy less the spatial split's."
)
HEADLINE_POOLINGS = [POOLING_LABELS[name] for name in ("mean", "stats", "flattened_cov")]
"""The three that the paper recommends."""


def table_html(figures: pd.DataFrame, probe: str) -> str:
    """One of the paper's two shaded tables."""
    table = tables.paper_table(figures, probe)
    return documents.shaded_html(table, _gap_columns(table))


def comparison_html(runs: Mapping[str, pd.DataFrame]) -> str:
    """One source and probe of each of some runs, side by side."""
    parts = {
        name: rows.pivot(index="pooling", columns="split", values="value")
        .filter(["spatial", "random", tables.GAP])
        .rename(columns=str.capitalize)
        .rename_axis(columns=None)
        for name, rows in runs.items()
    }
    table = pd.concat(parts, axis=1).filter(POOLING_LABELS, axis=0).rename(POOLING_LABELS)
    return documents.shaded_html(table.rename_axis(None), _gap_columns(table))


def tables_latex(figures: pd.DataFrame, subject: str) -> bytes:
    """Both of them."""
    parts = [documents.LATEX_NEEDS]
    for probe in figures["probe"].unique():
        table = tables.paper_table(figures, probe)
        caption = f"{PROBE_LABELS[probe]}. {subject} {LEGEND}"
        parts.append(documents.shaded_latex(table, caption, _gap_columns(table)))
    return "\n".join(parts).encode()


def overview_charts(
    figures: pd.DataFrame, source: str, probe: str, tag: str = ""
) -> dict[str, Figure]:
    """Those of the four main charts that the figures allow, by name. Their titles end in a tag."""
    rows, split = tables.select(figures, source=source, probe=probe), tables.hardest_split(figures)
    on_split, subject = tables.select(rows, split=split), f"{source}, {PROBE_LABELS[probe]}{tag}"
    found = {}
    if {"random", "spatial"} <= set(rows["split"]):
        found["splits"] = charts.split_chart(rows, f"Random against spatial split: {subject}")
    if (rows["split"] == tables.GAP).any():
        found["gaps"] = charts.gap_chart(rows, f"Gaps: {subject}")
    if len(on_split) > 1:
        found["gains"] = charts.gain_chart({source: on_split}, f"Gains, {split} split: {subject}")
    # An average has no size, so the widest source stands in for it.
    sized = (
        figures.loc[figures["dimensions"].idxmax(), "source"]
        if source == tables.AVERAGE
        else source
    )
    found["sizes"] = charts.size_chart(
        tables.select(figures, source=sized, probe=probe, split=split),
        f"Size, {split} split: {sized}, {PROBE_LABELS[probe]}{tag}",
    )
    return found


def _gap_columns(table: pd.DataFrame) -> list[tuple[str, str]]:
    return [column for column in table if "Gap" in column]


def _to_html(report: PoolingReport) -> bytes:
    figures = tables.figures_of(report)
    split, overall = tables.hardest_split(figures), tables.overall_source(figures)
    parts = []
    for probe in figures["probe"].unique():
        parts += [f"<h2>{PROBE_LABELS[probe]}</h2><p>{LEGEND}</p>", table_html(figures, probe)]
        for source in dict.fromkeys([overall, *report.sources]):
            subject = f"{split} split: {source}, {PROBE_LABELS[probe]}"
            drawn = overview_charts(figures, source, probe)
            if source == tables.AVERAGE:
                del drawn["sizes"]
            by_class = tables.class_table(report, source, probe, split)
            if by_class.shape[1] > 2:
                rings = by_class.filter(HEADLINE_POOLINGS, axis=0)
                drawn["classes"] = radar_chart(rings, f"Classes (%), {subject}")
            on_split = tables.select(figures, source=source, probe=probe, split=split)
            best = on_split.set_index("pooling")["value"].idxmax()
            counts = tables.confusion_table(report, source, best, probe, split)
            drawn["confusion"] = confusion_chart(counts, f"{POOLING_LABELS[best]}, {subject}")
            details = tables.detail_table(report, figures, source, probe)
            parts += [f"<h3>{escape(source)}</h3>", details.to_html(index=False, border=0)]
            parts.append(charts_html(drawn, probe))
    lines = [*tables.describe(report), *report.notes]
    return report_page(f"Pooling benchmark: {report.dataset}", lines, parts)


FORMATS: dict[str, Format[PoolingReport]] = report_formats(
    lambda report: csv_bytes(tables.flat_table(report)),
    lambda report: tables_latex(tables.figures_of(report), tables.describe(report)[0]),
    _to_html,
    lambda report: report.model_dump_json().encode(),
)
PUBLISHED: dict[str, Callable[[], bytes]] = {
    ".csv": lambda: csv_bytes(
        published_figures()[tables.COLUMNS[:6]].rename(columns={"value": "published_pct"})
    ),
    ".tex": lambda: tables_latex(published_figures(), NOTICE),
}
"""Writers of the paper's tables."""
