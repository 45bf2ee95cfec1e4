"""What a reader should know about a search's results."""

import math
from collections.abc import Sequence

from sitekin.search.prepared import PreparedSearch
from sitekin.search.results import POOR_SCORE, SearchedArea
from sitekin.search.selection import Pick

_MANY_TIES = 50
_MUCH_MISSING = 0.15


def remarks(
    prepared: PreparedSearch,
    land: SearchedArea,
    picks: Sequence[Pick],
    least_km: float,
    spacing_km: float,
    *,
    ends_at_chance: bool,
) -> list[str]:
    """`ends_at_chance` tells that more sites were allowed, but none was better than chance."""
    if not land.cells:
        if prepared.passing:
            return ["No land passes these filters. Widen or remove one."]
        return ["No land has data for all of these features. Give fewer of them weight."]
    if prepared.passing and not len(prepared.passing.rows):
        return [
            "No square of this area's size has its middle on the land that passes. "
            "Widen a filter, or ask with a point."
        ]
    said = []
    for name, data in prepared.atlas.features.items():
        if name in prepared.scorer.shares and (share := 1 - data.record.coverage) > _MUCH_MISSING:
            label = data.record.feature.label
            said.append(f"{share:.0%} of the region has no data for {label}, and is left out.")
    if len(picks) < prepared.search.k:
        why = _why_no_more(prepared, least_km, spacing_km, ends_at_chance=ends_at_chance)
        said.append(f"{len(picks)} of {prepared.search.k} sites were found. {why}")
    if (ties := max((pick.ties for pick in picks), default=0)) >= _MANY_TIES:
        said.append(
            f"About {ties:,} cells tie under these weights, so their order here means nothing. "
            "Give another feature some weight to tell them apart."
        )
    if picks and picks[0].score < POOR_SCORE:
        said.append(
            f"Even the best match is poor, at {math.floor(100 * picks[0].score)} of 100. "
            "Nothing that this search allows is much like your site."
        )
    return said


def _why_no_more(
    prepared: PreparedSearch, least_km: float, spacing_km: float, *, ends_at_chance: bool
) -> str:
    passes, widen = (
        ("pass the filters and ", " or widen the filters") if prepared.passing else ("", "")
    )
    apart = f"lie {least_km:g} km from this site and {spacing_km:g} km from each other"
    if ends_at_chance:
        return (
            f"The places left that {passes}{apart} are no better than chance: as unlike your site "
            f"as a place picked at random. Shorten those distances{widen}, or compare "
            "fewer features."
        )
    return f"No more {passes}{apart}; shorten those distances{widen} to get more."
