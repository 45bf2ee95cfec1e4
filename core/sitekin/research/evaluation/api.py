"""Evaluating an atlas's encoders."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sitekin.atlas.catalogue import find_atlas
from sitekin.atlas.reader import read_atlas
from sitekin.encoders.config import TrainingOptions
from sitekin.research.evaluation.pipeline import evaluate
from sitekin.research.evaluation.settings import EvaluationSettings
from sitekin.types import Progress

File = str | Path


def evaluate_atlas(
    atlas: File,
    *,
    features: Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    published_epochs: int | None = None,
    published_samples: int | None = None,
    bins: Mapping[str, Sequence[float] | str] | None = None,
    imagenet: bool = False,
    ablations: bool = False,
    encoders: File | None = None,
    rgb: File | None = None,
    embeddings: Mapping[str, File] | None = None,
    on_progress: Progress | None = None,
) -> dict[str, Any]:
    """Trains each method outside a spatial hold-out, and judges them all within it.

    The arguments are the options of `sitekin evaluate`, and the result is what it prints as JSON.
    Unlike the command, this starts at once and stores no run.

    Raises:
        InputError: An option or a file cannot be used, or the atlas is too small to split.
    """
    settings = EvaluationSettings(
        features=[features] if isinstance(features, str) else features,
        seed=seed,
        own=TrainingOptions(epochs=epochs),
        published=TrainingOptions(
            "published", published_epochs, published_samples, bins=bins or {}, imagenet=imagenet
        ),
        ablations=ablations,
        encoders=find_atlas(encoders) if encoders else None,
        rgb=Path(rgb).expanduser() if rgb else None,
        embeddings={name: Path(file).expanduser() for name, file in (embeddings or {}).items()},
    )
    found = evaluate(read_atlas(find_atlas(atlas)), settings, on_progress or (lambda *_: None))
    return found.model_dump(mode="json")
