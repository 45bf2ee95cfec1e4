"""A backbone benchmark's results as files."""

from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd

from sitekin.exports.files import Format, csv_bytes
from sitekin.research import documents
from sitekin.research.backbones import tables
from sitekin.research.backbones.charts import Charts
from sitekin.research.backbones.paper import NOTICE, published_figures
from sitekin.research.backbones.report import BackboneReport
from sitekin.research.documents import charts_html, report_formats, report_page
from sitekin.research.neuco.scoring import rank


def document_of(report: BackboneReport) -> dict[str, Any]:
    """What `sitekin bench backbones --json` prints: the report, and what follows from it."""
    figures = tables.figures_of(report)
    ranks = rank(tables.by_task(figures, "q")).reset_index(names="embedding")
    gains = {m: tables.gains(report, figures, m).to_dict("index") for m in ("mean", "q")}
    stored = report.without_cache().model_dump(mode="json")
    return {**stored, "gains": gains, "leaderboard": ranks.to_dict("records")}


def tables_latex(figures: pd.DataFrame, subject: str) -> bytes:
    """The paper's tables of last layers, for each measure."""
    parts = [documents.LATEX_NEEDS]
    for measure, label in tables.measures_of(figures).items():
        for name, table in tables.paper_tables(figures, measure).items():
            caption = f"{label}, last layer, {name}. {subject} {documents.SHADING_LEGEND}"
            parts.append(documents.shaded_latex(table, caption, decimals=tables.decimals(measure)))
    return "\n".join(parts).encode()


def _to_html(report: BackboneReport) -> bytes:
    figures = tables.figures_of(report)
    parts = []
    for measure, label in tables.measures_of(figures).items():
        charts = Charts(figures, measure)
        drawn = charts.by_backbone() | charts.by_pooling() | charts.by_layer()
        for n, task in enumerate(report.tasks):
            drawn |= {f"{key}-{n}": chart for key, chart in charts.by_layer(task=task).items()}
        drawn |= charts.concatenations(report) | {"spread": charts.spread()}
        best = tables.best_table(figures, measure).to_html(index=False, border=0, na_rep="")
        parts += [f"<h2>{escape(label)}</h2>", best, charts_html(drawn, measure)]
    board = tables.leaderboard(report, figures).to_html(index=False, border=0)
    lines = [*tables.describe(report), *report.notes]
    title = f"Backbone benchmark: {report.dataset}"
    return report_page(title, lines, [*parts, "<h2>Leaderboard</h2>", board])


FORMATS: dict[str, Format[BackboneReport]] = report_formats(
    lambda report: csv_bytes(tables.figures_of(report).drop(columns="is_last")),
    lambda report: tables_latex(tables.figures_of(report), tables.describe(report)[0]),
    _to_html,
    lambda report: report.without_cache().model_dump_json().encode(),
)
PUBLISHED: dict[str, Callable[[], bytes]] = {
    ".csv": lambda: csv_bytes(
        published_figures()[["model", "pooling", "task", "mean"]].rename(
            columns={"mean": "published_r2"}
        )
    ),
    ".tex": lambda: tables_latex(published_figures(), NOTICE),
}
"""Writers of the paper's tables."""
