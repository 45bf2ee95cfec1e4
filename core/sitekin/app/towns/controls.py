"""The town comparison's sidebar."""

import re
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from sitekin.analysis.spec import DEFAULT_PRESET, TownComparison
from sitekin.analysis.towns.ranking import TownRanker
from sitekin.api.atlas import Atlas
from sitekin.api.results import TownRanking
from sitekin.app.components import controls
from sitekin.app.components.controls import Download
from sitekin.app.components.search_state import SearchState
from sitekin.app.components.session import OpenAtlas
from sitekin.app.components.uploads import VECTOR_FORMATS, read_upload
from sitekin.app.server import cache
from sitekin.exports import towns as town_files
from sitekin.search.options import options_of
from sitekin.search.spec import BALANCED
from sitekin.types import Floats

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

    def rank(self, atlas: Atlas, comparison: TownComparison) -> TownRanking:
        """Runs a comparison among them. A rerun that changes nothing of it finds it ready."""
        return _rank(atlas, self.ranker, self.key, comparison)

    def matrix(self, ranking: TownRanking, towns: list[int]) -> Floats:
        """The similarity of each two of them under a ranking's settings, cached likewise."""
        settings = ranking.whole_area, ranking.survey.preset, ranking.weights
        return _matrix(ranking, (self.key, settings), towns)

    def pick(self, click: dict[str, float]) -> None:
        """Chooses the town at a click, if there is one."""
        if (town := self.ranker.towns.at(lat=click["lat"], lon=click["lon"])) is not None:
            st.session_state[self.query_key] = self.ranker.towns.labels[town]


def choose_source(opened: OpenAtlas) -> TownSource:
    """The uploaded towns, or else the atlas's own."""
    atlas = opened.data
    uploads = st.file_uploader(
        "A file of named polygons",
        accept_multiple_files=True,
        key=f"boundaries {opened.key}",
        help=VECTOR_FORMATS,
    )
    if not uploads:
        key = f"{opened.key} {atlas.manifest.folder}"
        return TownSource(opened.atlas.towns, cache.OWN_TOWNS, key)
    key = " ".join([atlas.manifest.folder, *(upload.file_id for upload in uploads)])
    source: TownSource | None = st.session_state.get("uploaded_towns")
    if source is None or source.key != key:
        ranker = read_upload(uploads, opened.atlas.read_towns)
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


def choose_comparison(
    opened: OpenAtlas, state: SearchState, source: TownSource, town: str
) -> TownComparison:
    """What should be alike, and which towns to rank."""
    controls.similarity_sliders(opened, state, "towns", pattern=False)
    preset = st.session_state.get("preset", DEFAULT_PRESET)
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
        options, widget = (
            options_of(TownComparison),
            partial(controls.option_widget, persist_state="session"),
        )
        least, most = (
            widget(
                options[name], value=None, step=1.0, placeholder="Any", key=f"{name} {opened.key}"
            )
            for name in ("min_km2", "max_km2")
        )
        k = widget(options["k"], value=10, max_value=_MOST_LISTED, key="k")
        widget(options["preset"], key="preset")
    similarity = replace(state.search.similarity, pattern=BALANCED)
    return TownComparison(
        town, similarity, tuple(among) or None, whole_area, least or 0, most, preset, k
    )


def downloads(ranking: TownRanking) -> list[Download]:
    """The ranking as a table, and with outlines."""
    stem = "towns-like-" + re.sub(r"\W+", "-", ranking.query.name).strip("-")[:60]
    return controls.downloads_of(town_files.FORMATS, stem, ranking)


def _choose_land(source: TownSource, preset: str) -> bool:
    """Whether the user asks for whole areas. Where there is no choice, the switch shows so."""
    switch = partial(controls.option_widget, options_of(TownComparison)["whole_area"])
    if preset == DEFAULT_PRESET and source.ranker.survey(whole_area=False).land.settled:
        return switch(key="whole_area", persist_state="session")
    switch(value=True, disabled=True)
    return False  # so that the ranking says why


# Streamlit leaves arguments with an underscore out of a cache's key, so `key` stands for them.
@st.cache_resource(max_entries=32, show_spinner="Comparing towns…")
def _rank(_atlas: Atlas, _towns: TownRanker, key: str, comparison: TownComparison) -> TownRanking:
    return _atlas.run_comparison(comparison, towns=_towns)


@st.cache_resource(max_entries=64, show_spinner="Comparing towns…")
def _matrix(_ranking: TownRanking, key: object, towns: list[int]) -> Floats:
    return _ranking.matrix(towns)
