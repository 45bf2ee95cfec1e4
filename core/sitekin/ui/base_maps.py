"""Online base maps, from leafmap's catalogue."""

from functools import cache

OWN = "From the atlas (offline)"
# Those that need no key. Their names are the catalogue's.
ONLINE = {
    "OpenStreetMap": "OpenStreetMap.Mapnik",
    "OpenTopoMap": "OpenTopoMap",
    "Aerial photos (Esri)": "Esri.WorldImagery",
    "Swiss national map": "SwissFederalGeoportal.NationalMapColor",
}


@cache
def online_layer(label: str) -> dict[str, object]:
    """A base map's tile template, its credit as HTML and its closest zoom."""
    from leafmap.basemaps import get_xyz_dict  # takes seconds, so only when one is chosen

    provider = get_xyz_dict()[ONLINE[label]]
    return {
        "url": provider.build_url(),
        "credit": provider.html_attribution,
        "maxZoom": provider.get("max_zoom", 18),
    }
