"""Search results as a folium map that needs no network: Leaflet and the pictures are inside it."""

import base64
import html

import folium

from sitekin.atlas.reader import AtlasData
from sitekin.config import LEAFLET
from sitekin.maps.basemap import draw_base
from sitekin.maps.views import View, to_png
from sitekin.search.results import Findings, Match, Site

_PICTURE_PX = 1600
_BADGE = (
    '<div style="width:24px;height:24px;border:2px solid #fff;border-radius:50%;background:{};'
    'color:#fff;font:700 12px/24px sans-serif;text-align:center;box-sizing:content-box">{}</div>'
)


def to_folium(found: Findings, atlas: AtlasData) -> folium.Map:
    """The atlas's base map, with the query and the numbered sites."""
    atlas.require_files()
    manifest = atlas.manifest
    west, south, east, north = manifest.bounds
    corners = [[south, west], [north, east]]
    web_map = folium.Map(tiles=None, control_scale=True, zoom_snap=0.25)
    web_map.default_js = [
        ("leaflet", _data_url("text/javascript", (LEAFLET / "leaflet.js").read_bytes()))
    ]
    web_map.default_css = [
        ("leaflet_css", _data_url("text/css", (LEAFLET / "leaflet.css").read_bytes()))
    ]
    picture = to_png(draw_base(atlas, View.of_box(manifest.grid, manifest.bounds, _PICTURE_PX)))
    credit = _as_text(" | ".join(manifest.credits))
    folium.raster_layers.ImageOverlay(
        _data_url("image/png", picture), corners, pixelated=False, attribution=credit
    ).add_to(web_map)
    for site in (found.query, *found.results):
        _marker(site, atlas).add_to(web_map)
    web_map.fit_bounds(corners)
    return web_map


def to_html(found: Findings, atlas: AtlasData) -> bytes:
    """That map as one file."""
    return to_folium(found, atlas).get_root().render().encode()


def _marker(site: Site, atlas: AtlasData) -> folium.Marker:
    if isinstance(site, Match):
        badge, title = _BADGE.format("#14395b", site.rank), f"{site.rank}. {site.place}"
    else:
        badge, title = _BADGE.format("#d9480f", "★"), f"Your site: {site.place}"
    windows = (stored.feature.window for stored in atlas.manifest.features)
    lines = [title, *(f"{m.label}: {m.format(site.values[m.name])}" for m in windows)]
    return folium.Marker(
        [site.lat, site.lon],
        icon=folium.DivIcon(badge, icon_size=(28, 28), icon_anchor=(14, 14)),
        tooltip="<br>".join(map(_as_text, lines)),
    )


def _as_text(text: str) -> str:
    """Folium puts text in a JavaScript template within a Jinja one, so HTML escapes fall short."""
    return html.escape(text).translate({ord(c): f"&#{ord(c)};" for c in "`${}\\"})


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
