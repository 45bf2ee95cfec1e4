"""Launching an evaluation, and choosing one to look at."""

from datetime import datetime
from functools import partial
from pathlib import Path

import streamlit as st
from pydantic import JsonValue

from sitekin.app.components.runs import run_details, run_label, watch_runs
from sitekin.app.components.session import as_text
from sitekin.app.server.access import may_start
from sitekin.atlas.reader import AtlasData
from sitekin.errors import RunError
from sitekin.features.measures import STANDARD
from sitekin.jobs.process import launch
from sitekin.research.evaluation import runs
from sitekin.research.evaluation.report import Evaluation

_BUDGETS: dict[str, dict[str, JsonValue]] = {
    "Standard": {},
    "Quick try": {"epochs": 1, "published_epochs": 2, "published_samples": 64},
    "The paper's 50 epochs": {"published_epochs": 50},
}


def launcher(atlas: AtlasData, other_atlases: dict[str, Path]) -> None:
    """The form that starts an evaluation, and the progress of those that have not ended."""
    if may_start("no evaluation can be started here"):
        _form(atlas, other_atlases)
    watch_runs(partial(runs.evaluations_of, atlas.path))


def _form(atlas: AtlasData, other_atlases: dict[str, Path]) -> None:
    with st.expander("New evaluation"), st.form("evaluation", border=False):
        names = [name for name in atlas.features if name in STANDARD]
        features = st.pills(
            "Features", names, selection_mode="multi", default=names, format_func=str.capitalize
        )
        budget = st.radio(
            "Training budget",
            list(_BUDGETS),
            captions=["Some minutes", "To see how it works", "Half an hour or more on a CPU"],
            horizontal=True,
        )
        left, right = st.columns(2)
        seed = left.number_input("Seed", 0, 2**32 - 1)
        other = right.selectbox("Also judge the encoders of", list(other_atlases), None)
        ablations = st.checkbox("Ablations of the published recipe (several times as long)")
        imagenet = st.checkbox("Start ResNet-18 from ImageNet weights (a download of 47 MB)")
        if st.form_submit_button("Start", type="primary"):
            options: dict[str, JsonValue] = {
                **_BUDGETS[budget],
                "features": list(features),
                "seed": seed,
                "ablations": ablations,
                "imagenet": imagenet,
                "encoders": str(other_atlases[other]) if other else None,
            }
            launch(runs.create_evaluation(atlas.path, options))


def chosen_evaluation(atlas: AtlasData) -> Evaluation | None:
    """The newest evaluation that has ended, unless the visitor picks another."""
    ended = {
        run.result: (run, state)
        for run in runs.evaluations_of(atlas.path)
        if not (state := run.state()).is_active
    }
    labels = {file: f"{run_label(run)}, {state.status}" for file, (run, state) in ended.items()}
    for file, (run, _) in ended.items():
        if run.record.created < datetime.fromisoformat(atlas.manifest.built):
            labels[file] += ", on an earlier build of this atlas"
    if shipped := runs.shipped_evaluation(atlas.path):
        labels[shipped] = "Shipped with the sample"
    if not labels:
        st.info("This atlas has no finished evaluation yet.")
        return None
    file = st.selectbox("Evaluation", list(labels), format_func=labels.__getitem__)
    if file in ended:
        run_details(ended[file][0])
        if ended[file][1].status != "finished":
            return None
    try:
        return runs.read_evaluation(file)
    except RunError as error:
        st.error(as_text(str(error)))
        return None
