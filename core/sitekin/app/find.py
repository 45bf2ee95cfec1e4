"""The page Find similar sites: its sidebar, and the results on the map, on cards and in dialogs."""

from dataclasses import replace

import shapely
import streamlit as st

from sitekin.app.components.controls import distance_inputs, option_widget, restored_key
from sitekin.app.components.filters import choose_filters
from sitekin.app.components.search_state import MOST_SITES, SHORTLIST, SearchState, state_in
from sitekin.app.components.session import OpenAtlas, as_text
from sitekin.app.components.uploads import shapes_uploader
from sitekin.app.server.cache import share_heat
from sitekin.app.server.routes import Addresses, rings_of
from sitekin.atlas.catalogue import name_of
from sitekin.errors import SitekinError
from sitekin.exports.searches import SearchResult
from sitekin.exports.site_report import TABLE_STYLES, comparison_html, shortlist_html
from sitekin.geo import s2
from sitekin.geo.globe import format_point
from sitekin.io.vector.areas import from_wkt
from sitekin.io.vector.files import GeometryKind
from sitekin.render.heat import VEIL
from sitekin.search.filters import portable
from sitekin.search.options import options_of
from sitekin.search.results import Match
from sitekin.search.saved import read_saved
from sitekin.search.sites import Site, filtered_cell_values
from sitekin.search.spec import LONGEST_NOTE, POOR_SCORE, Search, Target

_WIDEST_RING_KM = 500
_EXAMPLES = {
    "like": ("Also like", "+"),
    "unlike": ("Less like", "−"),
    "rejected": ("Rejected", "×"),
}


def site_box(state: SearchState) -> None:
    """Finds a site by name or coordinates."""

    def submitted() -> None:
        state.look_up(st.session_state["site_text"])
        st.session_state["site_text"] = ""  # so that the same name can be entered again

    st.text_input(
        "Find a site",
        key="site_text",
        placeholder="Name, coordinates or link",
        icon=":material/search:",
        on_change=submitted,
    )


def site_choices(state: SearchState) -> None:
    """The way back to the earlier site, and the places that a typed name could mean."""
    st.empty()  # a fragment may only fill a container that it wrote to in the last full run
    if state.earlier:
        st.button("Back to the earlier site", on_click=state.go_back, type="tertiary")
    if state.choices:
        st.caption("Which one?")
    for n, place in enumerate(state.choices):
        st.button(
            as_text(place.label),
            key=f"choice {n}",
            on_click=state.jump_to,
            args=(place.lat, place.lon),
            width="stretch",
        )


def result_options(opened: OpenAtlas, state: SearchState) -> None:
    """Draws the controls for the filters, the number of sites and their distances."""
    with st.expander("Filter"):
        filters = choose_filters(opened, "find", state.search.constraints.filters)
    with st.expander("Number and spacing"):
        key = restored_key(opened, "k", state.search.k)
        k = option_widget(options_of(Search)["k"], max_value=MOST_SITES, key=key)
        constraints = distance_inputs(opened, "find", state.search)
    state.change(k=k, constraints=replace(constraints, filters=filters))


def more_ways(opened: OpenAtlas, state: SearchState) -> None:
    """Draws the controls for more examples, an uploaded area, a saved search and another atlas."""
    key = restored_key(opened, "adds", state.adds_examples)
    hint = "While this is on, a click or a name adds a site to those that results should be like."
    state.adds_examples = st.toggle("Add more examples", key=key, help=hint)
    # A new key empties an uploader, so that a file is taken only once.
    if area := shapes_uploader(
        "Upload an area", f"area {opened.key} {state.jumps}", [GeometryKind.POLYGONS]
    ):
        state.ask_about(area=area)
        state.jumps += 1
        st.rerun()
    key = restored_key(opened, "saved", None) + " file"
    if saved := st.file_uploader("Load a saved search", "json", key=key):
        try:
            state.load(*read_saved(Search, saved.getvalue(), saved.name, opened.data))
        except SitekinError as error:
            st.error(as_text(str(error)))
        else:
            st.rerun()
    titles = {key: title for key, title in opened.library.titles().items() if key != opened.key}
    st.selectbox(
        "Look for it in another atlas",
        list(titles),
        None,
        format_func=titles.__getitem__,
        key="elsewhere",
        on_change=_look_elsewhere,
        args=(opened, state),
    )


def _look_elsewhere(opened: OpenAtlas, state: SearchState) -> None:
    key, st.session_state["elsewhere"] = st.session_state["elsewhere"], None
    here = state.search
    try:
        opened.library.prepare(key)
        there = state_in(opened.library, key, {})
        weights = here.similarity.weights or {}
        weights = {name: weights[name] for name in weights if name in there.atlas.features}
        source = here.target.source or name_of(opened.atlas.path)
        filters = portable(here.constraints.filters, there.atlas.data)
        there.load(
            Search(
                Target(here.target.lat, here.target.lon, here.target.area, source),
                replace(here.similarity, weights=weights or None),
                here.k,
                replace(here.constraints, filters=filters),
                there.search.shortlist,
            )
        )
    except SitekinError as error:
        state.problem, state.jumps = str(error), state.jumps + 1
    else:
        if filters != here.constraints.filters or here.target.examples:
            there.problem = "Examples, areas and any filters that this atlas lacks stayed behind."
        st.session_state["atlas"] = key


def map_content(
    opened: OpenAtlas, state: SearchState, found: SearchResult | SitekinError
) -> dict[str, object]:
    """The `content` of `show_map`."""
    target, describe = state.search.target, opened.atlas.gazetteer.describe
    content: dict[str, object] = {"message": state.problem, "jumps": state.jumps}
    content["acts"] = state.acts
    content["examples"] = [
        {"label": label, "rank": sign, "lat": lat, "lon": lon, "place": describe(lat=lat, lon=lon)}
        for name, (label, sign) in _EXAMPLES.items()
        for lat, lon in getattr(target, name)
    ]
    if isinstance(found, SitekinError):
        shape = from_wkt(target.area) if target.area else shapely.Point(target.lon, target.lat)
        lon, lat = shape.centroid.coords[0]
        site: dict[str, object] = {"lat": lat, "lon": lon, "place": describe(lat=lat, lon=lon)}
        site |= {"rows": [], "isAbroad": bool(target.source)}
        return content | {
            "site": site,
            "results": [],
            "kept": [],
            "notes": [str(found)],
            "heat": None,
        }

    home = found.prepared.target.atlas
    is_abroad = home.path != found.atlas.path
    ours = theirs = opened.addresses
    if is_abroad:
        theirs = Addresses(opened.library.key_of(target.source or ""), home)
    lead: dict[str, object] = {"isExample": state.is_example, "isAbroad": is_abroad}
    lead["atlas"] = home.manifest.title
    lead["ground"] = found.site_ground
    if found.prepared.target.outline:
        reach_km = home.manifest.grid.window_km / 2
        lead["reach"] = rings_of(found.prepared.target.footprint.surroundings(reach_km), 1e-5)
    token, heat = share_heat(found.prepared)
    st.session_state["heat"] = heat  # which keeps it there for its tiles
    legend = [{"label": f"top {band.percent:g}%", "rgba": band.rgba} for band in heat.bands]
    if found.prepared.passing:
        legend.append({"label": "filtered", "rgba": VEIL})
    listed = {site.cell for site in found.results}
    return content | {
        "site": _card(theirs, found.query, found) | lead,
        "results": [_card(ours, match, found) for match in found.results],
        "kept": [
            _card(ours, s, found) | {"rank": "✓"} for s in found.shortlist if s.cell not in listed
        ],
        "keptCount": len(found.shortlist),
        "notes": found.notes,
        "passing": f"{found.passing} passes the filters." if found.prepared.passing else None,
        "tooNear": [] if is_abroad else _too_near(found),
        "windowLabel": f"{found.side_km:g} km square",
        "heat": {"tiles": ours.heat(token), "legend": legend},
    }


def _too_near(found: SearchResult) -> list[list[list[float]]]:
    if not 0 < (km := found.prepared.distances.min_distance_km) <= _WIDEST_RING_KM:
        return []
    return rings_of(found.prepared.target.footprint.surroundings(km), 1e-5)


def _card(addresses: Addresses, site: Site, found: SearchResult) -> dict[str, object]:
    features = [stored.feature for stored in found.atlas.manifest.features]
    scores = site.scores if isinstance(site, Match) else {}
    # A class's name says more than a window's variety.
    leading = [feature.own[0] for feature in features if feature.is_classes]
    leading += filtered_cell_values(found.atlas, found.search.constraints.filters)
    card: dict[str, object] = {
        "cell": site.cell,
        "lat": site.lat,
        "lon": site.lon,
        "place": site.place,
        "where": " · ".join(filter(None, [site.town, format_point(lat=site.lat, lon=site.lon)])),
        "picture": addresses.of(f"window/{site.cell}.png?km={found.side_km:g}"),
        "cellOutline": [(lat, lon) for lon, lat in s2.cell_corners(s2.from_token(site.cell))],
        "windowOutline": rings_of(found.ground(site), 1e-6),
        "rows": [
            {
                "feature": feature.label,
                "label": feature.window.label,
                "value": site.formatted(feature.window),
                "score": scores.get(feature.name),
                "isUnlike": (scores.get(feature.name) or 0) < POOR_SCORE,
                "counts": found.weights is None or found.weights[feature.name] > 0,
            }
            for feature in features
        ],
        "own": [
            {"label": measure.label, "value": site.formatted(measure), "leads": measure in leading}
            for feature in features
            for measure in feature.own
        ],
    }
    if isinstance(site, Match):
        card |= {
            "rank": site.rank,
            "score": site.score,
            "isWeak": site.weak,
            "standing": f"More alike than {site.closer_than} of the region",
            "away": f"{site.distance_km:,.1f} km away",
            "isKept": any(kept.cell == site.cell for kept in found.shortlist),
        }
    return card


def open_dialog(opened: OpenAtlas, state: SearchState, found: SearchResult) -> None:
    """Opens the shortlist or a comparison, if the list of results has just asked for it."""
    dialog, state.dialog = state.dialog, None
    if dialog:
        st.html(TABLE_STYLES)
    if dialog == SHORTLIST:
        _shortlist(opened, state, found, shortlist_html(found))
    if match := next((each for each in found.results if each.cell == dialog), None):
        title = as_text(f"{match.place} beside your site")
        st.dialog(title, width="large")(_show)(comparison_html(found, match))


def _show(html: str) -> None:
    st.html(html)


@st.dialog("Shortlist", width="large", on_dismiss="rerun")
def _shortlist(opened: OpenAtlas, state: SearchState, found: SearchResult, html: str) -> None:
    st.html(html)
    entries, removed = [], False
    for entry, site in zip(state.search.shortlist, found.shortlist, strict=True):
        key = restored_key(opened, f"note {entry.lat} {entry.lon}", entry.note)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            note = st.text_input(as_text(f"Note on {site.place}"), max_chars=LONGEST_NOTE, key=key)
            if st.button("Remove", key=f"{key} x"):
                removed = True
            else:
                entries.append(replace(entry, note=note))
    state.change(shortlist=tuple(entries))
    if st.button("Done", type="primary") or removed:
        st.rerun()
