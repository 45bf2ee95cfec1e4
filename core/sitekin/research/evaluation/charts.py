"""The charts of an evaluation, and of an encoder's training."""

from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.express as px
from plotly.graph_objects import Figure

from sitekin.render.colours import SERIES
from sitekin.research.charts import as_label
from sitekin.research.evaluation import report

Curves = Mapping[str, Sequence[Mapping[str, float]]]
"""Each encoder's figures by epoch."""

CURVES = {"loss": "Loss", "positive": "Positive similarity", "negative": "Negative similarity"}


def training_chart(curves: Curves) -> Figure:
    """Each encoder's loss and similarities by epoch."""
    points = pd.DataFrame(
        {"Encoder": as_label(encoder), "Epoch": n + 1, "curve": title, "value": epoch[name]}
        for encoder, epochs in curves.items()
        for n, epoch in enumerate(epochs)
        for name, title in CURVES.items()
    )
    figure = px.line(
        points,
        "Epoch",
        "value",
        color="Encoder",
        facet_col="curve",
        facet_col_spacing=0.06,
        color_discrete_sequence=SERIES,
        markers=points["Epoch"].max() < 30,
        height=300,
    )
    figure.update_yaxes(matches=None, showticklabels=True, title=None)
    return figure.for_each_annotation(lambda label: label.update(text=label.text.partition("=")[2]))


def analog_error_chart(figures: pd.DataFrame) -> Figure:
    """Each method's analog error by feature, with its block bootstrap's interval."""
    rows = figures[(figures["metric"] == "analog_error") & figures["method"].map(report.is_rival)]
    bars = {
        "Feature": rows["feature"].str.capitalize(),
        "Method": rows["method"].map(report.label),
        "Analog error": rows["value"],
        "above": rows["high"] - rows["value"],
        "below": rows["value"] - rows["low"],
    }
    figure = px.bar(
        pd.DataFrame(bars),
        "Feature",
        "Analog error",
        color="Method",
        error_y="above",
        error_y_minus="below",
        barmode="group",
        color_discrete_sequence=SERIES,
        height=340,
    )
    figure.update_traces(error_y={"thickness": 1, "width": 2}).update_xaxes(title=None)
    return figure.add_hline(1, line_dash="dot", line_width=1, annotation_text="chance")


def correlation_chart(matrix: Mapping[str, Mapping[str, float | None]]) -> Figure:
    """A matrix of correlations."""
    frame = pd.DataFrame(matrix, dtype=float).rename(index=str.capitalize, columns=str.capitalize)
    return px.imshow(
        frame, text_auto=".2f", zmin=-1, zmax=1, color_continuous_scale="RdBu", height=340
    )
