"""The matching page's inputs."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from sitekin.analysis.matching.matcher import check_matching, match
from sitekin.analysis.matching.reading import read_sites
from sitekin.analysis.matching.results import MatchedControls
from sitekin.analysis.spec import DEFAULT_MIN_SCORE, MOST_EACH, Matching
from sitekin.app.components.controls import distance_inputs, restored_key
from sitekin.app.components.filters import choose_filters
from sitekin.app.components.search_state import SearchState
from sitekin.app.components.session import OpenAtlas, forget_widgets
from sitekin.app.components.uploads import VECTOR_FORMATS, read_upload
from sitekin.io.crs import parse_crs
from sitekin.io.source import ReadOptions, validated
from sitekin.search.engine import SearchEngine
from sitekin.search.saved import is_saved_content, read_saved


@dataclass
class MatchingState:
    """A visitor's matching in one atlas, which outlasts a look at other pages."""

    asked: Matching = field(default_factory=lambda: Matching((), min_score=DEFAULT_MIN_SCORE))
    notes: list[str] = field(default_factory=list)
    upload: object = None
    """Tells the files and the options that the sites were read with."""
    outcome: MatchedControls | None = None

    def result(self, finder: SearchEngine) -> MatchedControls:
        """Worked out anew only after a change."""
        if not (done := self.outcome) or (done.atlas, done.asked) != (finder.atlas, self.asked):
            with st.spinner("Matching…"):
                self.outcome = done = match(finder, self.asked, self.notes)
        return done


def current_work(opened: OpenAtlas) -> MatchingState:
    """That of the open atlas."""
    return st.session_state.setdefault("matchings", {}).setdefault(opened.key, MatchingState())


def take_sites(work: MatchingState, state: SearchState) -> None:
    """The upload. A saved matching brings its settings too."""
    left, right = st.columns([3, 2], vertical_alignment="bottom")
    uploads = left.file_uploader(
        "Treated sites",
        accept_multiple_files=True,
        help=f"A CSV or .xlsx with name, lat and lon; a saved matching; or {VECTOR_FORMATS}",
    )
    with right.popover("How to read it"):
        crs = st.text_input("CRS", placeholder="Such as EPSG:2056").strip()
        labels = {
            "attribute": "Column of names",
            "layer": "Layer or sheet",
            "encoding": "Text encoding",
        }
        options = {name: st.text_input(label).strip() or None for name, label in labels.items()}
    if uploads and work.upload != (mark := ([each.file_id for each in uploads], crs, options)):
        work.asked = replace(work.asked, sites=(), unreadable=())
        _read(work, state, uploads, crs and parse_crs(crs), validated(ReadOptions, options))
        work.upload = mark


def choose_options(opened: OpenAtlas, work: MatchingState, state: SearchState) -> None:
    """All but the weights."""
    asked = work.asked
    k = st.number_input(
        "Controls for each site", 1, MOST_EACH, key=restored_key(opened, "controls", asked.k)
    )
    key = restored_key(opened, "tolerance", 100.0 * asked.min_score)
    hint = "The tolerance. 100 is identical, and 0 is no more alike than two places at random."
    least = st.number_input("Least match", -100.0, 100.0, step=5.0, format="%g", key=key, help=hint)
    with st.expander("Filter and exclude"):
        filters = choose_filters(opened, "match", asked.filters)
    with st.expander("Distances"):
        labels = "Least distance from any treated site (km)", "Least distance between controls (km)"
        distances = distance_inputs(opened, "match", labels, asked)
    chosen = {"k": k, "min_score": least / 100, "filters": filters, **vars(state.similarity)}
    work.asked = replace(asked, **chosen, **distances)


def _read(
    work: MatchingState,
    state: SearchState,
    uploads: list[UploadedFile],
    crs: str,
    reading: ReadOptions,
) -> None:
    if is_saved_content(content := uploads[0].getvalue()):
        asked, notes = read_saved(Matching, content, uploads[0].name, state.finder.atlas)
        check_matching(state.finder, asked)
        work.asked, work.notes = asked, notes + state.take_weights(asked.similarity)
        forget_widgets()
        return

    def read(path: Path) -> None:
        sites, unreadable = read_sites(path, crs or None, work.notes.append, reading)
        work.asked = replace(work.asked, sites=sites, unreadable=unreadable)

    work.notes = []
    read_upload(uploads, read)
