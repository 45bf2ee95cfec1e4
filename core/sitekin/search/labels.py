"""What an atlas's values are called wherever a cell's own stand beside the means around it."""

from sitekin.atlas.reader import AtlasData
from sitekin.features.measures import Measure
from sitekin.search.spec import Filters


def value_labels(atlas: AtlasData) -> dict[Measure, str]:
    """A label for each value, which no other has."""
    features = (stored.feature for stored in atlas.manifest.features)
    return {measure: label for feature in features for measure, label in feature.labels.items()}


def filtered_cell_values(atlas: AtlasData, filters: Filters) -> list[Measure]:
    """Those of a cell's own values that a filter tests."""
    tested = {*filters.ranges, *filters.classes}
    features = (stored.feature for stored in atlas.manifest.features)
    return [own for feature in features for own in feature.own if own.name in tested]


def listed_values(atlas: AtlasData, filters: Filters) -> dict[Measure, str]:
    """The columns of a list of sites: each feature's mean, and what else the filters test."""
    labels, windows = value_labels(atlas), [each.feature.window for each in atlas.manifest.features]
    return {each: labels[each] for each in (*windows, *filtered_cell_values(atlas, filters))}
