"""The one `map` that runs a build's stages as Dask tasks, and skips those that are done.

A task may be killed at any point, and may run twice, even at once. So it writes each file whole
or not at all, gives the same content every time, and removes nothing that it reads.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import dask
from rasterio.env import set_gdal_config
from threadpoolctl import threadpool_limits

from sitekin.atlas.writer import Draft
from sitekin.build.digests import code_digest
from sitekin.build.schedulers import Compute
from sitekin.errors import WorkersLostError, across_processes
from sitekin.io.storage import atomic_write
from sitekin.types import Note, Progress

Result = TypeVar("Result")
_GDAL_CACHE_BYTES = 2**27  # its default grows with the machine, not with a worker's share of it


@dataclass(frozen=True)
class BuildJob:
    """A build at work: the draft that it fills, its scheduler, and whom it reports to."""

    draft: Draft
    compute: Compute
    progress: Progress
    note: Note

    @property
    def receipts(self) -> Path:
        """The folder in which each finished task leaves its result."""
        return self.draft.scratch / "task-receipts"

    def map(
        self,
        stage: str,
        function: Callable[..., Result],
        tasks: Sequence[tuple[Any, ...]],
        steps: Callable[[], tuple[int, int]] | None = None,
    ) -> list[Result]:
        """Like `Workers.map`. A build names each stage once, and results must suit JSON."""
        self.receipts.mkdir(exist_ok=True)
        prefix = hashlib.sha256(stage.encode()).hexdigest()[:12]
        receipts = [self.receipts / f"{prefix}-{n}.json" for n in range(len(tasks))]
        results = {file: file.read_text() for file in self.receipts.glob(f"{prefix}-*.json")}
        pending = {
            receipt: dask.delayed(
                partial(_run, code_digest(), receipt, function, task), pure=False
            )()
            for receipt, task in zip(receipts, tasks, strict=True)
            if receipt not in results
        }

        def report(done: int) -> None:
            self.progress(stage, *(steps() if steps else (len(results) + done, len(tasks))))

        if pending:
            report(0)
            results |= zip(pending, self.compute(list(pending.values()), report), strict=True)
            report(0)
        return [json.loads(results[receipt]) for receipt in receipts]


def _run(
    code: str, receipt: Path, function: Callable[..., object], arguments: tuple[Any, ...]
) -> str:
    if code != code_digest():  # a worker that has just joined takes tasks before it is checked
        raise WorkersLostError("A worker has another release of Sitekin than this command.")
    if not receipt.exists():  # a cluster repeats a finished task whose worker it has lost
        set_gdal_config("GDAL_CACHEMAX", _GDAL_CACHE_BYTES)
        threadpool_limits(1)  # or the last bits of a sum would depend on the worker's cores
        with across_processes():
            result = json.dumps(function(*arguments))
        with atomic_write(receipt, durable=True) as file:
            file.write_text(result)
    return receipt.read_text()
