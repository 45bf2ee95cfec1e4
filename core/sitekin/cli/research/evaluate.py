"""`sitekin evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table

from sitekin.cli.console import json_option, print_json, print_table, progress_bars
from sitekin.cli.options import bins_option, imagenet_option, seed_option
from sitekin.types import Progress

if TYPE_CHECKING:
    from sitekin.jobs.store import Run
    from sitekin.research.evaluation.report import EvaluationReport


def _named_files(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    files = {name: file for name, _, file in (text.partition("=") for text in texts)}
    if len(files) < len(texts) or not all(files.values()):
        raise click.BadParameter("give NAME=FILE, with each name once")
    return {name: str(Path(file).expanduser().resolve()) for name, file in files.items()}


def _names(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return " ".join(texts).lower().replace(",", " ").split()


@click.command("evaluate")
@click.argument("atlas")
@click.option(
    "--features", metavar="NAME,...", multiple=True, callback=_names, help="[default: all]"
)
@seed_option
@click.option("--epochs", type=int, help="For Sitekin's encoders.  [default: the atlas's]")
@click.option("--published-epochs", type=int, help="[default: 10]")
@click.option("--published-samples", type=int, help="Triplets an epoch.  [default: 512 or 2048]")
@bins_option
@imagenet_option
@click.option("--ablations", is_flag=True, help="Also train the published recipe's variants.")
@click.option("--encoders", metavar="ATLAS", help="Also judge another region's encoders here.")
@click.option("--rgb", type=click.Path(resolve_path=True), help="Also train on this RGB image.")
@click.option(
    "--embedding",
    "embeddings",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named_files,
    help="Also judge a table of a vector for each cell. Repeatable.",
)
@json_option
def command(atlas: str, as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Judge the encoders against other methods, on held-out ground.

    The result is kept as a run, which the dashboard's Encoders page shows.
    """
    from sitekin.atlas.catalogue import find_atlas
    from sitekin.research.evaluation.report import metric_table
    from sitekin.research.evaluation.runs import create_evaluation

    run = create_evaluation(find_atlas(atlas), options)
    with progress_bars() as progress:
        found = execute_evaluation(run, progress)
    if as_json:
        print_json({**found.model_dump(mode="json"), "run": run.id})
        return
    for feature, methods in found.features.items():
        rows = metric_table(found, feature, list(methods))
        table = Table(*rows.columns, box=None, title=feature, title_justify="left")
        for row in rows.itertuples(index=False):
            table.add_row(*row)
        print_table(table)
    click.echo(f"{found.split}\nKept as run {run.id}, after {found.seconds:.0f} s.")


def execute_evaluation(run: "Run", show: Progress) -> "EvaluationReport":
    """Does the work of a run."""
    from sitekin.jobs.process import execute
    from sitekin.research.evaluation.report import EvaluationReport

    def work(progress: Progress) -> EvaluationReport:
        from sitekin.research.evaluation.api import evaluate_atlas

        options: dict[str, Any] = run.record.settings
        found = evaluate_atlas(Path(run.record.subject), **options, on_progress=progress)
        return EvaluationReport.model_validate(found)

    return execute(run, work, show)
