"""What a benchmark is, and how any of them is run, stored and read again.

Each benchmark declares one `Benchmark`, in the module `benchmark` of its package. Its Python
function, its command, the process of a stored run and its page all work from that declaration.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from time import perf_counter
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from sitekin.config import bundled
from sitekin.encoders.config import check_seed
from sitekin.errors import RunError
from sitekin.jobs.process import execute
from sitekin.jobs.store import Run, create_run, list_runs
from sitekin.pooling import choose
from sitekin.types import Progress, no_progress

if TYPE_CHECKING:  # workers load this module for the reports' base classes
    import pandas as pd

    from sitekin.exports.files import Format

Names = str | Iterable[str]
"""Names in a list, in a text with commas, or in a list of such texts."""


def split_names(typed: Names) -> list[str]:
    """Each name on its own."""
    text = typed if isinstance(typed, str) else ",".join(typed)
    return [name.strip() for name in text.split(",") if name.strip()]


def choose_poolings(typed: Names, known: Collection[str]) -> list[str]:
    """Those that were typed, or else all, in their usual order. Mean is always the baseline."""
    wanted = {"mean", *(choose(typed, known, "pooling") or known)}
    return [name for name in known if name in wanted]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A benchmark's options, once they are checked."""

    subject: str
    """What it works on: the whole path of an atlas or a folder, or a dataset's name."""
    seed: int

    def __post_init__(self) -> None:
        check_seed(self.seed)


class ReportPart(BaseModel):
    """A report or a part of one. Its fields are keys of the JSON that runs store."""

    model_config = ConfigDict(frozen=True)


class Report(ReportPart):
    """All that one run has found."""

    format_version: Literal[1] = 1
    seed: int
    seconds: float = 0

    @property
    @abstractmethod
    def title(self) -> str:
        """Its subject's name for people."""

    @abstractmethod
    def describe(self) -> list[str]:
        """What was measured on what, in a few sentences. The first can stand alone."""


class DatasetReport(Report):
    """The report of a benchmark on a dataset of chips."""

    dataset: str
    credit: str = ""
    skipped: dict[str, str] = Field(default_factory=dict)
    """What is wrong with each chip that was left out."""
    notes: list[str]

    @property
    def title(self) -> str:
        """The dataset's."""
        return self.dataset


R = TypeVar("R", bound=Report)


@dataclass(frozen=True)
class Paper:
    """Published figures that can be laid beside a run's."""

    title: str
    notice: str
    """Says where they are from, wherever they are shown."""
    figures: Callable[[], "pd.DataFrame"]
    columns: Mapping[str, str]
    """The columns of its figures that its CSV has, with their headings there."""


@dataclass(frozen=True)
class Exports(Generic[R]):
    """What a report's files are made from."""

    table: Callable[[R], "pd.DataFrame"]
    latex: Callable[["pd.DataFrame", str], bytes]
    """From figures, and a sentence on where they are from."""
    html: Callable[[R], bytes]
    json: Callable[[R], str]


@dataclass(frozen=True, kw_only=True)
class Benchmark(Generic[R]):
    """One benchmark, from its options to its files."""

    kind: str
    """The kind of its stored runs."""
    other_kinds: tuple[str, ...] = ()
    """Those of other runs that leave the same report."""
    check: Callable[..., Settings]
    """From a subject and options as they were typed. It raises InputError, and is quick."""
    pipeline: str
    """The "module:function" from those settings and a `Progress` to a report.

    It is named and not imported, so that the dashboard never loads training code.
    """
    report: type[R]
    document: Callable[[R], dict[str, Any]]
    """What the Python function returns, and the command prints as JSON."""
    figures: Callable[[R], "pd.DataFrame"]
    """A report's figures in long form, from which charts are drawn."""
    shipped: Callable[[Path | None], list[Path]]
    """The reports that come with Sitekin. It is told the atlas, on a page that shows only one."""
    exports: Exports[R] | None = None
    paper: Paper | None = None

    @property
    def formats(self) -> dict[str, "Format[R]"]:
        """The files that a report can be saved as, by suffix."""
        from sitekin.exports.files import Format, csv_bytes

        if not (exports := self.exports):
            return {}

        def latex(report: R) -> bytes:
            return exports.latex(self.figures(report), report.describe()[0])

        return {
            ".csv": Format("Results (CSV)", "text/csv", lambda r: csv_bytes(exports.table(r))),
            ".tex": Format("Tables (LaTeX)", "application/x-tex", latex),
            ".html": Format("Figures (HTML)", "text/html", exports.html),
            ".json": Format(
                "Everything (JSON)", "application/json", lambda r: exports.json(r).encode()
            ),
        }

    @property
    def paper_files(self) -> dict[str, Callable[[], bytes]]:
        """Writers of the paper's tables, by suffix."""
        from sitekin.exports.files import csv_bytes

        if not ((paper := self.paper) and (exports := self.exports)):
            return {}
        columns = paper.columns
        return {
            ".csv": lambda: csv_bytes(paper.figures()[list(columns)].rename(columns=columns)),
            ".tex": lambda: exports.latex(paper.figures(), paper.notice),
        }

    def run(self, settings: Settings, progress: Progress | None = None) -> R:
        """Does the work at once, and stores no run."""
        pipeline = resolve_name(self.pipeline)
        return timed(lambda: pipeline(settings, progress or no_progress))

    def create_run(self, subject: str | Path, options: Mapping[str, Any]) -> Run:
        """A stored run for a process to take up, unless the options cannot be used."""
        stored = {key: list(each) if type(each) is tuple else each for key, each in options.items()}
        return create_run(self.kind, self.check(subject, **options).subject, stored)

    def execute(self, run: Run, show: Progress) -> R:
        """Does a stored run's work when its turn has come, and keeps its report."""

        def work(progress: Progress) -> R:
            return self.run(self.check(run.record.subject, **run.record.settings), progress)

        return execute(run, work, show)

    def runs(self, atlas: Path | None = None) -> list[Run]:
        """Its stored runs, or those on one atlas, the newest first."""
        runs = [run for run in list_runs() if run.record.kind in (self.kind, *self.other_kinds)]
        if atlas:
            return [run for run in runs if Path(run.record.subject).resolve() == atlas.resolve()]
        return runs

    def read(self, file: Path) -> R:
        """A finished run's report, or a shipped one."""
        try:
            return self.report.model_validate_json(file.read_bytes())
        except (OSError, ValueError):
            raise RunError(f"{file} is damaged, or of a newer format. Run it again.") from None


def timed(work: Callable[[], R]) -> R:
    """The report of some work, with the seconds that it took."""
    started = perf_counter()
    report = work()
    return report.model_copy(update={"seconds": round(perf_counter() - started, 1)})


def bundled_reports(folder: str) -> list[Path]:
    """The files in a folder of data/results."""
    return sorted((bundled("data") / "results" / folder).glob("*.json"))
