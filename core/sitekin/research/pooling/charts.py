"""Charts of a frame of pooling figures, whether measured or published."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from sitekin.render.colours import SERIES
from sitekin.research.charts import as_label, new_figure
from sitekin.research.pooling import POOLING_LABELS, PROBE_LABELS
from sitekin.research.pooling.tables import AVERAGE, GAP, hardest_split, select

HEADLINE_POOLINGS = [POOLING_LABELS[name] for name in ("mean", "stats", "flattened_cov")]
"""The three poolings that the paper recommends."""
_FAMILIES = {
    SERIES[0]: ["mean", "max", "gem", "center_weighted_mean"],
    SERIES[1]: [
        "stats",
        "flattened_cov",
        "percentiles",
        "mean_max",
        "mean_std",
        "median_iqr",
        "std",
    ],
    SERIES[2]: ["pca_64", "bovw_128"],
}
"""The first-order, distributional and fitted poolings, by their colour."""
_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x"]
_MARKERS = {
    pooling: {"color": colour, "symbol": symbol, "size": 11, "opacity": 0.85}
    for colour, poolings in _FAMILIES.items()
    for pooling, symbol in zip(poolings, _SYMBOLS, strict=False)
}


def split_chart(figures: pd.DataFrame, title: str) -> Figure:
    """Random against spatial accuracy, for one source and probe."""
    values = figures.pivot(index="pooling", columns="split", values="value")[["random", "spatial"]]
    figure = _points(values["random"], values["spatial"], title)
    low, high = values.min().min() - 1, values.max().max() + 1
    figure.add_scatter(
        x=[low, high],
        y=[low, high],
        mode="lines",
        name="No gap",
        line={"color": "#999999", "dash": "dot", "width": 1},
        hoverinfo="skip",
    )
    figure.update_xaxes(title="Random split (%)", range=[low, high])
    return figure.update_yaxes(title="Spatial split (%)", range=[low, high])


def size_chart(figures: pd.DataFrame, title: str) -> Figure:
    """Accuracy against size, for one source, probe and split, with the best at each budget."""
    rows = figures.set_index("pooling").sort_values(
        ["dimensions", "value"], ascending=[True, False]
    )
    figure = _points(rows["dimensions"], rows["value"], title)
    figure.add_scatter(
        x=rows["dimensions"],
        y=rows["value"].cummax(),
        mode="lines",
        name="Best so far",
        line={"color": "#999999", "shape": "hv", "width": 1},
        hoverinfo="skip",
    )
    figure.update_xaxes(title="Numbers a chip", type="log", dtick="D2", minorloglabels="complete")
    return figure.update_yaxes(title="Accuracy (%)")


def gap_chart(figures: pd.DataFrame, title: str) -> Figure:
    """Each pooling's gap, the smallest at the top, for one source and probe."""
    rows = select(figures, split=GAP).sort_values("value", ascending=False)
    figure = new_figure(title).add_bar(**_bars(rows, "value", "low", "high"))
    return figure.update_xaxes(title="Random less spatial accuracy (points)")


def gain_chart(runs: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """Each pooling's gain over mean pooling, for one source, probe and split of some runs."""
    figure = new_figure(title, 420 + 100 * (len(runs) - 1))
    for colour, (name, figures) in zip(SERIES, runs.items(), strict=False):
        rows = figures[figures["pooling"] != "mean"].sort_values("gain")
        bars = _bars(rows, "gain", "gain_low", "gain_high")
        by_run = {"marker_color": colour} if len(runs) > 1 else {}
        figure.add_bar(**bars | by_run, name=as_label(name))
    figure.update_layout(legend={"orientation": "h", "y": -0.15})
    return figure.update_xaxes(title="Accuracy over mean pooling (points)")


def source_table(figures: pd.DataFrame) -> pd.DataFrame:
    """For a radar chart: a row for each pooling and a column for each source."""
    rows = figures[figures["source"] != AVERAGE]
    return rows.pivot(index="pooling", columns="source", values="value").rename(POOLING_LABELS)


def _points(x: pd.Series, y: pd.Series, title: str) -> Figure:
    figure = new_figure(title)
    for pooling, marker in _MARKERS.items():
        if pooling in x.index:
            figure.add_scatter(
                x=[x[pooling]],
                y=[y[pooling]],
                mode="markers",
                name=POOLING_LABELS[pooling],
                marker=marker,
                hovertemplate="%{x:,.1~f}, %{y:.1f}",
            )
    return figure


def _bars(rows: pd.DataFrame, value: str, low: str, high: str) -> dict[str, Any]:
    whiskers = {"array": rows[high] - rows[value], "arrayminus": rows[value] - rows[low]}
    return {
        "x": rows[value],
        "y": rows["pooling"].map(POOLING_LABELS),
        "orientation": "h",
        "marker_color": [_MARKERS[pooling]["color"] for pooling in rows["pooling"]],
        "marker_opacity": 0.7,
        "error_x": {**whiskers, "thickness": 1, "width": 2} if rows[low].notna().any() else None,
        "hovertemplate": "%{y}: %{x:.1f}<extra></extra>",
    }


def overview_charts(
    figures: pd.DataFrame, source: str, probe: str, tag: str = ""
) -> dict[str, Figure]:
    """Up to four main charts, as the figures allow, by name. Each title ends in `tag`."""
    rows, split = select(figures, source=source, probe=probe), hardest_split(figures)
    on_split, subject = select(rows, split=split), f"{source}, {PROBE_LABELS[probe]}{tag}"
    found = {}
    if {"random", "spatial"} <= set(rows["split"]):
        found["splits"] = split_chart(rows, f"Random against spatial split: {subject}")
    if (rows["split"] == GAP).any():
        found["gaps"] = gap_chart(rows, f"Gaps: {subject}")
    if len(on_split) > 1:
        found["gains"] = gain_chart({source: on_split}, f"Gains, {split} split: {subject}")
    # An average has no size, so the widest source stands in for it.
    sized = figures.loc[figures["dimensions"].idxmax(), "source"] if source == AVERAGE else source
    found["sizes"] = size_chart(
        select(figures, source=sized, probe=probe, split=split),
        f"Size, {split} split: {sized}, {PROBE_LABELS[probe]}{tag}",
    )
    return found
