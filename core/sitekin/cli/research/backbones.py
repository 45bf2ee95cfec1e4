"""`sitekin bench backbones`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sitekin.cli.console import console, json_option, print_json, progress_bars
from sitekin.cli.research.reporting import outputs_option, print_frame, print_remarks, storable
from sitekin.research.models.catalogue import GEO_MODELS
from sitekin.types import Progress

if TYPE_CHECKING:
    from sitekin.jobs.store import Run
    from sitekin.research.backbones.report import BackboneReport

_LEADERS = 10


@click.command("backbones")
@click.argument("dataset")
@click.argument("more_models", nargs=-1, metavar="")
@click.option(
    "--model",
    "--models",
    "models",
    metavar="ID...",
    multiple=True,
    help="ResNets or ViTs by hub id or folder or, with the extra geo, "
    f"{', '.join(GEO_MODELS)}.  [default: microsoft/resnet-50, facebook/dinov2-small]",
)
@click.option(
    "--layers", metavar="N,...", multiple=True, help="all, last, or such as 1-3,6.  [default: all]"
)
@click.option("--poolings", metavar="NAME,...", multiple=True, help="Among mean, min, max and cls.")
@click.option(
    "--concat",
    metavar="PAIR,...",
    multiple=True,
    help="MODEL[:LAYER]+MODEL[:LAYER], mean+cls or none.  [default: mean+cls, and all pairs of "
    "up to four models]",
)
@click.option("--tasks", metavar="NAME,...", multiple=True, help="[default: all]")
@click.option(
    "--bands", metavar="NAME,...", multiple=True, help="The chips' bands, or sentinel2 or eurosat."
)
@click.option("--scale", type=float, help="The stored number of white, or of a reflectance of 1.")
@click.option("--offset", type=float, help="Added to the stored numbers first.")
@click.option("--config", type=click.Path(resolve_path=True), help="NeuCo-Bench's YAML.")
@click.option("--download", is_flag=True, help="Fetch what is missing of SSL4EO-S12-downstream.")
@click.option("--seed", default=42, show_default=True, help="For the probes' weights and batches.")
@click.option(
    "--embeddings-dir",
    type=click.Path(path_type=Path, file_okay=False),
    help="Save every embedding there as NeuCo-Bench's CSV, with the labels.",
)
@outputs_option
@json_option
def command(
    dataset: str,
    more_models: tuple[str, ...],
    embeddings_dir: Path | None,
    outputs: tuple[Path, ...],
    as_json: bool,
    **options: Any,  # noqa: ANN401
) -> None:
    """Compare the layers, poolings and concatenations of frozen backbones.

    DATASET is a folder of chips with an index.csv, "langtang" (a small sample) or
    "ssl4eo-s12-downstream". The result is kept as a run, which the dashboard shows. Run a command
    again to resume it.
    """
    from sitekin.exports.files import check_output, save_bytes
    from sitekin.research.backbones import tables
    from sitekin.research.backbones.embeddings import save_embeddings
    from sitekin.research.backbones.exports import FORMATS, document_of
    from sitekin.research.backbones.runs import create_benchmark
    from sitekin.research.backbones.settings import check_settings

    for output in outputs:
        check_output(output, FORMATS)
    options["models"] += more_models  # so that --model takes several
    run = create_benchmark(dataset, storable(options))
    with progress_bars() as progress:
        report = execute_backbones(run, progress)
        for output in outputs:
            save_bytes(FORMATS[output.suffix.lower()].write(report), output)
        if embeddings_dir:
            save_embeddings(report, check_settings(dataset, **options), embeddings_dir, progress)
    print_remarks(report.notes, report.skipped)
    if as_json:
        print_json({**document_of(report), "run": run.id})
        return
    figures = tables.figures_of(report)
    print_frame(tables.leaderboard(report, figures).head(_LEADERS), "The leaders")
    print_frame(tables.best_table(figures, "mean"), "The best for each task")
    if len(gains := tables.gains(report, figures, "mean")):
        rows = gains.map("{:+z.3f}".format).reset_index(names="")
        print_frame(rows, "Gains of concatenations over their stronger part")
    for line in [*tables.describe(report), f"Kept as run {run.id}, after {report.seconds:.0f} s."]:
        console().print(line, soft_wrap=True)


def execute_backbones(run: "Run", show: Progress) -> "BackboneReport":
    """Does the work of a benchmark's run, or of an upload's."""
    from sitekin.jobs.process import execute

    def work(progress: Progress) -> "BackboneReport":
        from sitekin.research.backbones.pipeline import run_benchmark
        from sitekin.research.backbones.runs import UPLOAD_KIND
        from sitekin.research.backbones.settings import check_settings
        from sitekin.research.backbones.uploads import score_uploads

        if run.record.kind == UPLOAD_KIND:
            return score_uploads(run.folder, progress)
        options: dict[str, Any] = run.record.settings
        return run_benchmark(check_settings(run.record.subject, **options), progress)

    return execute(run, work, show)
