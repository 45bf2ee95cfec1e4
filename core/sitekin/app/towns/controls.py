"""The town comparison's sidebar."""

import re
from dataclasses import dataclass
from functools import partial

import streamlit as st

from sitekin.analysis.towns.outlines import Towns
from sitekin.analysis.towns.ranking import TownRanker
from sitekin.analysis.towns.results import RankedTowns, TownComparison
from sitekin.analysis.towns.spaces import DEFAULT, PAPER, PAPER_PCA
from sitekin.app.components import controls
from sitekin.app.components.controls import Download
from sitekin.app.components.search_state import SearchState
from sitekin.app.components.session import OpenAtlas
from sitekin.app.components.uploads import VECTOR_FORMATS, read_upload
from sitekin.app.server import cache
from sitekin.exports import files
from sitekin.exports import towns as town_files
from sitekin.types import Floats

_PRESETS = {DEFAULT: "Sitekin's", PAPER: "CivicEmbed's", PAPER_PCA: "CivicEmbed's, 32-D PCA"}
_MOST_LISTED = 50


@dataclass(frozen=True)
class TownSource:
    """The towns that the page compares."""

    ranker: TownRanker
    token: str
    key: str
    """Tells their widgets from those of other towns."""

    @property
    def query_key(self) -> str:
        """The key of the chosen town's label."""
        return f"town {self.key}"

    def rank(self, town: str, options: TownComparison) -> RankedTowns:
        """See `TownRanker.rank`. A rerun that changes nothing of it finds it ready."""
        return _rank(self.ranker, self.key, town, options)

    def matrix(self, ranking: RankedTowns, towns: list[int]) -> Floats:
        """See `TownRanker.matrix`."""
        settings = ranking.whole_area, ranking.preset, ranking.weights
        return _matrix(self.ranker, ranking, (self.key, settings), towns)

    def pick(self, click: dict[str, float]) -> None:
        """Chooses the town at a click, if there is one."""
        if (town := self.ranker.towns.at(lat=click["lat"], lon=click["lon"])) is not None:
            st.session_state[self.query_key] = self.ranker.towns.labels[town]


def choose_source(opened: OpenAtlas) -> TownSource:
    """The uploaded towns, or else the atlas's own."""
    atlas = opened.finder.atlas
    uploads = st.file_uploader(
        "A file of named polygons",
        accept_multiple_files=True,
        key=f"boundaries {opened.key}",
        help=VECTOR_FORMATS,
    )
    if not uploads:
        key = f"{opened.key} {atlas.manifest.folder}"
        return TownSource(cache.ranker_of(atlas, cache.OWN_TOWNS), cache.OWN_TOWNS, key)
    key = " ".join([atlas.manifest.folder, *(upload.file_id for upload in uploads)])
    source: TownSource | None = st.session_state.get("uploaded_towns")
    if source is None or source.key != key:
        ranker = TownRanker(read_upload(uploads, partial(Towns.of_file, atlas)))
        source = st.session_state["uploaded_towns"] = TownSource(ranker, cache.share(ranker), key)
    return source


def choose_town(source: TownSource) -> str:
    """The chosen town's label: at first the link's, or else a prominent one."""
    labels, key = source.ranker.towns.labels, source.query_key
    if key not in st.session_state:
        found = source.ranker.towns.called(st.query_params.get("town", ""))
        st.session_state[key] = labels[found[0] if len(found) == 1 else source.ranker.example()]
    town = st.selectbox("Town", labels, key=key, persist_state="session")
    st.query_params["town"] = town
    return town


def choose_options(opened: OpenAtlas, state: SearchState, source: TownSource) -> TownComparison:
    """What should be alike, and which towns to rank."""
    controls.similarity_sliders(opened, state, "towns", pattern=False)
    preset = st.session_state.get("preset", DEFAULT)
    whole_area = _choose_land(source, preset)
    with st.expander("Which towns, and how"):
        among = st.multiselect(
            "Only these",
            source.ranker.towns.labels,
            placeholder="All towns",
            select_all=False,
            key=f"among {source.key}",
            persist_state="session",
        )
        least, most = (
            st.number_input(
                f"At {end} (km² compared)",
                min_value=0.0,
                value=None,
                step=1.0,
                format="%g",
                placeholder="Any",
                key=f"{end} km2 {opened.key}",
                persist_state="session",
            )
            for end in ("least", "most")
        )
        k = st.number_input(
            "Number of towns", 1, _MOST_LISTED, 10, key="k", persist_state="session"
        )
        st.selectbox(
            "Method",
            list(_PRESETS),
            format_func=_PRESETS.__getitem__,
            key="preset",
            persist_state="session",
        )
    weights, is_blended = state.similarity.weights, state.learned_blend
    return TownComparison(
        among or None, weights, is_blended, whole_area, least or 0, most, preset, k
    )


def downloads(source: TownSource, ranking: RankedTowns) -> list[Download]:
    """The ranking as a table, and with outlines."""
    table = partial(town_files.to_table, ranking, source.ranker.towns)
    stem = "towns-like-" + re.sub(r"\W+", "-", ranking.query.name).strip("-")[:60]
    return [
        Download("Spreadsheet (CSV)", f"{stem}.csv", "text/csv", lambda: files.csv_bytes(table())),
        Download(
            "GeoPackage",
            f"{stem}.gpkg",
            "application/geopackage+sqlite3",
            lambda: files.geopackage_bytes(table(), town_files.LAYER),
        ),
    ]


def _choose_land(source: TownSource, preset: str) -> bool:
    """Whether the user asks for whole areas. Where there is no choice, the switch shows so."""
    switch = partial(
        st.toggle,
        "Whole area",
        help="Compare all of each town's land, glaciers and forests too, not only settled land.",
    )
    if preset == DEFAULT and source.ranker.survey(whole_area=False).land.settled:
        return switch(key="whole_area", persist_state="session")
    switch(value=True, disabled=True)
    return False  # so that the ranking says why


# Streamlit leaves arguments with an underscore out of a cache's key, so `key` stands for them.
@st.cache_resource(max_entries=32, show_spinner="Comparing towns…")
def _rank(_ranker: TownRanker, key: str, town: str, options: TownComparison) -> RankedTowns:
    return _ranker.rank(town, options)


@st.cache_resource(max_entries=64, show_spinner="Comparing towns…")
def _matrix(_ranker: TownRanker, _ranking: RankedTowns, key: object, towns: list[int]) -> Floats:
    return _ranker.matrix(_ranking, towns)
