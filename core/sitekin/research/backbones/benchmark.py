"""The backbone benchmark: its files, its declaration and its Python function."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from sitekin.research.backbones import tables
from sitekin.research.backbones.charts import Charts
from sitekin.research.backbones.embeddings import save_embeddings
from sitekin.research.backbones.paper import PAPER
from sitekin.research.backbones.report import BackboneReport
from sitekin.research.backbones.settings import check_settings
from sitekin.research.backbones.uploads import UPLOADS
from sitekin.research.documents import charts_html, report_page
from sitekin.research.harness import Benchmark, Exports, bundled_reports
from sitekin.research.neuco.scoring import SEED, rank
from sitekin.types import Progress, no_progress


def document_of(report: BackboneReport) -> dict[str, Any]:
    """What `sitekin bench backbones --json` prints: the report, and what follows from it."""
    figures = tables.figures_of(report)
    ranks = rank(tables.by_task(figures, "q")).reset_index(names="embedding")
    gains = {m: tables.gains(report, figures, m).to_dict("index") for m in ("mean", "q")}
    stored = report.without_cache().model_dump(mode="json")
    return {**stored, "gains": gains, "leaderboard": ranks.to_dict("records")}


def _to_html(report: BackboneReport) -> bytes:
    figures = tables.figures_of(report)
    parts = []
    for measure, label in tables.measures_of(figures).items():
        charts = Charts(figures, measure)
        drawn = charts.by_backbone() | charts.by_pooling() | charts.by_layer()
        for n, task in enumerate(report.tasks):
            drawn |= {f"{key}-{n}": chart for key, chart in charts.by_layer(task=task).items()}
        drawn |= charts.concatenations(report) | {"spread": charts.spread()}
        best = tables.best_table(figures, measure).to_html(index=False, border=0, na_rep="")
        parts += [f"<h2>{escape(label)}</h2>", best, charts_html(drawn, measure)]
    board = tables.leaderboard(report, figures).to_html(index=False, border=0)
    lines = [*report.describe(), *report.notes]
    title = f"Backbone benchmark: {report.dataset}"
    return report_page(title, lines, [*parts, "<h2>Leaderboard</h2>", board])


BACKBONES = Benchmark(
    kind="backbones",
    other_kinds=(UPLOADS,),
    check=check_settings,
    pipeline="sitekin.research.backbones.pipeline:run_benchmark",
    report=BackboneReport,
    document=document_of,
    figures=tables.figures_of,
    shipped=lambda _: bundled_reports("backbones"),
    exports=Exports(
        table=lambda report: tables.figures_of(report).drop(columns="is_last"),
        latex=tables.tables_latex,
        html=_to_html,
        json=lambda report: report.without_cache().model_dump_json(),
    ),
    paper=PAPER,
)


def bench_backbones(
    dataset: str | Path,
    *,
    models: str | Sequence[str] = (),
    layers: str | Sequence[int | str] = (),
    poolings: str | Sequence[str] = (),
    concat: str | Sequence[str] = (),
    tasks: str | Sequence[str] = (),
    bands: str | Sequence[str] = (),
    scale: float | None = None,
    offset: float | None = None,
    config: str | Path | None = None,
    download: bool = False,
    seed: int = SEED,
    embeddings_dir: str | Path | None = None,
    on_progress: Progress | None = None,
) -> dict[str, Any]:
    """Embeds a dataset with each model, layer and pooling, and scores each embedding.

    The arguments are the options of `sitekin bench backbones`, and the result is what it prints as
    JSON. Unlike the command, this starts at once and stores no run.

    Raises:
        InputError: An option, the dataset or a model cannot be used.
    """
    settings = check_settings(
        dataset,
        models=models,
        layers=layers,
        poolings=poolings,
        concat=concat,
        tasks=tasks,
        bands=bands,
        scale=scale,
        offset=offset,
        config=config,
        download=download,
        seed=seed,
    )
    progress = on_progress or no_progress
    report = BACKBONES.run(settings, progress)
    if embeddings_dir:
        save_embeddings(report, settings, Path(embeddings_dir).expanduser(), progress)
    return document_of(report)
