"""Launching a backbone benchmark, and uploading embeddings to score."""

from itertools import combinations
from typing import Any

import streamlit as st

from sitekin.app.components.session import as_text
from sitekin.app.research.benchmark_controls import Benchmark, pills, start_button
from sitekin.app.server.access import is_private
from sitekin.errors import SitekinError
from sitekin.research.backbones import runs
from sitekin.research.backbones.estimate import estimate_seconds
from sitekin.research.backbones.names import DEFAULT_MODELS, POOLING_LABELS
from sitekin.research.backbones.paper import published_figures
from sitekin.research.backbones.report import Report
from sitekin.research.backbones.settings import MOST_PAIRED_MODELS, check_settings
from sitekin.research.backbones.tables import figures_of
from sitekin.research.datasets import langtang, ssl4eo
from sitekin.research.models.geo_catalogue import GEO_MODELS

BACKBONES = Benchmark(
    (runs.KIND, runs.UPLOAD_KIND),
    Report,
    figures_of,
    "The paper's Tables 1 to 5",
    published_figures,
)

_NAMED = {
    langtang.NAME: "Langtang relief (sample)",
    ssl4eo.NAME: "SSL4EO-S12-downstream (the paper's; tens of gigabytes)",
}


@st.fragment
def new_benchmark() -> None:
    """The controls that start a run."""
    left, right = st.columns(2)
    with left:
        dataset = BACKBONES.choose_dataset(_NAMED, "With an index.csv of paths and targets")
    if not dataset:
        return
    models = right.multiselect(
        "Models",
        [*DEFAULT_MODELS, *GEO_MODELS],
        DEFAULT_MODELS,
        accept_new_options=is_private(),
        help="Type the id of any ResNet or ViT on the Hugging Face hub. The short names are the "
        "paper's models, which need Sentinel-2's 13 bands and the extra geo.",
    )
    joins = ["mean+cls", *map("+".join, combinations(models, 2))]
    usual = joins if len(models) <= MOST_PAIRED_MODELS else joins[:1]
    options: dict[str, Any] = {"models": models}
    options["concat"] = st.multiselect("Concatenations", joins, usual) or "none"
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        options["poolings"] = pills("Poolings", POOLING_LABELS)
        options["layers"] = st.text_input("Layers", "all", help="Or last, or 1-3,6", width=120)
        options["tasks"] = st.text_input("Tasks", placeholder="All", width=160)
        options["bands"] = st.text_input(
            "Bands", placeholder="From the files", help="Such as blue,green,red,nir", width=160
        )
        options["scale"] = st.number_input(
            "Scale",
            0.001,
            value=None,
            placeholder="From the files",
            help="The stored number of white",
            width=160,
        )
        if dataset == ssl4eo.NAME:
            options["download"] = st.checkbox("Download what is missing")
    is_complete = bool(models and options["poolings"])
    try:
        if is_complete:
            minutes = estimate_seconds(check_settings(dataset, **options)) / 60
            span = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{max(1, minutes):.0f} min"
            st.caption(f"Roughly {span} on this CPU, after any downloads. Cached work is reused.")
    except (SitekinError, OSError) as error:
        st.error(as_text(str(error)))
        is_complete = False
    start_button(lambda: runs.create_benchmark(dataset, options), is_complete)


@st.fragment
def new_scoring() -> None:
    """The controls that score files in NeuCo-Bench's formats."""
    left, right = st.columns(2)
    several = {
        "embeddings": left.file_uploader(
            "Embeddings: id,0,1,2,…", "csv", True, help="Several files are ranked together."
        ),
        "labels": right.file_uploader("Labels: TASK__regr.csv or TASK__cls.csv", "csv", True),
    }
    single = {
        "config": left.file_uploader("Config (optional)", ["yaml", "yml"]),
        "exclude": right.file_uploader("Ids to exclude (optional)"),
    }
    chosen = several | {role: [file] for role, file in single.items() if file}
    start_button(
        lambda: runs.create_scoring(
            {role: [(f.name, f.getvalue()) for f in files] for role, files in chosen.items()}
        ),
        all(several.values()),
        "Score",
    )
