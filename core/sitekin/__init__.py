"""Sitekin finds the places that are most like a given one.

The names in `__all__` are the public API; every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sitekin.errors import AtlasError, DownloadError, InputError, SearchError, SitekinError

if TYPE_CHECKING:
    from sitekin.api.backbones import bench_backbones
    from sitekin.api.benchmarks import bench_pooling
    from sitekin.api.building import add_layers, build_atlas, remove_layers, verify_atlas
    from sitekin.api.evaluating import evaluate_atlas
    from sitekin.api.inspecting import inspect_file
    from sitekin.api.mapping import EmbeddingMap
    from sitekin.api.pooling import pool_pixels, pool_polygons
    from sitekin.api.probing import bench_probe
    from sitekin.api.results import MatchResult, SearchResult
    from sitekin.api.searching import Atlas, open_atlas
    from sitekin.api.towns import TownRanking

__all__ = [
    "Atlas",
    "AtlasError",
    "DownloadError",
    "EmbeddingMap",
    "InputError",
    "MatchResult",
    "SearchError",
    "SearchResult",
    "SitekinError",
    "TownRanking",
    "add_layers",
    "bench_backbones",
    "bench_pooling",
    "bench_probe",
    "build_atlas",
    "evaluate_atlas",
    "inspect_file",
    "open_atlas",
    "pool_pixels",
    "pool_polygons",
    "remove_layers",
    "verify_atlas",
]

# Loaded on first use, so that `sitekin --help` and worker processes import only what they need.
_HOMES = {
    "Atlas": "sitekin.api.searching",
    "SearchResult": "sitekin.api.results",
    "MatchResult": "sitekin.api.results",
    "EmbeddingMap": "sitekin.api.mapping",
    "TownRanking": "sitekin.api.towns",
    "open_atlas": "sitekin.api.searching",
    "build_atlas": "sitekin.api.building",
    "add_layers": "sitekin.api.building",
    "remove_layers": "sitekin.api.building",
    "verify_atlas": "sitekin.api.building",
    "inspect_file": "sitekin.api.inspecting",
    "evaluate_atlas": "sitekin.api.evaluating",
    "bench_pooling": "sitekin.api.benchmarks",
    "bench_backbones": "sitekin.api.backbones",
    "bench_probe": "sitekin.api.probing",
    "pool_pixels": "sitekin.api.pooling",
    "pool_polygons": "sitekin.api.pooling",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sitekin' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
