"""What "alike" means in one search."""

from collections.abc import Mapping
from dataclasses import dataclass

from sitekin.atlas.reader import BLEND, AtlasData
from sitekin.errors import SearchError
from sitekin.search.options import is_finite, quoted
from sitekin.search.weights import check_weights, format_weights, parse_weights

BALANCED = 0.5


@dataclass(frozen=True)
class Similarity:
    """See `Atlas.search`."""

    weights: Mapping[str, float] | None = None
    pattern: float = BALANCED
    learned_blend: bool = False

    @classmethod
    def from_link(cls, link: Mapping[str, str]) -> "Similarity":
        """What `as_link` wrote."""
        weights = parse_weights(link["weights"]) if "weights" in link else None
        return cls(weights, float(link.get("pattern", BALANCED)), "learned_blend" in link)

    def as_link(self) -> dict[str, str]:
        """Query parameters."""
        link = {"pattern": repr(float(self.pattern))}
        if self.weights is not None:
            link["weights"] = format_weights(self.weights)
        return link | ({"learned_blend": "1"} if self.learned_blend else {})

    def weights_in(self, atlas: AtlasData) -> dict[str, float]:
        """The checked weight of each embedding that is asked for."""
        if not (is_finite(self.pattern) and 0 <= self.pattern <= 1):
            raise SearchError(
                f"The pattern's share must be from 0 to 1, not {quoted(self.pattern)}."
            )
        if not self.learned_blend:
            return check_weights(self.weights, atlas.features)
        if self.weights is not None or self.pattern != BALANCED:
            raise SearchError("The learned blend takes no weights and no share for the pattern.")
        if BLEND not in atlas.embeddings:
            raise SearchError("This atlas has no learned blend, which needs two features or more.")
        return {BLEND: 1}


def has_pattern(atlas: AtlasData) -> bool:
    """Whether any of its encoders keeps amount and pattern apart."""
    return any(part.name == "pattern" for data in atlas.features.values() for part in data.parts)
