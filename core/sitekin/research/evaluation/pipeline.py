"""A whole evaluation, stage by stage."""

import operator
import tempfile
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from sitekin.atlas.encoders import StoredEncoder, reusable_encoders
from sitekin.atlas.reader import read_atlas
from sitekin.encoders.config import Training, fusion_epochs
from sitekin.encoders.logs import epochs_done
from sitekin.errors import InputError
from sitekin.io.raster.windows import Windows
from sitekin.jobs.workers import Workers, start_workers
from sitekin.research.evaluation import methods, scoring
from sitekin.research.evaluation import methods as external_baselines
from sitekin.research.evaluation.ground_truth import (
    QUERIES,
    WINDOW_PX,
    GroundTruth,
    draw_ground_truth,
)
from sitekin.research.evaluation.methods import MethodVectors, Workspace
from sitekin.research.evaluation.metrics import unit
from sitekin.research.evaluation.report import EvaluationReport, HoldOut, Scores
from sitekin.research.evaluation.settings import EvaluationSettings
from sitekin.types import Progress


def run_benchmark(settings: EvaluationSettings, progress: Progress) -> EvaluationReport:
    """Trains every method outside a spatial hold-out, and judges them all within it."""
    atlas = read_atlas(Path(settings.subject))
    grid = atlas.manifest.grid
    features = settings.chosen_features(atlas)
    if grid.window_px != WINDOW_PX:
        raise InputError(
            f"The evaluation follows the paper, whose windows are {WINDOW_PX} pixels across, and "
            f"this atlas's are {grid.window_px}. Build one without --window-px."
        )
    others = reusable_encoders(settings.encoders, grid.pixel_m, grid.window_px)
    if settings.encoders and not others.keys() & features:
        raise InputError(f"--encoders has no encoder for {' or '.join(features)}.")
    if settings.encoders and (read_atlas(settings.encoders).rows_of(atlas.cells) >= 0).any():
        raise InputError(
            "The atlas of --encoders overlaps this one, so its encoders may have seen the held-out "
            "ground. Choose another region's."
        )
    is_published = any(atlas.features[name].record.encoder.published for name in features)
    blended = "published" if is_published else "sitekin"

    with tempfile.TemporaryDirectory() as scratch, start_workers(progress) as workers:
        folder, image, rgb = Path(scratch), None, None
        if settings.rgb:
            task = settings.rgb, grid, folder / "image.tif"
            rgb = settings.rgb_training(
                *workers.map("Reading the image", external_baselines.warp_image, [task])
            )
            image = folder / "image.tif"
        ground = draw_ground_truth(atlas, features, image, settings.seed, workers)
        given = _given_embeddings(settings, ground, folder)
        jobs = [
            (
                Workspace(folder, name, method),
                ground.training[name],
                training,
                ground.truths[name].windows,
            )
            for name in features
            for method, training in settings.trainings(atlas, name).items()
        ]
        if image and rgb:
            _, windows, _, judged = jobs[0]
            windows, judged = (replace(each, layer=image, bands=3) for each in (windows, judged))
            jobs.append((Workspace(folder, None, "rgb"), windows, rgb, judged))
        entries = (
            _train(jobs, workers)
            + _embed(ground, others, blended, settings, folder, workers)
            + given
        )
        scores, correlation = _score(entries, ground, settings.seed, workers)

    return EvaluationReport(
        atlas=atlas.manifest.title,
        seed=settings.seed,
        split=_hold_out(ground, grid.pixel_m),
        features=scores,
        least_analog_error={
            name: scoring.least_analog_error(truth) for name, truth in ground.truths.items()
        },
        residual_correlation=correlation,
    )


def _given_embeddings(
    settings: EvaluationSettings, ground: GroundTruth, folder: Path
) -> list[MethodVectors]:
    cells = next(iter(ground.truths.values())).cells
    return [
        Workspace(folder, None, f"file-{name}").save(
            unit(external_baselines.read_embedding(path, cells))
        )
        for name, path in settings.embeddings.items()
    ]


def _train(
    jobs: list[tuple[Workspace, Windows, Training, Windows]], workers: Workers
) -> list[MethodVectors]:
    def epochs() -> tuple[int, int]:
        return epochs_done(job[0].log for job in jobs), sum(job[2].epochs for job in jobs)

    def is_quick(n: int) -> bool:
        recipe = jobs[n][2].published
        return not (recipe and recipe.backbone == "resnet18")

    order = sorted(range(len(jobs)), key=is_quick)  # so that no long job is left running alone
    done = workers.map("Training encoders", methods.train_encoder, [jobs[n] for n in order], epochs)
    return [entry for n in np.argsort(order) for entry in done[n]]


def _embed(
    ground: GroundTruth,
    others: dict[str, StoredEncoder],
    blended: str,
    settings: EvaluationSettings,
    folder: Path,
    workers: Workers,
) -> list[MethodVectors]:
    truths, seed = ground.truths, settings.seed
    tasks = [partial(methods.plain_baselines, folder, *each, seed) for each in truths.items()]
    for name, truth in truths.items():
        if name in others:
            workspace = Workspace(folder, name, "transfer")
            tasks.append(partial(methods.transfer_encoder, workspace, others[name], truth.windows))
    if len(truths) > 1:
        workspace, epochs = Workspace(folder, None, "fusion"), fusion_epochs(settings.own.epochs)
        tasks.append(partial(methods.blend_features, workspace, blended, truths, epochs, seed))
    return list(chain(*workers.map("Other methods", operator.call, [(task,) for task in tasks])))


def _score(
    entries: list[MethodVectors], ground: GroundTruth, seed: int, workers: Workers
) -> tuple[dict[str, dict[str, Scores]], dict[str, dict[str, float | None]]]:
    pairs = [(name, e) for name in ground.truths for e in entries if e.feature in (name, None)]
    tasks = [(ground.truths[name], entry.file, entry.budget, seed) for name, entry in pairs]
    scores: dict[str, dict[str, Scores]] = {name: {} for name in ground.truths}
    fused = []
    for (name, entry), (found, errors) in zip(
        pairs, workers.map("Scoring", scoring.score, tasks), strict=True
    ):
        scores[name][entry.method] = found
        if entry.method == "fusion":
            fused.append(errors)
    return scores, scoring.correlations(list(scores), fused) if fused else {}


def _hold_out(ground: GroundTruth, pixel_m: float) -> HoldOut:
    truth = next(iter(ground.truths.values()))
    return HoldOut(
        block_km=ground.split.block_px * pixel_m / 1000,
        held_out_blocks=int(ground.split.held_out.sum()),
        held_out_share=round(ground.held_out_share, 3),
        training_share=round(ground.training_share, 3),
        buffered=ground.split.buffered,
        test_cells=truth.tests,
        probe_cells=len(truth.cells) - truth.tests,
        queries=min(truth.tests, QUERIES),
        empty_queries={name: int(t.is_empty[:QUERIES].sum()) for name, t in ground.truths.items()},
    )
