"""Charts that any benchmark can use. Plotly reads tags in text, so names are escaped."""

from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from sitekin.render.colours import SERIES


def as_label(name: str) -> str:
    """A name that Plotly shows as it is."""
    return escape(name, quote=False)


def svg_button(name: str) -> dict[str, Any]:
    """Plotly's settings for a toolbar whose one button saves the chart."""
    return {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"format": "svg", "filename": name},
    }


def new_figure(title: str, height: int = 420) -> go.Figure:
    """An empty chart. Its title is in it, so that a saved one says what it shows."""
    return go.Figure(
        layout={
            "title": {"text": as_label(title), "font": {"size": 14}},
            "height": height,
            "colorway": SERIES,
            "margin": {"t": 70, "b": 50},
        }
    )


def radar_chart(
    table: pd.DataFrame, title: str, span: tuple[float, float] | None = None, decimals: int = 1
) -> go.Figure:
    """A ring for each row, over an axis for each column. Under three columns give bars.

    Args:
        table: The values.
        title: The chart's title.
        span: The ends of the axes. By default they fit percentages.
        decimals: The digits of a value under the pointer.
    """
    figure, axes = new_figure(title, 460), [as_label(name) for name in table.columns]
    span = span or (max(0, table.min().min() - 5), min(100, table.max().max() + 2))
    for n, (name, row) in enumerate(table.iterrows()):
        if len(axes) < 3:
            figure.add_bar(x=axes, y=row.tolist(), name=as_label(name))
            continue
        figure.add_scatterpolar(
            r=[*row, row.iloc[0]],
            theta=[*axes, axes[0]],
            name=as_label(name),
            mode="lines+markers",
            line={"color": SERIES[n % len(SERIES)], "dash": "dot" if n >= len(SERIES) else None},
            hovertemplate=f"%{{theta}}: %{{r:.{decimals}f}}",
        )
    between_axes = 90 - 180 / len(axes)
    return figure.update_layout(
        polar={
            "radialaxis": {"range": span, "angle": between_axes, "tickangle": between_axes},
            "angularaxis": {"type": "category", "direction": "clockwise"},
        },
        xaxis_type="category",
        showlegend=True,
        legend={"orientation": "h"},
        margin={"l": 110, "r": 110, "t": 80},
    )


def confusion_chart(counts: pd.DataFrame, title: str) -> go.Figure:
    """Counts by true and predicted class, shaded by their share of the true class."""
    names = [as_label(name) for name in counts.index]
    figure = new_figure(title, 460).add_heatmap(
        z=counts.div(counts.sum(axis=1).clip(lower=1), axis=0).to_numpy(),
        x=names,
        y=names,
        text=counts.astype(str).where(counts > 0, "").to_numpy(),
        texttemplate="%{text}" if len(names) <= 20 else None,
        hovertemplate="%{y} taken for %{x}: %{z:.0%}<extra></extra>",
        colorscale=[[0, "#ffffff"], [0.1, "#cfe3f2"], [1, "#1c5d8c"]],
        zmin=0,
        zmax=1,
        showscale=False,
    )
    figure.update_xaxes(title="Predicted", type="category", automargin=True)
    return figure.update_yaxes(title="True", type="category", autorange="reversed", automargin=True)
