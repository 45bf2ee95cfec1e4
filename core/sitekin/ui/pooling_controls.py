"""Launching a pooling benchmark, and choosing results to look at."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from sitekin.benchmarks.datasets import catalogue, eurosat, langtang
from sitekin.benchmarks.datasets.dataset import SPLITS
from sitekin.benchmarks.datasets.folders import PIXELS
from sitekin.benchmarks.pooling import runs
from sitekin.benchmarks.pooling.names import POOLING_LABELS, PROBE_LABELS
from sitekin.benchmarks.pooling.paper import published_figures
from sitekin.benchmarks.pooling.report import Report
from sitekin.benchmarks.pooling.tables import figures_of
from sitekin.errors import SitekinError
from sitekin.runs.process import launch
from sitekin.runs.store import Run
from sitekin.ui.run_controls import run_details, run_label, watch_runs
from sitekin.ui.session import as_text

_NAMED = {
    langtang.NAME: "Langtang land cover (sample, about a minute)",
    eurosat.NAME: "EuroSAT-Embed (the paper's; gigabytes and hours)",
}
_FOLDER = "A folder on this computer"
_BACKBONES = ["microsoft/resnet-50", "facebook/dinov2-small"]
_PUBLISHED = "published"


@dataclass(frozen=True, eq=False)
class Results:
    """What there is to show of a run, or of the paper."""

    name: str
    figures: pd.DataFrame
    report: Report | None
    """None for the published figures."""


def launcher() -> None:
    """The controls that start a benchmark, and the progress of those that have not ended."""
    with st.expander("New benchmark"):
        _new_benchmark()
    watch_runs(runs.benchmark_runs)


@st.fragment
def _new_benchmark() -> None:
    left, right = st.columns(2)
    datasets = _NAMED | {
        r.record.subject: _subject(r)
        for r in runs.benchmark_runs()
        if r.record.subject not in _NAMED
    }
    datasets |= {_FOLDER: _FOLDER} if _is_private() else {}
    dataset = left.selectbox("Dataset", list(datasets), format_func=datasets.__getitem__)
    if dataset == _FOLDER:
        hint = "With a sub-folder for each class, or an index.csv"
        if not (dataset := left.text_input("Folder", placeholder=hint).strip().strip('"')):
            return
    try:
        dataset = catalogue.find_dataset(dataset)
        known, usual = catalogue.sources_of(dataset)
        is_imagery = known == [PIXELS]
        options: dict[str, Any] = {
            "sources": right.multiselect(
                "Sources",
                known + _BACKBONES * is_imagery,
                usual,
                accept_new_options=_is_private(),
                help="For RGB chips, type the id of any ResNet or ViT on the Hugging Face hub. "
                "A backbone takes some minutes for every 1,000 chips on a CPU.",
            ),
            "poolings": _pills("Poolings", POOLING_LABELS),
        }
        with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
            options["probes"] = _pills("Probes", PROBE_LABELS)
            splits = _pills("Splits", {name: name.capitalize() for name in SPLITS})
            options["seed"] = st.number_input("Seed", 0, 2**32 - 1, width=140)
            options["raw"] = st.checkbox("Raw integers, as in the paper")
            if known[0] in eurosat.PRODUCTS:
                options["download"] = st.checkbox("Download what is missing")
        is_complete = splits and all(options[name] for name in ("sources", "poolings", "probes"))
        # With both, a dataset that has no coordinates still gets its random split.
        options["splits"] = splits if len(splits) < len(SPLITS) else []
        if st.button("Start", type="primary", disabled=not is_complete):
            launch(runs.create_benchmark(dataset, options))
            st.rerun()
    except (SitekinError, OSError) as error:
        st.error(as_text(str(error)))


def chosen_results() -> tuple[Results | None, dict[str, str]]:
    """The newest results, unless the visitor picks others, and the names of all finished ones."""
    ended = {
        str(run.result): (run, state.status)
        for run in runs.benchmark_runs()
        if not (state := run.state()).is_active
    }
    names = {
        key: f"{_subject(run)}, {run_label(run)}" + f", {status}" * (status != "finished")
        for key, (run, status) in ended.items()
    }
    for file in runs.shipped_reports():
        names[str(file)] = f"{_read(file, file.stat().st_mtime_ns)[1].dataset} (shipped run)"
    names[_PUBLISHED] = "The paper's Tables 1 and 2 (published)"
    key = st.selectbox("Results", list(names), format_func=names.__getitem__)
    finished = {k: name for k, name in names.items() if k not in ended or ended[k][1] == "finished"}
    if key in ended:
        run_details(ended[key][0])
    others = {k: name for k, name in finished.items() if k != key}
    return load(key, names[key]) if key in finished else None, others


def load(key: str, name: str) -> Results | None:
    """The results that `chosen_results` offered under a key, or None and a message."""
    if key == _PUBLISHED:
        return Results(name, published_figures(), None)
    try:
        return Results(name, *_read(Path(key), Path(key).stat().st_mtime_ns))
    except (SitekinError, OSError) as error:
        st.error(as_text(str(error)))
        return None


@st.cache_resource(max_entries=16, show_spinner=False)
def _read(file: Path, changed: int) -> tuple[pd.DataFrame, Report]:
    report = runs.read_report(file)
    return figures_of(report), report


def _pills(label: str, names: dict[str, str]) -> list[str]:
    keys = list(names)
    return st.pills(
        label, keys, selection_mode="multi", default=keys, format_func=names.__getitem__
    )


def _subject(run: Run) -> str:
    return Path(run.record.subject).name


def _is_private() -> bool:
    """Whether only this computer can reach the dashboard. Others may not name folders or models."""
    return st.get_option("server.address") in ("127.0.0.1", "::1", "localhost")
