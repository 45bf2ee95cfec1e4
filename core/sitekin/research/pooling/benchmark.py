"""The pooling benchmark: its files, its declaration and its Python function."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from sitekin.research.charts import confusion_chart, radar_chart
from sitekin.research.documents import charts_html, report_page
from sitekin.research.harness import Benchmark, Exports, bundled_reports
from sitekin.research.pooling import POOLING_LABELS, PROBE_LABELS, charts, tables
from sitekin.research.pooling.paper import PAPER
from sitekin.research.pooling.report import PoolingReport
from sitekin.research.pooling.settings import check_settings
from sitekin.types import Progress


def _to_html(report: PoolingReport) -> bytes:
    figures = tables.figures_of(report)
    split = tables.hardest_split(figures)
    parts = []
    for probe in figures["probe"].unique():
        parts += [
            f"<h2>{PROBE_LABELS[probe]}</h2><p>{tables.LEGEND}</p>",
            tables.table_html(figures, probe),
        ]
        for source in tables.sources_of(figures):
            subject = f"{split} split: {source}, {PROBE_LABELS[probe]}"
            drawn = charts.overview_charts(figures, source, probe)
            if source == tables.AVERAGE:
                del drawn["sizes"]
            by_class = tables.class_table(report, source, probe, split)
            if by_class.shape[1] > 2:
                rings = by_class.filter(charts.HEADLINE_POOLINGS, axis=0)
                drawn["classes"] = radar_chart(rings, f"Classes (%), {subject}")
            on_split = tables.select(figures, source=source, probe=probe, split=split)
            best = on_split.set_index("pooling")["value"].idxmax()
            counts = tables.confusion_table(report, source, best, probe, split)
            drawn["confusion"] = confusion_chart(counts, f"{POOLING_LABELS[best]}, {subject}")
            details = tables.detail_table(report, figures, source, probe)
            parts += [f"<h3>{escape(source)}</h3>", details.to_html(index=False, border=0)]
            parts.append(charts_html(drawn, probe))
    lines = [*report.describe(), *report.notes]
    return report_page(f"Pooling benchmark: {report.dataset}", lines, parts)


POOLING = Benchmark(
    kind="pooling",
    check=check_settings,
    pipeline="sitekin.research.pooling.pipeline:run_benchmark",
    report=PoolingReport,
    document=lambda report: report.without_pictures().model_dump(mode="json"),
    figures=tables.figures_of,
    shipped=lambda _: bundled_reports("pooling"),
    exports=Exports(
        table=tables.flat_table,
        latex=tables.tables_latex,
        html=_to_html,
        json=PoolingReport.model_dump_json,
    ),
    paper=PAPER,
)


def bench_pooling(
    dataset: str | Path,
    *,
    sources: str | Sequence[str] = (),
    poolings: str | Sequence[str] = (),
    probes: str | Sequence[str] = (),
    splits: str | Sequence[str] = (),
    raw: bool = False,
    download: bool = False,
    seed: int = 0,
    on_progress: Progress | None = None,
) -> dict[str, Any]:
    """Pools a dataset's chips in each way, and tells how well probes classify them.

    The arguments are the options of `sitekin bench pooling`, and the result is what it prints as
    JSON. Unlike the command, this starts at once and stores no run.

    Raises:
        InputError: An option, the dataset or a model cannot be used.
    """
    settings = check_settings(
        dataset,
        sources=sources,
        poolings=poolings,
        probes=probes,
        splits=splits,
        raw=raw,
        download=download,
        seed=seed,
    )
    return POOLING.document(POOLING.run(settings, on_progress))
