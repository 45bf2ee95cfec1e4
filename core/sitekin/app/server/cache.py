"""What the pages and the routes both need, worked out once for all visitors."""

import hashlib
import secrets
import threading
from collections import deque
from functools import lru_cache
from weakref import WeakValueDictionary

from sitekin.analysis.spec import MapSpec
from sitekin.analysis.towns.ranking import TownRanker
from sitekin.api.atlas import Atlas
from sitekin.atlas.reader import AtlasData
from sitekin.errors import SearchError
from sitekin.exports.embedding_maps import EmbeddingMap
from sitekin.render.heat import HeatMap
from sitekin.render.inputs import InputLayer
from sitekin.search.prepared import PreparedSearch

OWN_TOWNS = "own"

_uploads: WeakValueDictionary[str, TownRanker] = WeakValueDictionary()
_heats: WeakValueDictionary[str, HeatMap] = WeakValueDictionary()
_recent_heats: deque[HeatMap] = deque(maxlen=16)  # for tiles that are still on their way
_embedding_map = lru_cache(maxsize=6)(Atlas.run_map)  # a country's takes up to 60 MB


def share_heat(prepared: PreparedSearch) -> tuple[str, HeatMap]:
    """A search's heat map, and the digest of all that decides it, by which its tiles ask for it."""
    codes = {name: each.tolist() for name, each in prepared.scorer.codes.items()}
    causes = prepared.atlas.manifest.folder, codes, prepared.scorer.shares, prepared.scorer.pattern
    ground = prepared.scale.side_km, prepared.search.constraints.filters, prepared.target.is_water
    token = hashlib.sha256(repr((causes, ground)).encode()).hexdigest()[:24]
    heat = _heats.get(token) or HeatMap.of(prepared)
    _heats[token] = heat
    _recent_heats.append(heat)
    return token, heat


def heat_of(token: str) -> HeatMap:
    """The heat map of a token. It is kept while a visitor holds it, and for a while after."""
    if (heat := _heats.get(token)) is None:
        raise SearchError("That heat map has expired. Search again.")
    return heat


def embedding_map_of(atlas: Atlas, spec: MapSpec) -> EmbeddingMap:
    """An embedding map, for its page and its tiles. Simultaneous requests share one fit."""
    with _lock_of(atlas, spec):
        return _embedding_map(atlas, spec)


@lru_cache(maxsize=32)
def input_layer_of(atlas: AtlasData, feature: str) -> InputLayer:
    """A feature's layer with the ends of its colours."""
    return InputLayer.of(atlas.features[feature])


def ranker_of(atlas: Atlas, token: str) -> TownRanker:
    """The atlas's own towns, or those that `share` gave a token."""
    return atlas.towns if token == OWN_TOWNS else _uploads[token]


def share(ranker: TownRanker) -> str:
    """A token by which the routes find uploaded towns, for as long as their visitor holds them."""
    _uploads[token := secrets.token_hex(16)] = ranker
    return token


@lru_cache(maxsize=64)
def _lock_of(*_: object) -> threading.Lock:
    return threading.Lock()
