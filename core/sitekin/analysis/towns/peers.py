"""Exact similarities between towns, with their intervals."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from sitekin.analysis.towns.mmd import Cloud
from sitekin.analysis.towns.results import Peer, Town
from sitekin.analysis.towns.survey import Survey
from sitekin.types import Floats, Ints

_LEAST_BLOCKS = 3

Clouds = Mapping[str, Cloud]


def describe(survey: Survey, town: int) -> Town:
    """A town with its values."""
    lat, lon = (round(float(survey.towns.table[axis].iloc[town]), 6) for axis in ("lat", "lon"))
    values = {name: _number(means[town], 3) for name, means in survey.means.items()}
    km2 = round(float(survey.land.km2[town]), 2)
    return Town(int(town), survey.towns.labels[town], lat, lon, km2, values)


def score(survey: Survey, query: int, shortlist: Ints, shares: Mapping[str, float]) -> list[Peer]:
    """The shortlisted towns by exact MMD, best first."""
    features = list(survey.towns.atlas.features)
    names = [*features, *shares.keys() - features]
    own = survey.clouds(query, names)
    scored = []
    for town in shortlist.tolist():
        clouds = survey.clouds(town, names)
        scores = similarities_of(own, clouds)
        draws = np.sum([share * scores[name] for name, share in shares.items()], axis=0)
        # Resampling makes any two towns less alike, so the draws are centred on the plain figure.
        spread = draws[1:] - np.median(draws[1:]) + draws[0]
        is_unsure = is_tiny(own) or is_tiny(clouds)
        plain = {name: _number(scores.get(name, [np.nan])[0]) for name in features}
        scored.append((round(float(draws[0]), 4), town, plain, None if is_unsure else spread))
    scored.sort(key=lambda each: (-each[0], each[1]))

    peers = []
    for n, (similarity, town, plain, resampled) in enumerate(scored):
        interval, is_ahead = None, None
        if resampled is not None:
            low, high = np.percentile(resampled, [2.5, 97.5]).clip(0, 1).round(4).tolist()
            interval = low, high
            if n + 1 < len(scored) and (following := scored[n + 1][3]) is not None:
                is_ahead = bool(np.percentile(resampled - following, 2.5) > 0)
        peers.append(
            Peer(
                **asdict(describe(survey, town)),
                rank=n + 1,
                similarity=similarity,
                scores=plain,
                interval=interval,
                ahead_of_next=is_ahead,
            )
        )
    return peers


def similarities_of(first: Clouds, second: Clouds) -> dict[str, Floats]:
    """For each embedding that both towns have, the similarity in each draw."""
    return {name: np.exp(-first[name].mmd(second[name])) for name in first if name in second}


def is_tiny(clouds: Clouds) -> bool:
    """Whether a town has too few blocks to resample."""
    return max(cloud.effective_blocks for cloud in clouds.values()) < _LEAST_BLOCKS


def _number(value: float, digits: int = 4) -> float | None:
    return None if np.isnan(value) else round(float(value), digits)
