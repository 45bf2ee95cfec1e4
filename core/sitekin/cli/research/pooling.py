"""`sitekin bench pooling`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sitekin.cli.console import (
    console,
    json_option,
    print_json,
    progress_bars,
)
from sitekin.cli.research.reporting import outputs_option, print_frame, print_remarks, storable
from sitekin.research.pooling import POOLING_LABELS, PROBE_LABELS
from sitekin.types import Progress

if TYPE_CHECKING:
    from sitekin.jobs.store import Run
    from sitekin.research.pooling.report import PoolingReport


@click.command("pooling")
@click.argument("dataset")
@click.option(
    "--sources",
    "--source",
    metavar="NAME,...",
    multiple=True,
    help="The dataset's own, such as pixels or aef, with an encoding if you like (aef:raw); or "
    "backbones on the Hugging Face hub, with a layer if you like (microsoft/resnet-50:3).",
)
@click.option(
    "--poolings",
    "--pooling",
    metavar="NAME,...",
    multiple=True,
    help=f"Among {', '.join(POOLING_LABELS)}. Mean is always run.  [default: all]",
)
@click.option("--probes", "--probe", metavar="knn,linear", multiple=True, help="[default: both]")
@click.option(
    "--splits", "--split", metavar="random,spatial", multiple=True, help="[default: both]"
)
@click.option("--raw", is_flag=True, help="Pool stored integers as they are, as the paper does.")
@click.option("--download", is_flag=True, help="Fetch what is missing of EuroSAT-Embed.")
@click.option("--seed", default=0, show_default=True, help="For the bootstrap and a made split.")
@outputs_option
@json_option
def command(dataset: str, outputs: tuple[Path, ...], as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Compare 13 ways to pool pixel embeddings, by how well probes classify the chips.

    DATASET is a folder of labelled chips, "langtang" (a small sample) or "eurosat-embed". The
    result is kept as a run, which the dashboard shows. Run a command again to resume it.
    """
    from sitekin.exports.files import check_output, save_bytes
    from sitekin.research.pooling.exports import FORMATS
    from sitekin.research.pooling.runs import create_benchmark

    for output in outputs:
        check_output(output, FORMATS)
    run = create_benchmark(dataset, storable(options))
    with progress_bars() as progress:
        report = execute_pooling(run, progress)
    for output in outputs:
        save_bytes(FORMATS[output.suffix.lower()].write(report), output)
    print_remarks(report.notes, report.skipped)
    if as_json:
        print_json({**report.without_pictures().model_dump(mode="json"), "run": run.id})
    else:
        _print_report(report)
        console().print(f"Kept as run {run.id}, after {report.seconds:.0f} s.")


def execute_pooling(run: "Run", show: Progress) -> "PoolingReport":
    """Does the work of a run."""
    from sitekin.jobs.process import execute

    def work(progress: Progress) -> "PoolingReport":
        from sitekin.research.pooling.pipeline import run_benchmark
        from sitekin.research.pooling.settings import check_settings

        options: dict[str, Any] = run.record.settings
        return run_benchmark(check_settings(run.record.subject, **options), progress)

    return execute(run, work, show)


def _print_report(report: "PoolingReport") -> None:
    from sitekin.research.pooling import tables
    from sitekin.research.pooling.report import recommend

    figures = tables.figures_of(report)
    for source in report.sources:
        for probe in figures["probe"].unique():
            rows = tables.detail_table(report, figures, source, probe)
            title = f"{source}, {PROBE_LABELS[probe]}: accuracy in % (95% interval)"
            print_frame(rows, title)
            console().print(recommend(report, source, probe).reason + "\n", soft_wrap=True)
    for line in tables.describe(report):
        console().print(line, soft_wrap=True)
