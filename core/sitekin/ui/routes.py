"""What the map fetches from the dashboard's own port: Leaflet, tiles, pictures and names.

An address holds all that decides its answer, so routes need no session and browsers can cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np
import shapely
import streamlit as st
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from sitekin.atlas.reader import AtlasData
from sitekin.config import LEAFLET
from sitekin.errors import SearchError, SitekinError
from sitekin.grid import s2
from sitekin.maps.basemap import draw_base
from sitekin.maps.heat import Heat
from sitekin.maps.views import View, to_png
from sitekin.search.criteria import Criteria
from sitekin.search.scoring import Query
from sitekin.ui.library import Library

MOST_ZOOM = 17
_THUMBNAIL_PX = 160
_MOST_LABELS = 250
_OUTLINE_DETAIL = 4000


def root() -> str:
    """The path that the routes lie under. Streamlit's base path does not reach them by itself."""
    return "/".join(
        ["", *filter(None, [st.get_option("server.baseUrlPath").strip("/")]), "sitekin"]
    )


@dataclass(frozen=True)
class Addresses:
    """The addresses of one build of one atlas."""

    key: str
    atlas: AtlasData

    def of(self, resource: str) -> str:
        """The address of a route below the atlas's."""
        return f"{root()}/atlas/{quote(self.key, safe='')}/{self.atlas.manifest.folder}/{resource}"

    def heat(self, cell: str, criteria: Criteria) -> str:
        """The tile template of a query's heat map."""
        query = urlencode(criteria.as_link())
        return self.of(f"heat/{cell}/{{z}}/{{x}}/{{y}}.png?{query}")


def routes(library: Library) -> list[BaseRoute]:
    """All routes. Their handlers are plain functions, which Starlette runs in threads."""

    def route(path: str, answer: Callable[[AtlasData, Request], Response]) -> Route:
        def handle(request: Request) -> Response:
            try:
                atlas = library.open(request.path_params["key"]).atlas
                response = answer(atlas, request)
            except (SitekinError, OSError) as error:  # OSError: a rebuild took the files just now
                return PlainTextResponse(str(error), 404)
            except (ValueError, KeyError, OverflowError):
                return PlainTextResponse("The address is not well formed.", 400)
            if request.path_params["build"] == atlas.manifest.folder:
                response.headers["Cache-Control"] = "private, max-age=86400"
            return response

        return Route(f"/atlas/{{key}}/{{build}}/{path}", handle)

    tile = "{z:int}/{x:int}/{y:int}.png"
    children: list[BaseRoute] = [
        Mount("/leaflet", StaticFiles(directory=LEAFLET)),
        Mount("/assets", StaticFiles(directory=Path(__file__).parent / "assets")),
        route(f"base/{tile}", _base_tile),
        route(f"heat/{{cell}}/{tile}", _heat_tile),
        route("window/{cell}.png", _thumbnail),
        route("places", _places),
        route("outline", _outline),
    ]
    return [Mount(root(), routes=children)]


def _base_tile(atlas: AtlasData, request: Request) -> Response:
    return Response(_base_png(atlas, *_zxy(request)), media_type="image/png")


def _heat_tile(atlas: AtlasData, request: Request) -> Response:
    z, x, y = _zxy(request)
    heat = heat_of(atlas, request.path_params["cell"], tuple(request.query_params.items()))
    image = heat.draw(View.of_tile(atlas.manifest.grid, z=z, x=x, y=y))
    return Response(to_png(image), media_type="image/png")


def _thumbnail(atlas: AtlasData, request: Request) -> Response:
    row = _row(atlas, request.path_params["cell"])
    lat, lon = (at[0] for at in s2.cell_centres(atlas.cells[[row]]))
    view = View.of_window(atlas.manifest.grid, lat=lat, lon=lon, side_px=_THUMBNAIL_PX)
    return Response(to_png(draw_base(atlas, view)), media_type="image/png")


def _places(atlas: AtlasData, request: Request) -> Response:
    west, south, east, north = map(float, request.query_params["bbox"].split(","))
    places = atlas.labels
    seen = places[places["lon"].between(west, east) & places["lat"].between(south, north)]
    return JSONResponse(seen.head(_MOST_LABELS).to_dict("records"))


def _outline(atlas: AtlasData, _: Request) -> Response:
    west, south, east, north = atlas.manifest.bounds
    outline = atlas.outline.simplify(max(east - west, north - south) / _OUTLINE_DETAIL)
    rings = shapely.get_rings(shapely.get_parts(outline))
    return JSONResponse(
        [shapely.get_coordinates(ring)[:, ::-1].round(6).tolist() for ring in rings]
    )


@lru_cache(maxsize=1024)
def _base_png(atlas: AtlasData, z: int, x: int, y: int) -> bytes:
    return to_png(draw_base(atlas, View.of_tile(atlas.manifest.grid, z=z, x=x, y=y)))


@lru_cache(maxsize=256)
def heat_of(atlas: AtlasData, cell: str, link: tuple[tuple[str, str], ...]) -> Heat:
    """A query's heat map, which its legend and all of its tiles share."""
    query = Query.at_row(atlas, _row(atlas, cell), Criteria.from_link(dict(link)))
    if not query.shares:
        raise SearchError("That cell has no data for those features.")
    return Heat.of(query)


def _zxy(request: Request) -> tuple[int, int, int]:
    z, x, y = (request.path_params[name] for name in "zxy")
    if z > MOST_ZOOM or max(x, y) >= 2**z:
        raise ValueError
    return z, x, y


def _row(atlas: AtlasData, cell: str) -> int:
    row = int(atlas.rows_of(np.array([s2.from_token(cell)]))[0])
    if row < 0:
        raise SearchError("That cell is not in this atlas.")
    return row
