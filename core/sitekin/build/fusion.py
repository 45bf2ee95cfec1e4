"""The stages that train or reuse the fusion of all features, and run it over every cell."""

import shutil
from pathlib import Path

import numpy as np

from sitekin.atlas import manifest as files
from sitekin.atlas.encoders import TrainedFusion
from sitekin.atlas.manifest import FusionRecord, StoredFusion
from sitekin.atlas.writer import Draft
from sitekin.build.encoding import measure_parts
from sitekin.build.logs import TrainingLog, epochs_done
from sitekin.build.settings import Settings
from sitekin.build.workers import Workers
from sitekin.methods import FUSION_CELLS, fusion_epochs
from sitekin.types import Codes, Ints

_CHUNK, _BATCH = 1 << 19, 1 << 13


def fuse_features(
    folders: dict[str, Path],
    reused: TrainedFusion | None,
    settings: Settings,
    draft: Draft,
    workers: Workers,
) -> StoredFusion | None:
    """Writes the fused codes, if there are two features or more and some cells have them all."""
    codes = _open_codes(folders)
    rows = np.flatnonzero(np.all([each[:, 0] != files.NO_CODE for each in codes], axis=0))
    if len(folders) < 2 or len(rows) < 2:
        return None
    (folder := draft.folder / "fusion").mkdir()
    if reused:
        record = reused.record
        shutil.copyfile(reused.weights, folder / files.WEIGHTS)
    else:
        log, epochs = (
            TrainingLog(draft.scratch / "fusion.jsonl"),
            fusion_epochs(settings.method.epochs),
        )
        sample = np.random.default_rng(settings.seed).permutation(rows)[:FUSION_CELLS]
        task = folders, np.sort(sample), epochs, settings.seed, log, folder
        workers.map("Training the blend", _train, [task], lambda: (epochs_done([log]), epochs))
        record = FusionRecord(
            features=list(folders),
            trained_on=settings.title,
            seed=settings.seed,
            cells=len(sample),
            epochs=log.epochs(),
        )

    chunks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
    pieces = [draft.scratch / f"fused_{n}.npy" for n in range(len(chunks))]
    tasks = [(folders, *piece, folder) for piece in zip(chunks, pieces, strict=True)]
    width = workers.map("Blending features", _encode, tasks)[0]
    np.save(folder / files.CODES, np.broadcast_to(np.int8(files.NO_CODE), (len(codes[0]), width)))
    for chunk, piece in zip(chunks, pieces, strict=True):
        np.load(folder / files.CODES, mmap_mode="r+")[chunk] = np.load(piece)
    return StoredFusion(
        folder=folder.relative_to(draft.atlas).as_posix(),
        parts=measure_parts(folder / files.CODES, {"whole": width}),
        encoder=record,
    )


def _open_codes(folders: dict[str, Path]) -> list[Codes]:
    return [np.load(folder / files.CODES, mmap_mode="r") for folder in folders.values()]


def _train(
    folders: dict[str, Path], rows: Ints, epochs: int, seed: int, log: TrainingLog, out: Path
) -> None:
    from sitekin.encoders.published.fusion import train
    from sitekin.encoders.weights import save_weights

    codes = [each[rows] for each in _open_codes(folders)]
    means = [np.load(folders[name] / files.VALUES, mmap_mode="r")[name][rows] for name in folders]
    fusion = train(codes, np.column_stack(means), epochs=epochs, seed=seed, on_epoch=log.add)
    save_weights(fusion, out / files.WEIGHTS)


def _encode(folders: dict[str, Path], rows: Ints, piece: Path, folder: Path) -> int:
    from sitekin.encoders.published.fusion import STORED_DIMS, Fusion
    from sitekin.encoders.weights import load_weights

    codes = _open_codes(folders)
    fusion = load_weights(Fusion([each.shape[1] for each in codes]), folder / files.WEIGHTS)
    batches = np.split(rows, range(_BATCH, len(rows), _BATCH))
    np.save(piece, np.vstack([fusion.codes([each[at] for each in codes]) for at in batches]))
    return STORED_DIMS
