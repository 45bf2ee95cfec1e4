"""How the commands run a benchmark as a stored run, and print its report."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table

from sitekin.cli.console import console, print_json, print_note, print_table, progress_bars

if TYPE_CHECKING:
    import pandas as pd

    from sitekin.jobs.store import Run
    from sitekin.research.harness import Benchmark, DatasetReport, R

_NAMED_CHIPS = 20

outputs_option = click.option(
    "-o",
    "--output",
    "outputs",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Also save a .csv, .tex, .html or .json file. Repeatable.",
)


def run_benchmark(
    benchmark: "Benchmark[R]",
    subject: str,
    options: Mapping[str, Any],
    outputs: Sequence[Path] = (),
) -> tuple["Run", "R"]:
    """Stores a run, does its work in this process, and saves its report in some files."""
    from sitekin.exports.files import check_output, save_bytes

    for output in outputs:
        check_output(output, benchmark.formats)
    run = benchmark.create_run(subject, options)
    with progress_bars() as progress:
        report = benchmark.execute(run, progress)
    for output in outputs:
        save_bytes(benchmark.formats[output.suffix.lower()].write(report), output)
    return run, report


def print_remarks(report: "DatasetReport") -> None:
    """A run's notes, and the first of the chips that it skipped."""
    for note in report.notes:
        print_note(note)
    for chip, problem in list(report.skipped.items())[:_NAMED_CHIPS]:
        print_note(f"Skipped {chip}: {problem}")
    if len(report.skipped) > _NAMED_CHIPS:
        print_note(f"In all, {len(report.skipped):,} chips were skipped. The JSON names them.")


def print_report(
    benchmark: "Benchmark[R]",
    run: "Run",
    report: "R",
    print_tables: Callable[["R"], None],
    *,
    as_json: bool,
) -> None:
    """Its JSON, or else its tables and what was measured on what."""
    if as_json:
        print_json({**benchmark.document(report), "run": run.id})
        return
    print_tables(report)
    for line in [*report.describe(), f"Kept as run {run.id}, after {report.seconds:.0f} s."]:
        console().print(line, soft_wrap=True)


def print_frame(rows: "pd.DataFrame", title: str) -> None:
    """A table under a title."""
    table = Table(*rows.columns, box=None, title=title, title_justify="left")
    for row in rows.astype("string").fillna("").itertuples(index=False):
        table.add_row(*row)
    print_table(table)
