"""The evaluation of an atlas's encoders: its declaration, and its Python function."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sitekin.atlas.catalogue import Sample
from sitekin.config import SAMPLES
from sitekin.research.evaluation.report import EvaluationReport, figures_of
from sitekin.research.evaluation.settings import check_settings
from sitekin.research.harness import Benchmark
from sitekin.types import Progress

File = str | Path


def _shipped_with(atlas: Path | None) -> list[Path]:
    """Each sample comes with its own evaluation."""
    return [each.source / "evaluation.json" for each in map(Sample, SAMPLES) if each.atlas == atlas]


EVALUATION = Benchmark(
    kind="evaluate",
    check=check_settings,
    pipeline="sitekin.research.evaluation.pipeline:run_benchmark",
    report=EvaluationReport,
    document=lambda report: report.model_dump(mode="json"),
    figures=figures_of,
    shipped=_shipped_with,
)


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
    settings = check_settings(
        atlas,
        features=features,
        seed=seed,
        epochs=epochs,
        published_epochs=published_epochs,
        published_samples=published_samples,
        bins=bins,
        imagenet=imagenet,
        ablations=ablations,
        encoders=encoders,
        rgb=rgb,
        embeddings=embeddings,
    )
    return EVALUATION.document(EVALUATION.run(settings, on_progress))
