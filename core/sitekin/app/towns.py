"""The page Compare towns: its sidebar, and a ranking as a table, maps and charts."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import streamlit as st
from PIL.Image import Image

from sitekin.analysis.spec import DEFAULT_PRESET, TownComparison
from sitekin.analysis.towns.outlines import rows_of
from sitekin.analysis.towns.ranking import TownRanker
from sitekin.analysis.towns.results import Town, contrasts, sentence
from sitekin.analysis.towns.survey import Survey
from sitekin.api.atlas import Atlas
from sitekin.app import town_charts
from sitekin.app.components import controls
from sitekin.app.components.controls import show_chart
from sitekin.app.components.search_state import SearchState
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.app.components.uploads import VECTOR_FORMATS, read_upload
from sitekin.app.server import cache
from sitekin.exports.towns import TownRanking
from sitekin.render import colours
from sitekin.render.thumbnails import draw_towns
from sitekin.search.options import options_of
from sitekin.search.spec import BALANCED
from sitekin.types import Floats

_MOST_LISTED = 50
_PICTURED, _IN_MATRIX = 3, 11
_CHOSEN = "#d9480f"


@dataclass(frozen=True)
class TownSource:
    """The towns that the page compares."""

    ranker: TownRanker
    token: str
    key: str
    """A part of the widgets' keys, which differs between sets of towns."""

    @property
    def query_key(self) -> str:
        """The key of the chosen town's label."""
        return f"town {self.key}"

    def rank(self, atlas: Atlas, comparison: TownComparison) -> TownRanking:
        """Runs a comparison among these towns. It is cached across the page's reruns."""
        return _rank(atlas, self.ranker, self.key, comparison)

    def matrix(self, ranking: TownRanking, towns: list[int]) -> Floats:
        """The similarity of each pair of some towns under a ranking's settings. It is cached."""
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
        options = options_of(TownComparison)
        widget = partial(controls.option_widget, persist_state="session")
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


def show_table(ranking: TownRanking) -> None:
    """The ranked towns, with a bar for each feature."""
    survey = ranking.survey
    features = {name: f.record.feature.label for name, f in survey.towns.atlas.features.items()}
    table = pd.DataFrame(
        {
            "#": peer.rank,
            "Town": peer.name,
            "Similarity": peer.similarity,
            "95% interval": peer.interval_text,
            "Ahead of next": peer.lead_text,
            **peer.scores,
            "km²": peer.km2,
        }
        for peer in ranking.results
    )
    bar, text = st.column_config.ProgressColumn, st.column_config.TextColumn
    columns = {
        name: bar(
            label,
            width=110 if len(features) > 4 else None,
            min_value=0,
            max_value=1,
            format="%.2f",
            color="blue" if ranking.weights is None or name in ranking.weights else "gray",
        )
        for name, label in features.items()
    } | {
        "Similarity": st.column_config.NumberColumn(format="%.3f", help="1 is the same land."),
        "95% interval": text(help="From resampling blocks of each town's land."),
        "Ahead of next": text(help="Whether it beats the next town in 97.5% of those resamples."),
        "km²": st.column_config.NumberColumn(format="%.1f", help=f"Of {survey.land.name}."),
    }
    st.dataframe(table, hide_index=True, column_config=columns, height="content", row_height=30)


def map_content(
    opened: OpenAtlas, source: TownSource, ranking: TownRanking | None
) -> dict[str, object]:
    """The `content` of `show_map`. Without a ranking, the map still lets one pick a town."""
    labels = source.ranker.towns.labels
    towns: list[tuple[str, str | None]] = [(f"{label}: not ranked", None) for label in labels]
    ends = None
    if ranking:
        towns[ranking.query.id] = ranking.query.name, _CHOSEN
    if ranking and ranking.results:
        ranked = np.flatnonzero(~np.isnan(ranking.similarities))
        values, listed = ranking.similarities[ranked], {peer.id for peer in ranking.results}
        low, high = np.percentile(values, 5, method="lower"), values.max()
        fills = colours.ramp(1 - (high - values) / max(high - low, 1e-6))
        for town, value, fill in zip(ranked.tolist(), values, fills, strict=True):
            about = "" if town in listed else "about "
            towns[town] = f"{labels[town]}: {about}{value:.2f}", colours.to_hex(fill)
        ends = [f"{low:.2f}", f"{high:.2f}"]
    return {
        "outlines": opened.addresses.of(f"towns/{source.token}"),
        "towns": towns,
        "query": ranking and _pin(ranking.query),
        "peers": [_pin(peer) | {"rank": peer.rank} for peer in ranking.results] if ranking else [],
        "colours": colours.RAMP_HEX,
        "ends": ends,
    }


def show_best(ranking: TownRanking) -> None:
    """Small maps of the town and its top three."""
    survey = ranking.survey
    peers = ranking.results[:_PICTURED]
    st.subheader("The closest, on one scale", anchor=False)
    captions = [ranking.query.name, *(f"{p.rank}. {p.name}, {p.similarity:.2f}" for p in peers)]
    pictures = _portraits(survey, ranking.query.id, *(peer.id for peer in peers))
    for column, picture, caption in zip(
        st.columns(_PICTURED + 1), pictures, captions, strict=False
    ):
        column.image(picture, as_text(caption), width="stretch", output_format="PNG")


def show_charts(source: TownSource, ranking: TownRanking) -> None:
    """The radar chart and the matrix."""
    survey = ranking.survey
    towns = [ranking.query.id, *(peer.id for peer in ranking.results[:_IN_MATRIX])]
    left, right = st.columns([2, 3], gap="medium")
    with left:
        st.subheader("Profiles", anchor=False)
        st.caption("Each mean value's standing among all towns: the lowest is at the centre.")
        show_chart(town_charts.radar(survey, towns[: _PICTURED + 1]), "radar")
    with right:
        st.subheader("How alike are they to each other?", anchor=False)
        st.caption("Similar towns are next to each other.")
        names = [survey.towns.labels[town] for town in towns]
        similarities = source.matrix(ranking, towns)
        show_chart(town_charts.clustered_matrix(names, similarities), "matrix")


@st.fragment
def show_pair(source: TownSource, ranking: TownRanking) -> None:
    """Any two towns side by side: at first the query and its closest."""
    survey = ranking.survey
    st.subheader("Side by side", anchor=False)
    labels, choices = survey.towns.labels, survey.land.large_enough().tolist()
    starts = ranking.query.id, ranking.results[0].id
    columns = st.columns(2)
    pair = [
        column.selectbox(
            title,
            choices,
            choices.index(start),
            format_func=labels.__getitem__,
            key=f"{title} {starts} {ranking.whole_area} {source.key}",
        )
        for column, title, start in zip(columns, ("This town", "Beside"), starts, strict=True)
    ]
    for column, picture in zip(columns, _portraits(survey, *pair), strict=True):
        column.container(horizontal_alignment="center").image(picture, output_format="PNG")
    names = [labels[town] for town in pair]
    found = contrasts(survey, *pair, weights=ranking.weights)
    similarity = source.matrix(ranking, pair)[0, 1]
    figure = "" if np.isnan(similarity) else f" Their similarity is {similarity:.2f}."
    st.markdown(as_text(sentence(names[0], names[1], found) + figure))
    if found:
        show_chart(town_charts.distributions(names, found), "distributions")


@lru_cache(maxsize=16)
def _portraits(survey: Survey, *chosen: int) -> list[Image]:
    towns = survey.towns
    lands = [rows_of(towns, town, settled=survey.land.settled) for town in chosen]
    return draw_towns(towns.atlas, list(towns.outlines[list(chosen)]), lands)


def _pin(town: Town) -> dict[str, object]:
    return {"cell": str(town.id), "place": town.name, "lat": town.lat, "lon": town.lon}
