"""The Encoders page: launching an evaluation, and its charts, tables and pictures."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st
from pydantic import JsonValue

from sitekin.app.components.charts import show_chart
from sitekin.app.components.runs import run_details, run_label, watch_runs
from sitekin.app.components.session import as_text
from sitekin.app.research import charts
from sitekin.app.server.access import may_start
from sitekin.atlas.reader import AtlasData
from sitekin.encoders.config import PAPER
from sitekin.errors import RunError
from sitekin.jobs.process import launch
from sitekin.render.thumbnails import draw_windows
from sitekin.research.evaluation import report, runs
from sitekin.research.evaluation.report import EvaluationReport

_BUDGETS: dict[str, dict[str, JsonValue]] = {
    "Standard": {},
    "Quick try": {"epochs": 1, "published_epochs": 2, "published_samples": 64},
    "The paper's 50 epochs": {"published_epochs": 50},
}
_INTERVALS = {
    "std": "± bootstrap, as in the paper",
    "interval": "95%, over cells",
    "block_interval": "95%, over blocks",
}


def launcher(atlas: AtlasData, other_atlases: dict[str, Path]) -> None:
    """The form that starts an evaluation, and the progress of those that have not ended."""
    if may_start("no evaluation can be started here"):
        _form(atlas, other_atlases)
    watch_runs(partial(runs.evaluations_of, atlas.path))


def _form(atlas: AtlasData, other_atlases: dict[str, Path]) -> None:
    with st.expander("New evaluation"), st.form("evaluation", border=False):
        names = [name for name in atlas.features if name in PAPER]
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


def chosen_evaluation(atlas: AtlasData) -> EvaluationReport | None:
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


def show_evaluation(found: EvaluationReport, atlas: AtlasData) -> None:
    """All of an evaluation."""
    st.subheader("How alike are the matches?", anchor=False)
    st.caption(
        "The analog error compares each query with its ten best matches at least 1¼ windows away, "
        "by five plain descriptors. Lower is better: 1 is chance, 0 is perfect. Whiskers are 95% "
        f"intervals over blocks. {found.split}"
    )
    show_chart(charts.analog_error_chart(found), "errors")

    left, right = st.columns([2, 3])
    feature = left.radio(
        "Feature", list(found.features), format_func=str.capitalize, horizontal=True
    )
    interval = right.radio(
        "Uncertainty", list(_INTERVALS), format_func=_INTERVALS.__getitem__, horizontal=True
    )
    methods, rivals = found.features[feature], report.rivals(found, feature)

    def table(title: str, chosen: Sequence[str]) -> None:
        st.subheader(title, anchor=False)
        st.dataframe(report.metric_table(found, feature, chosen, interval), hide_index=True)

    table("Methods", rivals)
    st.caption(
        "The paper's five metrics ask only about a window's mean, which is why the patch mean "
        "wins them. They are in the layer's units."
    )
    if feature in atlas.features:
        _examples(found, atlas, feature, rivals)
    table("Variants and ablations", [m for m in methods if m.startswith(("sitekin", "published"))])
    if found.residual_correlation:
        table("Fusion against averaging", report.BLENDS)
        st.caption(
            "Correlations of the probe's errors on the learned blend. Near 0 is disentangled."
        )
        show_chart(charts.correlation_chart(found.residual_correlation), "residuals")

    st.subheader("Training in this evaluation", anchor=False)
    budgets = {m: s.budget for m, s in methods.items() if s.budget and not m.startswith("sitekin-")}
    show_training({report.label(m): budget.epochs for m, budget in budgets.items()}, "evaluated")


def show_training(curves: charts.Curves, key: str) -> None:
    """Training curves, and the figures of the epoch with the least loss."""
    show_chart(charts.training_chart(curves), key)
    rows = []
    for encoder, epochs in curves.items():
        best = min(range(len(epochs)), key=[epoch["loss"] for epoch in epochs].__getitem__)
        figures = {title: epochs[best][name] for name, title in charts.CURVES.items()}
        rows.append({"Encoder": encoder, "Best epoch": f"{best + 1} of {len(epochs)}", **figures})
    st.dataframe(pd.DataFrame(rows), hide_index=True)


def _examples(
    found: EvaluationReport, atlas: AtlasData, feature: str, methods: Sequence[str]
) -> None:
    examples = {method: found.features[feature][method].examples for method in methods}
    if not (count := len(examples["sitekin"])):
        return
    st.subheader("See for yourself", anchor=False)
    n = st.radio(
        "Random held-out query", range(count), format_func=lambda n: str(n + 1), horizontal=True
    )
    rows = {method: each[n] for method, each in examples.items()}
    pictures = draw_windows(atlas, feature, sorted({cell for row in rows.values() for cell in row}))
    titles = ["Query", *map(report.label, rows)]  # in a row of their own, as some wrap
    for heading, title in zip(st.columns(len(titles)), titles, strict=True):
        heading.markdown(as_text(title))
    query, *columns = st.columns(len(titles))
    query.image(pictures[rows["sitekin"][0]], output_format="PNG")
    query.caption("Each column has a method's best matches from the top down, all on one scale.")
    for column, (_, *matches) in zip(columns, rows.values(), strict=True):
        for cell in matches:
            column.image(pictures[cell], output_format="PNG")
