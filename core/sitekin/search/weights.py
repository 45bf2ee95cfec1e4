"""How much each feature counts in a search."""

import re
from collections.abc import Collection, Mapping

from sitekin.errors import SearchError
from sitekin.search.options import is_finite, quoted


def parse_weights(text: str) -> dict[str, float]:
    """Weights from text such as "topography=2,water=1"."""
    weights: dict[str, float] = {}
    # A comma before a digit is a decimal comma.
    for item in filter(str.strip, re.split(r";|,(?!\d)", text)):
        name, _, number = item.partition("=")
        name = name.strip().lower()
        if name in weights:
            raise SearchError(f"The weight of {name} is given twice.")
        try:
            weights[name] = float(number.replace(",", "."))
        except ValueError:
            raise SearchError(
                f"{item.strip()!r} is not a weight. Write them as topography=2,water=1."
            ) from None
    return weights


def format_weights(weights: Mapping[str, float]) -> str:
    """The text that `parse_weights` reads back to the same weights."""
    return ",".join(
        f"{name}={float(weight)!r}".removesuffix(".0") for name, weight in weights.items()
    )


def check_weights(
    weights: Mapping[str, float] | None, features: Collection[str]
) -> dict[str, float]:
    """A weight for each feature: 0 for those left out, or 1 for all if none are given."""
    if weights is None:
        return dict.fromkeys(features, 1.0)
    if not isinstance(weights, Mapping):
        raise SearchError('Give the weights by name, such as {"topography": 2, "water": 1}.')
    for name, weight in weights.items():
        if name not in features and weight != 0:
            raise SearchError(f"This atlas has no feature {name!r}. It has {', '.join(features)}.")
        if not (is_finite(weight) and weight >= 0):
            raise SearchError(
                f"The weight of {name} must be a number, 0 or more, not {quoted(weight)}. "
                "Only the weights' ratios count, so small numbers will do."
            )
    checked = {name: float(weights.get(name, 0)) for name in features}
    if not any(checked.values()):
        raise SearchError("Every weight is 0. Give at least one feature some weight.")
    return checked


def as_shares(weights: Mapping[str, float]) -> dict[str, float]:
    """The weights above 0, scaled to 1 in sum."""
    # By the largest first, since huge weights could overflow in a sum.
    scaled = {name: w / max(weights.values()) for name, w in weights.items() if w > 0}
    return {name: weight / sum(scaled.values()) for name, weight in scaled.items()}
