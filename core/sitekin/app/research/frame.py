"""What the benchmarks' pages share: launching and watching runs, choosing and showing results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from sitekin.app.components.runs import run_details, run_ending, run_label, watch_runs
from sitekin.app.components.session import as_text
from sitekin.app.research.charts import show_exportable
from sitekin.app.server.access import is_private
from sitekin.errors import SitekinError
from sitekin.exports.files import Format
from sitekin.jobs.process import launch
from sitekin.jobs.store import Run
from sitekin.research.runs import Report, read_report, runs_of, shipped_reports

_FOLDER = "A folder on this computer"
_PUBLISHED = "published"


@dataclass(frozen=True, eq=False)
class Results(Generic[Report]):
    """What there is to show of a run, or of the paper."""

    name: str
    figures: pd.DataFrame
    report: Report | None
    """None for the published figures."""


@dataclass(frozen=True)
class Benchmark(Generic[Report]):
    """Where a page's results come from."""

    kinds: tuple[str, ...]
    """Of its runs. The first names the folder of those that are shipped."""
    shape: type[Report]
    figures_of: Callable[[Report], pd.DataFrame]
    published_name: str
    published_figures: Callable[[], pd.DataFrame]

    def watch(self) -> None:
        """The progress of the runs that have not ended."""
        watch_runs(lambda: runs_of(*self.kinds))

    def choose_dataset(self, named: Mapping[str, str], folder_hint: str) -> str:
        """A named dataset, one that was used before, or a typed folder. Empty until it is typed."""
        earlier = (run.record.subject for run in runs_of(self.kinds[0]))
        datasets = {**named, **{path: Path(path).name for path in earlier if path not in named}}
        if is_private():
            datasets[_FOLDER] = _FOLDER
        dataset = st.selectbox("Dataset", list(datasets), format_func=datasets.__getitem__)
        if dataset != _FOLDER:
            return dataset
        return st.text_input("Folder", placeholder=folder_hint).strip().strip('"')

    def choose_results(self) -> tuple[Results[Report] | None, dict[str, str]]:
        """The newest results, unless the visitor picks others, and the names of the rest."""
        names, ended, unfinished = {}, {}, set()
        for run in runs_of(*self.kinds):
            if (state := run.state()).is_active:
                continue
            ended[key := str(run.result)] = run
            names[key] = f"{Path(run.record.subject).name}, {run_label(run)}"
            if state.status != "finished":
                names[key] += f", {state.status}"
                unfinished.add(key)
        for file in shipped_reports(self.kinds[0]):
            if (shipped := self.load(str(file), "")) and (report := shipped.report):
                names[str(file)] = f"{dict(report)['dataset']} (shipped run)"
        names[_PUBLISHED] = f"{self.published_name} (published)"
        keys, finished = list(names), [key for key in names if key not in unfinished]
        place = st.container()
        key = st.selectbox("Results", keys, keys.index(finished[0]), format_func=names.__getitem__)
        if keys[0] in unfinished and key != keys[0]:
            with place:
                run_ending(ended[keys[0]], "The newest run")
        if key in ended:
            run_details(ended[key])
        others = {other: names[other] for other in finished if other != key}
        return None if key in unfinished else self.load(key, names[key]), others

    def load(self, key: str, name: str) -> Results[Report] | None:
        """The results that `choose_results` offered under a key, or None and a message."""
        if key == _PUBLISHED:
            return Results(name, self.published_figures(), None)
        try:
            return Results(name, *_read(self, Path(key), Path(key).stat().st_mtime_ns))
        except (SitekinError, OSError) as error:
            st.error(as_text(str(error)))
            return None


def start_button(create: Callable[[], Run], is_ready: object, label: str = "Start") -> None:
    """Launches a run, or says why it cannot be."""
    if st.button(label, type="primary", disabled=not is_ready):
        try:
            launch(create())
        except (SitekinError, OSError) as error:
            st.error(as_text(str(error)))
        else:
            st.rerun()


def pills(label: str, names: Mapping[str, str]) -> list[str]:
    """A choice of several, which starts with all."""
    keys = list(names)
    return st.pills(
        label, keys, selection_mode="multi", default=keys, format_func=names.__getitem__
    )


@st.cache_resource(max_entries=16, show_spinner=False)
def _read(_benchmark: Benchmark[Any], file: Path, changed: int) -> tuple[pd.DataFrame, Any]:
    report = read_report(_benchmark.shape, file)
    return _benchmark.figures_of(report), report


def summary(lines: Sequence[str], notes: Sequence[str], skipped: Mapping[str, str]) -> None:
    """What was measured on what, with all but the first line folded away."""
    headline, *details = map(as_text, lines)
    st.expander(headline).markdown("  \n".join(details))
    if notes:
        st.caption(as_text(" ".join(notes)))
    if skipped:
        rows = pd.DataFrame(skipped.items(), columns=["Chip", "Why"])
        title = f"Chips that were skipped: {len(skipped):,}"
        st.expander(title, icon=":material/warning:").dataframe(rows, hide_index=True)


def tabs(sections: Mapping[str, Callable[[], None]], key: str) -> None:
    """Draws only the open one."""
    made = st.tabs(list(sections), key=key, on_change="rerun")
    for tab, draw in zip(made, sections.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def grid(charts: Mapping[str, Figure]) -> None:
    """Charts by their keys, two to a row."""
    columns = [column for _ in range(0, len(charts), 2) for column in st.columns(2)]
    for column, (name, chart) in zip(columns, charts.items(), strict=False):
        with column:
            show_exportable(chart, name)


def downloads(
    stem: str,
    report: Report | None,
    formats: Mapping[str, Format[Report]],
    published: Mapping[str, Callable[[], bytes]],
) -> None:
    """A button for each file of a report or, without one, of the published tables."""
    with st.popover("Download"):
        for suffix, kind in formats.items():
            if report:
                content, name = partial(kind.write, report), stem
            elif suffix in published:
                content, name = partial(published[suffix]), f"{stem}-published"
            else:
                continue
            st.download_button(
                kind.label, content, name + suffix, kind.media_type, on_click="ignore"
            )
