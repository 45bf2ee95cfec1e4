"""What a visitor has asked on the search page. The address bar mirrors it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import shapely
import streamlit as st

from sitekin.app.components.session import OpenAtlas, forget_widgets
from sitekin.app.server.access import is_read_only
from sitekin.app.server.library import Library
from sitekin.errors import SearchError, SitekinError
from sitekin.io.vector.wkt import as_wkt
from sitekin.search.criteria import BALANCED, Similarity
from sitekin.search.engine import SearchEngine
from sitekin.search.gazetteer import NamedPlace
from sitekin.search.options import quoted
from sitekin.search.prepared import RankedSites
from sitekin.search.saved import from_link, to_link
from sitekin.search.spec import Filters, Search, ShortlistEntry
from sitekin.search.weights import as_shares, check_weights
from sitekin.types import Point

MOST_WEIGHT = 10
PATTERNS = {
    0.0: "Amount",
    0.25: "Mostly amount",
    0.5: "Both",
    0.75: "Mostly pattern",
    1.0: "Pattern",
}
MOST_SITES = 50
SHORTLIST = "shortlist"
LISTS = ("like", "unlike", "rejected")
_SUBJECT = ("lat", "lon", "area", "source")


@dataclass
class SearchState:
    """One atlas's search. It outlasts a look at other atlases, and all pages share its weights."""

    finder: SearchEngine
    library: Library
    rest: Search
    """All but what the sliders hold."""
    weights: dict[str, int]
    pattern: float = BALANCED
    learned_blend: bool = False
    is_example: bool = True
    adds_examples: bool = False
    """A chosen site joins the examples, rather than replacing them."""
    problem: str | None = None
    """Why the last thing that was tried failed."""
    choices: list[NamedPlace] = field(default_factory=list)
    """The places that a typed name could mean."""
    jumps: int = 0
    """Counts the sites chosen away from the map, which the map must then bring into view."""
    dialog: str | None = None
    """What has just been asked for over the page: SHORTLIST, or a cell to see beside the site."""
    acts: int = 0
    """Counts what the map has sent, so that it hears back even when nothing has changed."""
    earlier: Search | None = None
    """The search before the last change of site, if an area or examples went with that."""
    old_notes: dict[Point, str] = field(default_factory=dict)
    """Of sites that have left the shortlist, in case they come back."""

    @property
    def similarity(self) -> Similarity:
        """The sliders keep their places under the learned blend, but do not count."""
        if self.learned_blend:
            return Similarity(learned_blend=True)
        return Similarity(dict(self.weights), self.pattern)

    @property
    def search(self) -> Search:
        """The whole of it."""
        return replace(self.rest, **vars(self.similarity))

    def change(self, **fields: Any) -> None:  # noqa: ANN401
        """Sets some fields of the search."""
        self.rest = replace(self.rest, **fields)

    def ask_about(self, **subject: Any) -> None:  # noqa: ANN401
        """Starts from another point or area. One outside the atlas leaves the search as it was."""
        fresh = dict.fromkeys(_SUBJECT) | dict.fromkeys(LISTS, ()) | subject
        before = self.rest
        if self._accepts(**fresh):
            self.is_example = False
            if before.area or any(getattr(before, name) for name in LISTS):
                self.earlier = before

    def go_back(self) -> None:
        """To the site of `earlier`, with its examples."""
        self._accepts(**{name: getattr(self.earlier, name) for name in (*_SUBJECT, *LISTS)})
        self.earlier, self.jumps = None, self.jumps + 1

    def move_to(self, lat: float, lon: float) -> None:
        """Chooses a site."""
        point = round(lat, 6), round(lon, 6)
        if self.adds_examples:
            self._accepts(like=(*self.rest.like, point))
        else:
            self.ask_about(lat=point[0], lon=point[1])

    def jump_to(self, lat: float, lon: float) -> None:
        """Chooses a site that may be out of view."""
        self.move_to(lat, lon)
        self.jumps += 1

    def act(self, sent: Mapping[str, Any]) -> None:
        """Does what the map or a card has sent; assets/find-widget.js lists the actions."""
        action, point = sent.get("action"), (sent.get("lat"), sent.get("lon"))
        self.acts += 1
        if action == "area":
            corners = [(lon, lat) for lat, lon in sent["corners"]]
            self.ask_about(area=as_wkt(shapely.Polygon(corners)))
        elif action in ("compare", SHORTLIST):
            self.dialog = sent.get("cell", SHORTLIST)
        elif action == "keep":
            self._keep_or_drop((sent["lat"], sent["lon"]))
        elif action == "forget":
            self.change(**{n: tuple(p for p in getattr(self.rest, n) if p != point) for n in LISTS})
        elif action in LISTS:
            self._accepts(**{action: (*getattr(self.rest, action), point)})
        else:
            self.move_to(sent["lat"], sent["lon"])

    def _keep_or_drop(self, point: Point) -> None:
        entries = self.rest.shortlist
        self.old_notes |= {(each.lat, each.lon): each.note for each in entries}
        others = tuple(each for each in entries if (each.lat, each.lon) != point)
        added = (
            (ShortlistEntry(*point, self.old_notes.get(point, "")),) if others == entries else ()
        )
        self._accepts(shortlist=others + added)

    def ask_as(self, similarity: Similarity) -> None:
        """Sets the sliders as near to some criteria as they go."""
        self.pattern = min(PATTERNS, key=lambda stop: abs(stop - similarity.pattern))
        self.learned_blend = similarity.learned_blend
        if similarity.weights and any(similarity.weights.values()):
            weights = check_weights(similarity.weights, self.weights)
            fits = all(weight in range(MOST_WEIGHT + 1) for weight in weights.values())
            top = MOST_WEIGHT if fits else max(weights.values())
            self.weights = {name: round(w / top * MOST_WEIGHT) for name, w in weights.items()}

    def take_weights(self, similarity: Similarity) -> list[str]:
        """Sets all sliders from a file or a link, with a note if they cannot be the same."""
        self.weights = dict.fromkeys(self.weights, MOST_WEIGHT // 2)
        self.ask_as(similarity)
        asked, slid = (
            as_shares(c.weights_in(self.finder.atlas)) for c in (similarity, self.similarity)
        )
        is_near = all(abs(share - slid.get(name, 0)) < 1e-9 for name, share in asked.items())
        is_same = is_near and self.pattern == similarity.pattern
        return [] if is_same else ["The weights were rounded to the sliders' steps."]

    def load(self, search: Search) -> None:
        """Takes over a whole search, unless this atlas cannot answer it."""
        has_site = search.area or search.lat is not None or search.lon is not None
        example = self.finder.gazetteer.example()
        search = search if has_site else replace(search, lat=example.lat, lon=example.lon)
        notes = []
        if search.k > MOST_SITES:
            notes.append(f"The page shows {MOST_SITES} of the {quoted(search.k)} sites.")
        search = replace(search, k=max(1, min(search.k, MOST_SITES)))
        self.finder.prepare(search, self._source_of(search))
        self.rest, self.is_example, self.jumps = search, not has_site, self.jumps + 1
        self.problem = " ".join(notes + self.take_weights(search.similarity)) or None
        forget_widgets()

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

    def answer(self) -> RankedSites | SitekinError:
        """The search's results, or the reason why there are none."""
        try:
            return self.finder.search(self.search, self._source_of(self.rest))
        except SitekinError as error:
            return error

    def as_link(self) -> dict[str, str]:
        """The query parameters that reopen this search."""
        search = replace(self.search, lat=None, lon=None) if self.is_example else self.search
        return to_link(search, lasting=not is_read_only())

    def _source_of(self, search: Search) -> SearchEngine | None:
        return self.library.open(self.library.key_of(search.source)) if search.source else None

    def _accepts(self, **fields: Any) -> bool:  # noqa: ANN401
        """Makes a change, unless its points lie outside the atlas or are too many."""
        self.problem, self.choices = None, []
        tried = replace(self.rest, **fields)
        try:
            plain = replace(tried, **vars(Similarity()), filters=Filters())
            self.finder.prepare(plain, self._source_of(plain))
        except SitekinError as error:
            self.problem = str(error)
            return False
        self.rest = tried
        return True


def state_in(library: Library, key: str, link: Mapping[str, str]) -> SearchState:
    """The visitor's search in an atlas: at first the link's, or else an example."""
    states: dict[str, SearchState] = st.session_state.setdefault("questions", {})
    finder = library.open(key)
    if key not in states:
        example, weights = (
            finder.gazetteer.example(),
            dict.fromkeys(finder.atlas.features, MOST_WEIGHT // 2),
        )
        states[key] = SearchState(finder, library, Search(example.lat, example.lon), weights)
        try:
            if link.keys() - {"atlas"}:
                states[key].load(from_link(link))
        except SitekinError as error:
            states[key].problem = f"The link's search is not shown. {error}"
    state = states[key]
    # The atlas may have been rebuilt since, with other features.
    state.finder = finder
    state.weights = {n: state.weights.get(n, MOST_WEIGHT // 2) for n in finder.atlas.features}
    state.learned_blend &= finder.atlas.manifest.fusion is not None
    return state


def current_state(opened: OpenAtlas) -> SearchState:
    """That of the open atlas."""
    return state_in(opened.library, opened.key, st.query_params.to_dict())
