"""A backbone benchmark's embeddings, from the cache to NeuCo-Bench's files."""

from pathlib import Path

from sitekin.exports.files import save_bytes
from sitekin.research.backbones.designs import embeddings_of
from sitekin.research.backbones.report import Design, Report
from sitekin.research.backbones.settings import Settings, tasks_of
from sitekin.research.backbones.shards import shard_files
from sitekin.research.datasets.catalogue import open_samples
from sitekin.research.neuco.exports import file_name, save_labels, submission_csv
from sitekin.types import Progress


def are_cached(report: Report) -> bool:
    """Whether a run's embeddings are on this computer."""
    files = [file for model in report.models.values() for file in shard_files(model)]
    return bool(files) and all(map(Path.exists, files))


def embedding_csv(report: Report, design: Design) -> bytes:
    """One of them."""
    return submission_csv(embeddings_of(design, report.models, report.skipped))


def save_embeddings(report: Report, settings: Settings, folder: Path, progress: Progress) -> None:
    """All of them, with the labels in a folder beside them."""
    samples = open_samples(settings.dataset, download=False, progress=progress)
    save_labels(tasks_of(samples, settings, []), folder / "labels")
    for done, design in enumerate(report.embeddings, 1):
        save_bytes(embedding_csv(report, design), folder / f"{file_name(design.name)}.csv")
        progress("Saving the embeddings", done, len(report.embeddings))
