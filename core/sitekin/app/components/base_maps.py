"""Online base maps, from leafmap's catalogue."""

from functools import cache
from urllib.parse import urlsplit

from sitekin.sources.services import BASE_MAP, ESRI, OPENTOPOMAP, SWISSTOPO

OWN = "From the atlas (offline)"
# Those that need no key, with their names in the catalogue.
_CATALOGUE = {
    BASE_MAP: "OpenStreetMap.Mapnik",
    OPENTOPOMAP: "OpenTopoMap",
    ESRI: "Esri.WorldImagery",
    SWISSTOPO: "SwissFederalGeoportal.NationalMapColor",
}
ONLINE = {service.name: service for service in _CATALOGUE}


@cache
def online_layer(label: str) -> dict[str, object]:
    """A base map's tile template at its service's address, its credit as HTML and its last zoom."""
    from leafmap.basemaps import get_xyz_dict  # takes seconds, so only when one is chosen

    service = ONLINE[label]
    provider = get_xyz_dict()[_CATALOGUE[service]]
    return {
        "url": service.url + urlsplit(provider.build_url()).path,
        "credit": provider.html_attribution,
        "maxZoom": provider.get("max_zoom", 18),
    }
