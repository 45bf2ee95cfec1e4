"""Tables that are shaded within each column, with the best in bold and the next in italics."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

LEGEND = "Darker is better within a column; the best is bold and the next italic."
LATEX_NEEDS = r"% Needs \usepackage{booktabs} and \usepackage[table]{xcolor}."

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


def to_html(
    table: pd.DataFrame, lower_is_better: Collection[object] = (), decimals: int = 1
) -> str:
    """A table that scrolls sideways if it must."""
    styled = _styled(table, lower_is_better, decimals, "html").set_table_styles(_STYLES)
    return f'<div class="sk-shaded" style="overflow-x: auto">{styled.to_html()}</div>'


def to_latex(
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
