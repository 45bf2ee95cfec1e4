"""The matching page's inputs."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from sitekin.analysis.matching.reading import read_sites
from sitekin.analysis.spec import Matching
from sitekin.api.atlas import Atlas
from sitekin.api.results import MatchResult
from sitekin.app.components.controls import distance_inputs, option_widget, restored_key
from sitekin.app.components.filters import choose_filters
from sitekin.app.components.search_state import SearchState
from sitekin.app.components.session import OpenAtlas, forget_widgets
from sitekin.app.components.uploads import VECTOR_FORMATS, read_upload
from sitekin.io.crs import parse_crs
from sitekin.io.source import ReadOptions, validated
from sitekin.search.options import options_of
from sitekin.search.saved import is_saved_content, read_saved


@dataclass
class MatchingState:
    """A visitor's matching in one atlas, which outlasts a look at other pages."""

    matching: Matching = field(default_factory=Matching)
    notes: list[str] = field(default_factory=list)
    upload: object = None
    """Tells the files and the options that the sites were read with."""
    found: MatchResult | None = None

    def result(self, atlas: Atlas) -> MatchResult:
        """Worked out anew only after a change."""
        if not self.found or (self.found.atlas, self.found.matching) != (atlas.data, self.matching):
            with st.spinner("Matching…"):
                self.found = atlas.run_matching(self.matching, notes=self.notes)
        return self.found


def current_matching(opened: OpenAtlas) -> MatchingState:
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
        work.matching = replace(work.matching, sites=(), unreadable=())
        _read(work, state, uploads, crs and parse_crs(crs), validated(ReadOptions, options))
        work.upload = mark


def choose_options(opened: OpenAtlas, work: MatchingState, state: SearchState) -> None:
    """All but the weights."""
    matching, options = work.matching, options_of(Matching)
    k = option_widget(options["k"], key=restored_key(opened, "controls", matching.k))
    before = 100 * matching.min_score  # the pages show scores out of 100
    points = option_widget(
        replace(options["min_score"], bounds=(-100, 100)),
        step=5.0,
        key=restored_key(opened, "tolerance", before),
        help="The tolerance. 100 is identical, and 0 is no more alike than two places at random.",
    )
    with st.expander("Filter and exclude"):
        filters = choose_filters(opened, "match", matching.constraints.filters)
    with st.expander("Distances"):
        constraints = replace(distance_inputs(opened, "match", matching), filters=filters)
    work.matching = replace(
        matching,
        k=k,
        min_score=matching.min_score if points == before else points / 100,
        constraints=constraints,
        similarity=state.search.similarity,
    )


def _read(
    work: MatchingState,
    state: SearchState,
    uploads: list[UploadedFile],
    crs: str,
    reading: ReadOptions,
) -> None:
    if is_saved_content(content := uploads[0].getvalue()):
        matching, notes = read_saved(Matching, content, uploads[0].name, state.atlas.data)
        state.atlas.check(matching)
        work.matching, work.notes = matching, notes
        state.compare_by(matching.similarity)
        forget_widgets()
        return

    def read(path: Path) -> None:
        sites, unreadable = read_sites(path, crs or None, work.notes.append, reading)
        work.matching = replace(work.matching, sites=sites, unreadable=unreadable)

    work.notes = []
    read_upload(uploads, read)
