"""What a visitor has asked on the search page. The address bar mirrors it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import streamlit as st

from sitekin.errors import SearchError
from sitekin.search.criteria import BALANCED, Criteria
from sitekin.search.finder import Finder
from sitekin.search.gazetteer import Place
from sitekin.search.results import Findings
from sitekin.search.weights import check_weights
from sitekin.ui.session import OpenAtlas

MOST_WEIGHT = 10
PATTERNS = {
    0.0: "Amount",
    0.25: "Mostly amount",
    0.5: "Both",
    0.75: "Mostly pattern",
    1.0: "Pattern",
}
LIMITS = {"k": (1, 50), "min_distance_km": (0.0, 2000.0), "spacing_km": (0.0, 2000.0)}


@dataclass
class Question:
    """One atlas's search. It outlasts a look at other atlases, and all pages share its weights."""

    finder: Finder
    lat: float
    lon: float
    weights: dict[str, int]
    min_distance_km: float
    spacing_km: float
    k: int = 10
    pattern: float = BALANCED
    learned_blend: bool = False
    is_example: bool = True
    problem: str | None = None
    """Why the last attempt to choose a site failed."""
    choices: list[Place] = field(default_factory=list)
    """The places that a typed name could mean."""
    jumps: int = 0
    """Counts the sites chosen away from the map, which the map must then bring into view."""

    @property
    def criteria(self) -> Criteria:
        """The sliders keep their places under the learned blend, but do not count."""
        if self.learned_blend:
            return Criteria(learned_blend=True)
        return Criteria(self.weights, self.pattern)

    def move_to(self, lat: float, lon: float) -> None:
        """Chooses a site. A point outside the atlas leaves the search as it was."""
        self.problem, self.choices = None, []
        try:
            self.finder.row_at(lat=lat, lon=lon)
        except SearchError as error:
            self.problem = str(error)
        else:
            self.lat, self.lon, self.is_example = lat, lon, False

    def jump_to(self, lat: float, lon: float) -> None:
        """Chooses a site that may be out of view."""
        self.move_to(lat, lon)
        self.jumps += 1

    def ask_as(self, criteria: Criteria) -> None:
        """Sets the sliders as near to some criteria as they go."""
        self.pattern = min(PATTERNS, key=lambda stop: abs(stop - criteria.pattern))
        self.learned_blend = criteria.learned_blend
        if criteria.weights and any(criteria.weights.values()):
            weights = check_weights(criteria.weights, self.weights)
            fits = all(weight in range(MOST_WEIGHT + 1) for weight in weights.values())
            top = MOST_WEIGHT if fits else max(weights.values())
            self.weights = {name: round(w / top * MOST_WEIGHT) for name, w in weights.items()}

    def look_up(self, text: str) -> None:
        """Goes to a typed name or coordinates, or offers the places that the name could mean."""
        self.problem, self.choices = None, []
        try:
            found = self.finder.gazetteer.find(text, partly=True) if text.strip() else []
        except SearchError as error:
            self.problem = str(error)
            return
        if len(found) == 1:
            self.jump_to(found[0].lat, found[0].lon)
        else:
            self.choices = found

    def answer(self) -> Findings | SearchError:
        """The search's results, or the reason why there are none."""
        try:
            return self.finder.search(
                lat=self.lat,
                lon=self.lon,
                criteria=self.criteria,
                k=self.k,
                min_distance_km=self.min_distance_km,
                spacing_km=self.spacing_km,
                exact=False,
            )
        except SearchError as error:
            return error

    def as_link(self) -> dict[str, str]:
        """The query parameters that reopen this search."""
        point = {"lat": f"{self.lat:.6f}", "lon": f"{self.lon:.6f}"}
        options = {name: f"{getattr(self, name):g}" for name in LIMITS}
        return ({} if self.is_example else point) | self.criteria.as_link() | options


def current_question(opened: OpenAtlas) -> Question:
    """The visitor's search in this atlas: at first the link's, or else an example."""
    questions: dict[str, Question] = st.session_state.setdefault("questions", {})
    finder, features = opened.finder, opened.finder.atlas.features
    if opened.key not in questions:
        example = finder.gazetteer.example()
        questions[opened.key] = Question(
            finder,
            example.lat,
            example.lon,
            dict.fromkeys(features, MOST_WEIGHT // 2),
            *finder.default_distances_km(),
        )
        _follow_link(questions[opened.key], st.query_params.to_dict())
    question = questions[opened.key]
    # The atlas may have been rebuilt since, with other features.
    question.finder = finder
    question.weights = {name: question.weights.get(name, MOST_WEIGHT // 2) for name in features}
    question.learned_blend &= finder.atlas.manifest.fusion is not None
    return question


def _follow_link(question: Question, link: Mapping[str, str]) -> None:
    try:
        if "lat" in link or "lon" in link:
            question.move_to(float(link["lat"]), float(link["lon"]))
        for name in LIMITS.keys() & link:
            least, most = LIMITS[name]
            setattr(question, name, max(least, min(most, type(least)(link[name]))))
        question.ask_as(Criteria.from_link(link))
    except SearchError as error:
        question.problem = f"The link's weights were not used. {error}"
    except (ValueError, KeyError):
        question.problem = "A number in the link cannot be read, so this is not its search."
