"""A search's results in the form that the map and its cards draw, and in a planner's words."""

import shapely

from sitekin.errors import SearchError
from sitekin.grid import s2
from sitekin.grid.globe import format_point
from sitekin.search.results import Findings, Match, Site
from sitekin.ui.find_state import Question
from sitekin.ui.memo import heat_of
from sitekin.ui.session import OpenAtlas


def map_content(
    opened: OpenAtlas, question: Question, answer: Findings | SearchError
) -> dict[str, object]:
    """The `content` of `show_map`."""
    content: dict[str, object] = {"message": question.problem, "jumps": question.jumps}
    if isinstance(answer, SearchError):
        point = {"lat": question.lat, "lon": question.lon}
        site = {**point, "place": opened.finder.gazetteer.describe(**point), "rows": []}
        return content | {"site": site, "results": [], "notes": [str(answer)], "heat": None}

    window_km = opened.finder.atlas.manifest.grid.window_km
    heat = heat_of(
        opened.finder.atlas, answer.query.cell, tuple(question.criteria.as_link().items())
    )
    return content | {
        "site": _card(opened, answer.query, answer) | {"isExample": question.is_example},
        "results": [_card(opened, match, answer) for match in answer.results],
        "notes": answer.notes,
        "windowLabel": f"{window_km:g} km square",
        "heat": {
            "tiles": opened.addresses.heat(answer.query.cell, question.criteria),
            "legend": [{"label": f"{band.percent:g}%", "rgba": band.rgba} for band in heat.bands],
        },
    }


def _card(opened: OpenAtlas, site: Site, found: Findings) -> dict[str, object]:
    atlas = opened.finder.atlas
    features = [stored.feature for stored in atlas.manifest.features]
    grid = atlas.manifest.grid
    window = grid.outline(grid.window(lat=site.lat, lon=site.lon)).simplify(1e-6)
    scores = site.scores if isinstance(site, Match) else {}
    card: dict[str, object] = {
        "cell": site.cell,
        "lat": site.lat,
        "lon": site.lon,
        "place": site.place,
        "where": " · ".join(filter(None, [site.town, format_point(lat=site.lat, lon=site.lon)])),
        "picture": opened.addresses.of(f"window/{site.cell}.png"),
        "cellOutline": [(lat, lon) for lon, lat in s2.cell_corners(s2.from_token(site.cell))],
        "windowOutline": shapely.get_coordinates(window)[:-1, ::-1].round(6).tolist(),
        "rows": [
            {
                "feature": feature.label,
                "label": feature.window.label,
                "value": feature.window.format(site.values[feature.name]),
                "score": scores.get(feature.name),
                "counts": found.weights is None or found.weights[feature.name] > 0,
            }
            for feature in features
        ],
        "own": [
            {"label": measure.label, "value": measure.format(site.cell_values[measure.name])}
            for feature in features
            for measure in feature.own
        ],
    }
    if isinstance(site, Match):
        card |= {
            "rank": site.rank,
            "score": site.score,
            "standing": f"More alike than {site.closer_than} of the region",
            "away": f"{site.distance_km:.1f} km away",
        }
    return card
