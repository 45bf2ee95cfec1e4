"""Search results as a folium map that needs no network: Leaflet and the pictures are inside it."""

import html

import folium
import shapely

from sitekin.atlas.reader import AtlasData
from sitekin.config import LEAFLET
from sitekin.exports.files import data_url
from sitekin.rasterize.views import View, to_png
from sitekin.render.basemap import draw_base
from sitekin.search.results import Match, RankedSites
from sitekin.search.sites import Site

_PICTURE_PX = 1600
_BADGE = (
    '<div style="width:24px;height:24px;border:2px solid #fff;border-radius:50%;background:{};'
    'color:#fff;font:700 12px/24px sans-serif;text-align:center;box-sizing:content-box">{}</div>'
)


def to_leafmap(found: RankedSites) -> folium.Map:
    """The atlas's base map with the query and the numbered sites, to add more layers to."""
    import leafmap.foliumap  # takes seconds

    controls = dict.fromkeys(["fullscreen_control", "search_control"], False)
    return _filled(leafmap.foliumap.Map(tiles=None, zoom_snap=0.25, **controls), found)


def to_html(found: RankedSites) -> bytes:
    """The base map with the query and the numbered sites, as one file."""
    web_map = _filled(folium.Map(tiles=None, control_scale=True, zoom_snap=0.25), found)
    return web_map.get_root().render().encode()


def _filled(web_map: folium.Map, found: RankedSites) -> folium.Map:
    atlas = found.atlas
    atlas.require_files()
    manifest = atlas.manifest
    west, south, east, north = manifest.bounds
    corners = [[south, west], [north, east]]
    script, styles = ((LEAFLET / name).read_bytes() for name in ("leaflet.js", "leaflet.css"))
    web_map.default_js = [("leaflet", data_url("text/javascript", script))]
    web_map.default_css = [("leaflet_css", data_url("text/css", styles))]
    picture = to_png(draw_base(atlas, View.of_box(manifest.grid, manifest.bounds, _PICTURE_PX)))
    credit = _as_text(" | ".join(found.credits))
    folium.raster_layers.ImageOverlay(
        data_url("image/png", picture), corners, pixelated=False, attribution=credit
    ).add_to(web_map)
    for site in (found.query, *found.results):
        for ring in shapely.get_rings(shapely.get_parts(found.ground(site))):
            points = shapely.get_coordinates(ring)[:, ::-1].tolist()
            folium.PolyLine(points, color="#14395b", weight=1).add_to(web_map)
        _marker(site, atlas).add_to(web_map)
    web_map.fit_bounds(corners)
    return web_map


def _marker(site: Site, atlas: AtlasData) -> folium.Marker:
    if isinstance(site, Match):
        colour, remark = ("#8a949e", " (weak match)") if site.weak else ("#14395b", "")
        badge, title = _BADGE.format(colour, site.rank), f"{site.rank}. {site.place}{remark}"
    else:
        badge, title = _BADGE.format("#d9480f", "★"), f"Your site: {site.place}"
    features = (stored.feature for stored in atlas.manifest.features)
    lines = [title, *(f"{f.labels[f.window]}: {site.formatted(f.window)}" for f in features)]
    return folium.Marker(
        [site.lat, site.lon],
        icon=folium.DivIcon(badge, icon_size=(28, 28), icon_anchor=(14, 14)),
        tooltip="<br>".join(map(_as_text, lines)),
    )


def _as_text(text: str) -> str:
    """Folium puts text in a JavaScript template within a Jinja one, so HTML escapes fall short."""
    return html.escape(text).translate({ord(c): f"&#{ord(c)};" for c in "`${}\\"})
