"""Backbone benchmarks and scored uploads in the run store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sitekin.errors import InputError
from sitekin.jobs.store import Run, create_run
from sitekin.research.backbones.settings import check_settings

KIND, UPLOAD_KIND = "backbones", "probe"


def create_benchmark(dataset: str | Path, options: dict[str, Any]) -> Run:
    """A run for `bench_backbones` with these options, unless they cannot be used."""
    return create_run(KIND, check_settings(dataset, **options).dataset, options)


def create_scoring(uploads: Mapping[str, Sequence[tuple[str, bytes]]]) -> Run:
    """A run that keeps its files, given as names and contents by role, such as labels."""
    names = {role: [Path(name).name for name, _ in files] for role, files in uploads.items()}
    for role, listed in names.items():
        if len({Path(name).stem.lower() for name in listed}) < len(listed):
            raise InputError(f"Two files of {role} have one name. Rename or remove one.")
    run = create_run(
        UPLOAD_KIND, ", ".join(names["embeddings"]), {n: [*v] for n, v in names.items()}
    )
    for role, files in uploads.items():
        (run.folder / role).mkdir()
        for name, (_, content) in zip(names[role], files, strict=True):
            (run.folder / role / name).write_bytes(content)
    return run
