"""From the sources that were chosen to files of pixel embeddings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sitekin.errors import InputError
from sitekin.io.raster.quantisation import describe
from sitekin.jobs.workers import start_workers
from sitekin.pooling import Patch
from sitekin.research import cache
from sitekin.research.chips import Reader, survey
from sitekin.research.datasets.dataset import Dataset
from sitekin.research.models import feature_maps
from sitekin.research.pooling.settings import Choice
from sitekin.types import Progress

_CHIPS_A_TASK = 64
_MOST_BACKBONES = 3  # each takes up to 1 GB


@dataclass(frozen=True)
class Source:
    """A file of pixel embeddings for each chip."""

    name: str
    paths: list[Path]
    reader: Reader
    description: str
    problems: dict[int, str] = field(default_factory=dict)
    """What is known so far to be wrong with chips, by position."""


def prepare_source(choice: Choice, dataset: Dataset, progress: Progress) -> Source:
    """The dataset's own files, or the maps that a backbone makes of them."""
    files = dataset.sources[choice.files]
    reader = survey(replace(files, encoding=choice.encoding or files.encoding))
    if not choice.model:
        description = describe(reader.dtype, reader.bands, reader.encoding)
        return Source(choice.name, files.paths, reader, description)
    with start_workers(progress, most=_MOST_BACKBONES, share_cores=True) as workers:
        task = choice.model, choice.layer, reader
        [layer] = workers.map(f"Loading {choice.name}", feature_maps.inspect_layer, [task])
        maps = [layer.map_of(reader, path) for path in files.paths]
        rows = [row for row, path in enumerate(maps) if not path.exists()]
        cache.require_space(len(rows) * layer.map_px**2 * layer.channels * 2, "take fewer chips")
        tasks = [
            (layer, reader, {row: files.paths[row] for row in rows[start : start + _CHIPS_A_TASK]})
            for start in range(0, len(rows), _CHIPS_A_TASK)
        ]
        found = workers.map(f"Running {choice.name}", feature_maps.make_maps, tasks)
    problems = {row: problem for each in found for row, problem in each.items()}
    maps_reader = Reader(layer.channels, "float16", "raw")
    return Source(choice.name, maps, maps_reader, layer.description, problems)


def good_patches(reader: Reader, paths: Sequence[Path]) -> Iterator[tuple[int, Patch]]:
    """Patches with their positions. Bad chips are passed over, as the first reading names them."""
    for position, path in enumerate(paths):
        with suppress(InputError):
            yield position, Patch.from_image(*reader.read(path))
