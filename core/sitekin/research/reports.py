"""What the files of all benchmarks' reports share."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import TypeVar

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from sitekin.exports.files import Format
from sitekin.research.charts import svg_button

Report = TypeVar("Report")
Writer = Callable[[Report], bytes]

_STYLE = (
    "body {font: 15px sans-serif; margin: 2rem} td, th {padding: 2px 10px; text-align: right}"
    "div:has(> .plotly-graph-div) {display: inline-block}"
)


def report_formats(
    csv: Writer[Report], latex: Writer[Report], html: Writer[Report], json: Writer[Report]
) -> dict[str, Format[Report]]:
    """The four kinds of file, by suffix."""
    return {
        ".csv": Format("Results (CSV)", "text/csv", csv),
        ".tex": Format("Tables (LaTeX)", "application/x-tex", latex),
        ".html": Format("Figures (HTML)", "text/html", html),
        ".json": Format("Everything (JSON)", "application/json", json),
    }


def report_page(title: str, lines: Iterable[str], parts: Iterable[str]) -> bytes:
    """A page that needs no network, from a title and lines of text, and parts that are HTML."""
    head = [
        f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script><h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *(f"<p>{escape(line)}</p>" for line in lines), *parts]).encode()


def charts_html(charts: Mapping[str, Figure], suffix: str) -> str:
    """Charts for that page. Each can be saved as SVG, under its key and the suffix."""
    return "\n".join(
        chart.update_layout(template="plotly_white", width=600).to_html(
            full_html=False, include_plotlyjs=False, config=svg_button(f"{name}-{suffix}")
        )
        for name, chart in charts.items()
    )
