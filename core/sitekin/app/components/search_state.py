"""What a visitor has asked on the search page. The address bar mirrors it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import shapely
import streamlit as st

from sitekin.api.atlas import Atlas
from sitekin.app.components.session import OpenAtlas, forget_widgets
from sitekin.app.server.access import is_read_only
from sitekin.app.server.library import Library
from sitekin.errors import SitekinError
from sitekin.exports.searches import SearchResult
from sitekin.io.vector.areas import as_wkt
from sitekin.search.gazetteer import NamedPlace
from sitekin.search.saved import from_link, to_link
from sitekin.search.spec import EXAMPLES, Search, ShortlistEntry, Similarity, Target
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


@dataclass
class SearchState:
    """One atlas's search. It outlasts a look at other atlases, and all pages share its weights."""

    atlas: Atlas
    library: Library
    search: Search
    unblended: Similarity = field(default_factory=Similarity)
    """What the sliders go on showing while the learned blend is on."""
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
    """The dialog to open: SHORTLIST, or the token of a cell to compare with the site."""
    acts: int = 0
    """Counts what the map has sent, so that it hears back even when nothing has changed."""
    earlier: Target | None = None
    """The target before the last change of site, if an area or examples went with that."""
    old_notes: dict[Point, str] = field(default_factory=dict)
    """The notes on sites that have left the shortlist, in case they come back."""

    @property
    def sliders(self) -> Similarity:
        """The similarity that the sliders stand for."""
        now = self.search.similarity
        return replace(self.unblended, window_m=now.window_m) if now.learned_blend else now

    @property
    def blend(self) -> Similarity:
        """The learned blend, at the search's window size."""
        return Similarity(learned_blend=True, window_m=self.search.similarity.window_m)

    def slider_weights(self) -> dict[str, int]:
        """Where the weights' sliders stand. Loaded weights may lie between their steps."""
        if (given := self.sliders.weights) is None:
            return dict.fromkeys(self.atlas.features, MOST_WEIGHT // 2)
        weights = {name: given.get(name, 0) for name in self.atlas.features}
        fits = all(weight in range(MOST_WEIGHT + 1) for weight in weights.values())
        top = MOST_WEIGHT if fits else max(weights.values())
        return {name: round(weight / top * MOST_WEIGHT) for name, weight in weights.items()}

    def slide(self, **changes: Any) -> None:  # noqa: ANN401
        """Takes over a slider that the visitor has moved."""
        if self.search.similarity.learned_blend:
            self.unblended = replace(self.unblended, **changes)
        else:
            self.compare_by(replace(self.sliders, **changes))

    def compare_by(self, similarity: Similarity) -> None:
        """Changes what "alike" means."""
        self.unblended = self.sliders
        self.change(similarity=similarity)

    def change(self, **fields: Any) -> None:  # noqa: ANN401
        """Sets some fields of the search."""
        self.search = replace(self.search, **fields)

    def ask_about(self, **site: Any) -> None:  # noqa: ANN401
        """Starts from another point or area. One outside the atlas leaves the search as it was."""
        before = self.search.target
        with self._trying():
            self._checked_change(target=Target(**site))
            self.is_example = False
            if before.area or before.examples:
                self.earlier = before

    def go_back(self) -> None:
        """Returns to the earlier site, with its examples."""
        with self._trying():
            self._checked_change(target=self.earlier)
        self.earlier, self.jumps = None, self.jumps + 1

    def move_to(self, lat: float, lon: float) -> None:
        """Chooses a site."""
        lat, lon = round(lat, 6), round(lon, 6)
        if self.adds_examples:
            self._add_example("like", (lat, lon))
        else:
            self.ask_about(lat=lat, lon=lon)

    def jump_to(self, lat: float, lon: float) -> None:
        """Chooses a site that may be out of view."""
        self.move_to(lat, lon)
        self.jumps += 1

    def act(self, sent: Mapping[str, Any]) -> None:
        """Does what the map or a card has sent; assets/find-widget.js lists the actions."""
        action = sent.get("action")
        self.acts += 1
        if action == "area":
            corners = [(lon, lat) for lat, lon in sent["corners"]]
            self.ask_about(area=as_wkt(shapely.Polygon(corners)))
        elif action in ("compare", SHORTLIST):
            self.dialog = sent.get("cell", SHORTLIST)
        elif action == "keep":
            self._keep_or_drop((sent["lat"], sent["lon"]))
        elif action == "forget":
            self._forget_example((sent["lat"], sent["lon"]))
        elif action in EXAMPLES:
            self._add_example(action, (sent["lat"], sent["lon"]))
        else:
            self.move_to(sent["lat"], sent["lon"])

    def load(self, search: Search, notes: Sequence[str] = ()) -> None:
        """Takes over a whole search, unless this atlas cannot answer it."""
        if is_example := not search.target.has_site:
            example = self.atlas.gazetteer.example()
            search = replace(
                search, target=replace(search.target, lat=example.lat, lon=example.lon)
            )
        if search.k > MOST_SITES:
            notes = [*notes, f"The page shows {MOST_SITES} of the {search.k} sites."]
            search = replace(search, k=MOST_SITES)
        self.atlas.check(search, source=self._source_of(search))
        self.search, self.is_example, self.jumps = search, is_example, self.jumps + 1
        self.problem = " ".join(notes) or None
        forget_widgets()

    def follow(self, atlas: Atlas) -> None:
        """Goes on in the atlas as it is now. A rebuild may have changed its features."""
        before, self.atlas = self.slider_weights(), atlas
        if list(before) != atlas.features:
            self.slide(
                weights={name: before.get(name, MOST_WEIGHT // 2) for name in atlas.features}
            )
        if atlas.data.manifest.fusion is None:
            self.compare_by(self.sliders)

    def look_up(self, text: str) -> None:
        """Goes to a typed name or coordinates, or offers the places that the name could mean."""
        with self._trying():
            found = self.atlas.gazetteer.find(text, partly=True) if text.strip() else []
            if len(found) == 1:
                self.jump_to(found[0].lat, found[0].lon)
            else:
                self.choices = found

    def result(self) -> SearchResult | SitekinError:
        """The search's results, or the reason why there are none."""
        try:
            return self.atlas.run_search(self.search, source=self._source_of(self.search))
        except SitekinError as error:
            return error

    def as_link(self) -> dict[str, str]:
        """The query parameters that reopen this search."""
        search = self.search
        if self.is_example:
            search = replace(search, target=replace(search.target, lat=None, lon=None))
        return to_link(search, lasting=not is_read_only())

    def _add_example(self, kind: str, point: Point) -> None:
        target = self.search.target
        added: dict[str, Any] = {kind: (*getattr(target, kind), point)}
        with self._trying():
            self._checked_change(target=replace(target, **added))

    def _forget_example(self, point: Point) -> None:
        target = self.search.target
        left: dict[str, Any] = {
            kind: tuple(each for each in getattr(target, kind) if each != point)
            for kind in EXAMPLES
        }
        self.change(target=replace(target, **left))

    def _keep_or_drop(self, point: Point) -> None:
        before = self.search.shortlist
        self.old_notes |= {each.point: each.note for each in before}
        with self._trying():
            shortlist = tuple(each for each in before if each.point != point)
            if shortlist == before:
                shortlist += (ShortlistEntry(*point, self.old_notes.get(point, "")),)
            self._checked_change(shortlist=shortlist)

    def _source_of(self, search: Search) -> Atlas | None:
        name = search.target.source
        return self.library.open(self.library.key_of(name)) if name else None

    def _checked_change(self, **fields: Any) -> None:  # noqa: ANN401
        """Refuses points that the atlas lacks, whatever state the sliders and filters are in."""
        tried = replace(self.search, **fields)
        self.atlas.check(
            Search(tried.target, shortlist=tried.shortlist), source=self._source_of(tried)
        )
        self.search = tried

    @contextmanager
    def _trying(self) -> Iterator[None]:
        """Shows why a step fails, in place of any earlier problem."""
        self.problem, self.choices = None, []
        try:
            yield
        except SitekinError as error:
            self.problem = str(error)


def state_in(library: Library, key: str, link: Mapping[str, str]) -> SearchState:
    """The visitor's search in an atlas: at first the link's, or else an example."""
    states: dict[str, SearchState] = st.session_state.setdefault("searches", {})
    atlas = library.open(key)
    if key not in states:
        example = atlas.gazetteer.example()
        states[key] = state = SearchState(atlas, library, Search(Target(example.lat, example.lon)))
        state.slide(weights=state.slider_weights())
        try:
            if link.keys() - {"atlas"}:
                state.load(from_link(link))
        except SitekinError as error:
            state.problem = f"The link's search is not shown. {error}"
    states[key].follow(atlas)
    return states[key]


def current_state(opened: OpenAtlas) -> SearchState:
    """The visitor's search in the open atlas."""
    return state_in(opened.library, opened.key, st.query_params.to_dict())
