"""Launching a pooling benchmark."""

from typing import Any

import streamlit as st

from sitekin.app.components.session import as_text
from sitekin.app.research.benchmark_controls import Benchmark, pills, start_button
from sitekin.app.server.access import is_private
from sitekin.errors import SitekinError
from sitekin.research.datasets import catalogue, eurosat, langtang
from sitekin.research.datasets.dataset import SPLITS
from sitekin.research.datasets.folders import PIXELS
from sitekin.research.pooling.names import POOLING_LABELS, PROBE_LABELS
from sitekin.research.pooling.paper import published_figures
from sitekin.research.pooling.report import Report
from sitekin.research.pooling.runs import KIND, create_benchmark
from sitekin.research.pooling.tables import figures_of

POOLING = Benchmark((KIND,), Report, figures_of, "The paper's Tables 1 and 2", published_figures)

_NAMED = {
    langtang.NAME: "Langtang land cover (sample, about a minute)",
    eurosat.NAME: "EuroSAT-Embed (the paper's; gigabytes and hours)",
}
_BACKBONES = ["microsoft/resnet-50", "facebook/dinov2-small"]


@st.fragment
def new_benchmark() -> None:
    """The controls that start a run."""
    left, right = st.columns(2)
    with left:
        typed = POOLING.choose_dataset(_NAMED, "With a sub-folder for each class, or an index.csv")
    if not typed:
        return
    try:
        dataset = catalogue.find_dataset(typed)
        known, usual = catalogue.sources_of(dataset)
    except (SitekinError, OSError) as error:
        st.error(as_text(str(error)))
        return
    options: dict[str, Any] = {
        "sources": right.multiselect(
            "Sources",
            known + _BACKBONES if known == [PIXELS] else known,
            usual,
            accept_new_options=is_private(),
            help="For RGB chips, type the id of any ResNet or ViT on the Hugging Face hub. "
            "A backbone takes some minutes for every 1,000 chips on a CPU.",
        ),
        "poolings": pills("Poolings", POOLING_LABELS),
    }
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        options["probes"] = pills("Probes", PROBE_LABELS)
        splits = pills("Splits", {name: name.capitalize() for name in SPLITS})
        options["seed"] = st.number_input("Seed", 0, 2**32 - 1, width=140)
        options["raw"] = st.checkbox("Raw integers, as in the paper")
        if known[0] in eurosat.PRODUCTS:
            options["download"] = st.checkbox("Download what is missing")
    is_complete = splits and all(options[name] for name in ("sources", "poolings", "probes"))
    # With both, a dataset that has no coordinates still gets its random split.
    options["splits"] = splits if len(splits) < len(SPLITS) else []
    start_button(lambda: create_benchmark(dataset, options), is_complete)
