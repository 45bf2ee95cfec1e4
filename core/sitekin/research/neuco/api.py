"""Scoring a file of embeddings by NeuCo-Bench's protocol."""

from pathlib import Path
from typing import Any

from sitekin.errors import InputError
from sitekin.research.neuco.evaluation import evaluate
from sitekin.research.neuco.exports import save_leaderboard, save_results
from sitekin.research.neuco.scoring import SEED
from sitekin.types import Progress

File = str | Path


def bench_probe(
    embeddings: File,
    labels: File,
    *,
    config: File | None = None,
    exclude: File | None = None,
    output_dir: File | None = None,
    method_name: str | None = None,
    phase: str = "results",
    leaderboard: bool = False,
    seed: int = SEED,
    on_progress: Progress | None = None,
) -> dict[str, Any]:
    """Tells how well a linear probe predicts each task from the embeddings.

    The arguments are the options of `sitekin bench probe`, and the result is what it prints as
    JSON.

    Raises:
        InputError: A file cannot be used.
    """
    if leaderboard and not output_dir:
        raise InputError("A leaderboard ranks the results in a folder. Name it with --output-dir.")
    if output := _path(output_dir):
        output.mkdir(parents=True, exist_ok=True)
    file, folder = Path(embeddings).expanduser(), Path(labels).expanduser()
    progress = on_progress or (lambda *_: None)
    found = evaluate(file, folder, _path(config), _path(exclude), seed, progress)
    document = found.to_dict()
    if output:
        document["folder"] = str(save_results(found, output, phase, method_name or file.stem))
        if leaderboard or found.config.update_leaderboard:
            board = save_leaderboard(output, phase, document["notes"])
            document["leaderboard"] = board.iloc[:, :4].to_dict("records")
    elif found.config.update_leaderboard:
        document["notes"].append("update_leaderboard needs a folder of results; see --output-dir.")
    return document


def _path(file: File | None) -> Path | None:
    return Path(file).expanduser() if file else None
