"""The stages that train or reuse each feature's encoder, and run it over every cell.

The encoders are imported inside the stages, so that only the workers load torch.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import rasterio

from sitekin.atlas import manifest as files
from sitekin.atlas.encoders import StoredEncoder
from sitekin.atlas.manifest import EncoderRecord, Part
from sitekin.atlas.writer import Draft
from sitekin.build.cells import ids_piece, join_pieces
from sitekin.build.plan import LayerPlan
from sitekin.build.settings import Settings
from sitekin.build.workers import Workers
from sitekin.grid import s2
from sitekin.grid.pixels import MARGIN_PX, Tile
from sitekin.layers.geotiff import read_tile
from sitekin.types import CellIds, Floats

_TRAINING_CELLS = 4096
_SPREAD_CELLS = 50_000
_LOG = "training.jsonl"


def make_encoders(
    layers: list[LayerPlan],
    reused: dict[str, StoredEncoder],
    settings: Settings,
    draft: Draft,
    workers: Workers,
) -> list[EncoderRecord]:
    """Puts an encoder's weights in each layer's folder."""
    records = {}
    untrained = []
    for layer in layers:
        if stored := reused.get(layer.recipe.feature.name):
            shutil.copyfile(stored.weights, layer.folder / files.WEIGHTS)
            records[layer.folder] = stored.record
        else:
            (layer.scratch / _LOG).touch()
            untrained.append(layer)

    def epochs() -> tuple[int, int]:
        done = sum((layer.scratch / _LOG).read_bytes().count(b"\n") for layer in untrained)
        return done, settings.epochs * len(untrained)

    tasks = [(layer, settings, draft.folder / files.CELLS) for layer in untrained]
    trained = workers.map("Training encoders", _train, tasks, epochs)
    records |= {layer.folder: record for layer, record in zip(untrained, trained, strict=True)}
    return [records[layer.folder] for layer in layers]


def encode_cells(
    layers: list[LayerPlan],
    encoders: list[EncoderRecord],
    tiles: list[Tile],
    draft: Draft,
    workers: Workers,
) -> list[list[Part]]:
    """Writes each layer's codes. Returns the parts that they are made of."""
    pairs = list(zip(layers, encoders, strict=True))
    tasks = [(*pair, tile, ids_piece(draft.scratch, tile)) for pair in pairs for tile in tiles]
    widths = workers.map("Encoding cells", _encode_tile, tasks)[0]
    for layer in layers:
        pieces = [(tile, layer.piece("codes", tile)) for tile in tiles]
        join_pieces(draft, pieces, layer.folder / files.CODES)
    return [_measure_parts(layer.folder / files.CODES, widths) for layer in layers]


def _train(layer: LayerPlan, settings: Settings, cells_file: Path) -> EncoderRecord:
    from sitekin.encoders.training import PATCH_PX, Epoch, train
    from sitekin.encoders.weights import save_encoder

    means = np.load(layer.folder / files.VALUES, mmap_mode="r")[layer.recipe.feature.name]
    rows = np.flatnonzero(~np.isnan(means))
    rng = np.random.default_rng(settings.seed)
    rows = np.sort(rng.choice(rows, min(len(rows), _TRAINING_CELLS), replace=False))
    log: list[dict[str, float]] = []

    def on_epoch(epoch: Epoch) -> None:
        log.append({name: round(value, 4) for name, value in asdict(epoch).items()})
        with (layer.scratch / _LOG).open("a") as stream:
            print(json.dumps(log[-1]), file=stream)

    kind = {"relative": layer.recipe.relative, "skewed": layer.recipe.skewed}
    patches = _patches(layer, np.load(cells_file, mmap_mode="r")[rows], PATCH_PX)
    encoder = train(
        patches,
        np.array(means[rows]),
        **kind,
        epochs=settings.epochs,
        seed=settings.seed,
        on_epoch=on_epoch,
    )
    save_encoder(encoder, layer.folder / files.WEIGHTS)
    return EncoderRecord(
        relative=encoder.relative,
        skewed=encoder.skewed,
        pixel_m=layer.grid.pixel_m,
        trained_on=settings.title,
        seed=settings.seed,
        patches=len(rows),
        epochs=log,
    )


def _patches(layer: LayerPlan, ids: CellIds, side: int) -> Iterator[Floats]:
    lat, lon = s2.cell_centres(ids)
    centres = np.column_stack(layer.grid.window_centres(lat=lat, lon=lon))
    with rasterio.open(layer.folder / files.LAYER) as dataset:
        for batch in np.array_split(centres, -(-len(centres) // 128)):
            tiles = (Tile(row, col, 0, 0).grown(side // 2) for row, col in batch.tolist())
            yield np.stack([read_tile(dataset, tile)[0] for tile in tiles])


def _encode_tile(
    layer: LayerPlan, record: EncoderRecord, tile: Tile, ids_file: Path
) -> dict[str, int]:
    from sitekin.encoders.channels import STRIDE
    from sitekin.encoders.dense import STORED_PARTS, embed, narrow
    from sitekin.encoders.weights import load_encoder

    means = np.load(layer.piece("values", tile))[layer.recipe.feature.name]
    valid = ~np.isnan(means)
    codes = np.full((len(means), sum(STORED_PARTS.values())), files.NO_CODE, "i1")
    if valid.any():
        weights = layer.folder / files.WEIGHTS
        encoder = load_encoder(weights, relative=record.relative, skewed=record.skewed)
        lat, lon = s2.cell_centres(np.load(ids_file)[valid])
        rows, cols = layer.grid.window_centres(lat=lat, lon=lon)
        height, width = (-(-side // STRIDE) * STRIDE for side in tile.shape)
        around = Tile(tile.row, tile.col, height, width).grown(MARGIN_PX)
        with rasterio.open(layer.folder / files.LAYER) as dataset:
            pixels = read_tile(dataset, around)[0]
        parts = embed(encoder, pixels, rows - around.row, cols - around.col, means[valid])
        codes[valid] = narrow(encoder, *parts)
    np.save(layer.piece("codes", tile), codes)
    return STORED_PARTS


def _measure_parts(codes_file: Path, widths: dict[str, int]) -> list[Part]:
    codes = np.load(codes_file, mmap_mode="r")
    rows = np.flatnonzero(codes[:, 0] != files.NO_CODE)
    variances = codes[rows[:: len(rows) // _SPREAD_CELLS + 1]].var(axis=0)
    by_part = np.split(variances, np.cumsum(list(widths.values()))[:-1])
    # The floor keeps a layer that is the same everywhere from turning rounding into differences.
    return [
        Part(name=name, width=len(part), spread=max(2 * part.sum(), 100))
        for name, part in zip(widths, by_part, strict=True)
    ]
