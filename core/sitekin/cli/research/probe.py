"""`sitekin bench probe`, which also takes NeuCo-Bench's own spelling of its options."""

from pathlib import Path
from typing import Any

import click
from rich.table import Table

from sitekin.cli.console import (
    console,
    json_option,
    print_json,
    print_note,
    print_table,
    progress_bars,
)

_PATH = click.Path(path_type=Path)


@click.command("probe")
@click.option(
    "--embeddings", "--submission_file", type=_PATH, required=True, help="A CSV of id,0,1,2,..."
)
@click.option(
    "--labels",
    "--annotation_path",
    type=_PATH,
    required=True,
    help="A folder of TASK__regr.csv and TASK__cls.csv, each of id,label.",
)
@click.option("--config", type=_PATH, help="NeuCo-Bench's YAML.  [default: the paper's settings]")
@click.option("--exclude", "--exclude_file", type=_PATH, help="Ids to leave out, one a line.")
@click.option("--output-dir", "--output_dir", type=_PATH, help="Write NeuCo-Bench's files here.")
@click.option("--method-name", "--method_name", help="Their name.  [default: the CSV's]")
@click.option("--phase", default="results", show_default=True, help="Their sub-folder.")
@click.option("--leaderboard", is_flag=True, help="Rank all results of that phase.")
@click.option("--seed", default=42, show_default=True, help="For the weights and the batches.")
@json_option
def command(as_json: bool, **options: Any) -> None:  # noqa: ANN401
    """Score a CSV of embeddings with NeuCo-Bench's linear probe."""
    from sitekin.research.neuco.benchmark import bench_probe

    if not options["config"] and Path("config.yaml").exists():
        print_note("NeuCo-Bench would read config.yaml here. To do so, add --config config.yaml.")
    with progress_bars() as progress:
        found = bench_probe(**options, on_progress=progress)
    for note in found["notes"]:
        print_note(note)
    if as_json:
        print_json(found)
        return
    table = Table("Task", "Metric", "Rows", "Mean", "Std", "Q", "Leak-free", "Its Q", box=None)
    for name, task in found["tasks"].items():
        figures = "{rows:,} {mean:.3f} {std:.3f} {q:.2f} {leak_free[mean]:.3f} {leak_free[q]:.2f}"
        table.add_row(name, task["metric"], *figures.format(**task).split())
    table.add_row("Overall", "", "", *"{mean:.3f},,{q:.2f}".format(**found["overall"]).split(","))
    print_table(table)
    if "leaderboard" in found:
        table = Table("Rank", "Experiment", "Weighted rank", "Mean Q", box=None)
        for row in found["leaderboard"]:
            figures = "{weighted_score:.2f} {mean_score:.2f}".format(**row)
            table.add_row(str(row["aggregated_rank"]), row["experiment"], *figures.split())
        print_table(table)
    if "folder" in found:
        console().print(f"Saved in {found['folder']}.", soft_wrap=True)
