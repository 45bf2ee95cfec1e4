"""The dashboard's charts."""

import pandas as pd
import plotly.express as px
from plotly.graph_objects import Figure

from sitekin.atlas.manifest import Manifest

_CURVES = {
    "loss": "Loss",
    "positive": "Similarity, same place",
    "negative": "Similarity, different places",
}
_COLOURS = ["#d55e00", "#0072b2", "#009e73", "#555555"]  # distinct with any colour vision


def training_chart(manifest: Manifest) -> Figure:
    """Each encoder's loss and similarities by epoch."""
    points = pd.DataFrame(
        {"Feature": stored.feature.label, "Epoch": n + 1, "curve": title, "value": epoch[name]}
        for stored in manifest.features
        for n, epoch in enumerate(stored.encoder.epochs)
        for name, title in _CURVES.items()
    )
    figure = px.line(
        points,
        "Epoch",
        "value",
        color="Feature",
        facet_col="curve",
        facet_col_spacing=0.06,
        color_discrete_sequence=_COLOURS,
        markers=True,
        height=320,
    )
    figure.update_yaxes(matches=None, showticklabels=True, title=None)
    return figure.for_each_annotation(lambda label: label.update(text=label.text.partition("=")[2]))
