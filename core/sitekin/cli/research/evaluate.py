"""`sitekin evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sitekin.cli.console import json_option
from sitekin.cli.options import bins_option, imagenet_option, seed_option
from sitekin.cli.research.reporting import print_frame, print_report, run_benchmark

if TYPE_CHECKING:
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
    from sitekin.research.evaluation.benchmark import EVALUATION

    run, report = run_benchmark(EVALUATION, atlas, options)
    print_report(EVALUATION, run, report, _print_tables, as_json=as_json)


def _print_tables(report: "EvaluationReport") -> None:
    from sitekin.research.evaluation.report import metric_table

    for feature, methods in report.features.items():
        print_frame(metric_table(report, feature, list(methods)), feature)
