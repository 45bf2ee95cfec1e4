"""What the benchmarks' files are made of: shaded tables in HTML and LaTeX, and whole pages."""

from collections.abc import Callable, Collection, Iterable, Mapping
from html import escape
from typing import TypeVar

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from sitekin.exports.files import Format
from sitekin.research.charts import svg_button

SHADING_LEGEND = "Darker is better within a column; the best is bold and the next italic."
LATEX_NEEDS = r"% Needs \usepackage{booktabs} and \usepackage[table]{xcolor}."

Subject = TypeVar("Subject")

_FILES = {
    "csv": ("Results (CSV)", "text/csv"),
    "tex": ("Tables (LaTeX)", "application/x-tex"),
    "html": ("Figures (HTML)", "text/html"),
    "json": ("Everything (JSON)", "application/json"),
}
_DARKEST = np.array([134, 184, 220])  # black text stays readable on it
_STYLES = [
    {"selector": "", "props": "border-collapse: collapse; font-variant-numeric: tabular-nums"},
    {"selector": "th, td", "props": "padding: 2px 10px; text-align: right; border: 1px solid #fff"},
    {"selector": "th", "props": "font-weight: 600; font-size: 0.9em; text-align: center"},
    {
        "selector": "th.row_heading",
        "props": "font-weight: 400; text-align: left; white-space: nowrap",
    },
]

_STYLE = (
    "body {font: 15px sans-serif; margin: 2rem} td, th {padding: 2px 10px; text-align: right}"
    "div:has(> .plotly-graph-div) {display: inline-block}"
)


def file_formats(**writers: Callable[[Subject], bytes]) -> dict[str, Format[Subject]]:
    """Formats by suffix, from a writer for any of csv, tex, html and json."""
    return {f".{kind}": Format(*_FILES[kind], write) for kind, write in writers.items()}


def shaded_html(
    table: pd.DataFrame, lower_is_better: Collection[object] = (), decimals: int = 1
) -> str:
    """A table that scrolls sideways if it must."""
    styled = _styled(table, lower_is_better, decimals, "html").set_table_styles(_STYLES)
    return f'<div class="sk-shaded" style="overflow-x: auto">{styled.to_html()}</div>'


def shaded_latex(
    table: pd.DataFrame, caption: str, lower_is_better: Collection[object] = (), decimals: int = 1
) -> str:
    """A table for the packages booktabs and xcolor (with its option table)."""
    # pandas escapes LaTeX only in a table's cells.
    escaped = pd.DataFrame([[caption]]).style.format(escape="latex").hide().hide(axis=1).to_string()
    return _styled(table, lower_is_better, decimals, "latex").to_latex(
        caption=escaped.strip(), convert_css=True, hrules=True, multicol_align="c"
    )


def _styled(
    table: pd.DataFrame, lower_is_better: Collection[object], decimals: int, escape: str
) -> Styler:
    def shade(column: pd.Series) -> list[str]:
        merit = column.round(decimals) * (-1 if column.name in lower_is_better else 1)
        shares = ((merit - merit.min()) / (merit.max() - merit.min() or 1)).fillna(0)
        colours = np.rint(255 + np.outer(shares, _DARKEST - 255)).astype(int)
        fonts = {1: "font-weight: bold", 2: "font-style: italic"} if shares.any() else {}
        return [
            "background-color: #{:02x}{:02x}{:02x}; ".format(*colour) + fonts.get(rank, "")
            for colour, rank in zip(
                colours, merit.rank(method="dense", ascending=False), strict=True
            )
        ]

    styled = table.style.apply(shade).format(
        f"{{:z.{decimals}f}}", na_rep="–" if escape == "html" else "--"
    )
    return styled.format_index(escape=escape).format_index(escape=escape, axis=1)


def report_page(title: str, lines: Iterable[str], parts: Iterable[str]) -> bytes:
    """A page that needs no network, from a title and lines of text, and parts that are HTML."""
    head = [
        f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script><h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *(f"<p>{escape(line)}</p>" for line in lines), *parts]).encode()


def charts_html(charts: Mapping[str, Figure], suffix: str) -> str:
    """Charts for a `report_page`. Each can be saved as SVG, under its key and the suffix."""
    return "\n".join(
        chart.update_layout(template="plotly_white", width=600).to_html(
            full_html=False, include_plotlyjs=False, config=svg_button(f"{name}-{suffix}")
        )
        for name, chart in charts.items()
    )
