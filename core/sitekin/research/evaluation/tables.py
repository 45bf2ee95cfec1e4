"""An evaluation as tables for people."""

from collections.abc import Sequence

import pandas as pd

from sitekin.research.evaluation.report import METRICS, Evaluation, Scores

_LABELS = {
    "sitekin": "Sitekin",
    "sitekin-amount": "Sitekin, amount only",
    "sitekin-pattern": "Sitekin, pattern only",
    "sitekin-full": "Sitekin, all 128 numbers",
    "published": "Published recipe",
    "published-cnn3": "Published, 3-layer CNN",
    "published-resnet18": "Published, ResNet-18",
    "published-bins": "Published, binned triplets",
    "published-mse": "Published, with MSE",
    "raw": "Raw-4096",
    "pca": "PCA-128",
    "mean": "Patch mean",
    "transfer": "Another region's encoder",
    "rgb": "ResNet-18 on RGB",
    "fusion": "Learned blend",
    "average": "Equal average",
    "sliders": "Equal sliders",
}
BLENDS = ("fusion", "average", "sliders")


def label(method: str) -> str:
    """A method's name for people."""
    return _LABELS.get(method, method.replace("file-", "From a file: ", 1))


def rivals(evaluation: Evaluation, feature: str) -> list[str]:
    """The methods for one feature, without variants and blends."""
    variants = ("sitekin-", "published-", *BLENDS)
    return [method for method in evaluation.features[feature] if not method.startswith(variants)]


def metric_table(
    evaluation: Evaluation, feature: str, methods: Sequence[str], interval: str = "std"
) -> pd.DataFrame:
    """A row of text for each method, with a field of `Uncertainty` beside each figure."""
    columns = {**METRICS, "analog_error_other": "Other descriptors"}
    if evaluation.split.empty_queries[feature]:
        columns["analog_error_empty"] = "Empty windows"
    scored = evaluation.features[feature]
    return pd.DataFrame(
        {
            "Method": label(method),
            **{title: _figure(scored[method], name, interval) for name, title in columns.items()},
            "Training": str(scored[method].budget or "–"),
        }
        for method in methods
    )


def _figure(scores: Scores, metric: str, interval: str) -> str:
    if (value := getattr(scores, metric)) is None:
        return "–"
    digits = "z.3f" if abs(value) < 10 else ",.1f"
    spread = getattr(scores.uncertainty[metric], interval)
    if isinstance(spread, tuple):
        return f"{value:{digits}} ({spread[0]:{digits}} to {spread[1]:{digits}})"
    return f"{value:{digits}}" + ("" if spread is None else f" ± {spread:{digits}}")
