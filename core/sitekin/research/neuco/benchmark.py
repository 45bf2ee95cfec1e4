"""Scoring a file of embeddings by NeuCo-Bench's protocol, with that tool's folders of results."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors.numpy import save_file

from sitekin.errors import InputError
from sitekin.exports.files import csv_bytes, save_bytes, write_csv
from sitekin.research.neuco.evaluation import SubmissionScores, evaluate
from sitekin.research.neuco.scoring import SEED, TaskScores, rank, summarise
from sitekin.research.neuco.submission import Submission
from sitekin.research.neuco.tasks import Task
from sitekin.types import Progress

File = str | Path
_SUMMARY = "results_summary.json"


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


def file_name(text: str) -> str:
    """A name that is one file's on any system."""
    return re.sub(r"[^\w.+-]+", "_", text).strip("._") or "unnamed"


def save_results(found: SubmissionScores, output: Path, phase: str, method: str) -> Path:
    """Writes a new folder <output>/<phase>/<method>_<time>, and gives its path."""
    folder = _unused(output / _phase_folder(phase), f"{file_name(method)}_{_now()}")
    for outcome in found.outcomes:
        _save_task(found, outcome, folder / outcome.task.name)
    document = found.to_dict()
    summary = {
        "experiment": folder.name,
        "overall_q_score": document["overall"]["q"],
        "overall_acc_score": document["overall"]["mean"],
        "task_q_scores": {name: task["q"] for name, task in document["tasks"].items()},
        "task_acc_scores": {name: task["mean"] for name, task in document["tasks"].items()},
        "config": found.config.model_dump(),
    }
    _save_json(summary, folder / _SUMMARY)
    return folder


def save_leaderboard(output: Path, phase: str, notes: list[str]) -> pd.DataFrame:
    """Ranks all results of a phase, NeuCo-Bench's own too, and writes the table."""
    runs = pd.DataFrame(
        map(_summary, sorted((output / _phase_folder(phase)).glob(f"*/{_SUMMARY}")))
    )
    q_scores, others = runs.filter(regex="^q::"), runs.filter(regex="^acc::|^overall")
    ranks = rank(q_scores)
    if dropped := runs["experiment"].drop(ranks.index).tolist():
        notes.append(f"The leaderboard leaves out runs that lack a task: {', '.join(dropped)}.")
    board = pd.concat([runs["experiment"], ranks, q_scores, others], axis=1).loc[ranks.index]
    (folder := output / "leaderboards" / _phase_folder(phase)).mkdir(parents=True, exist_ok=True)
    write_csv(board, _unused(folder, f"leaderboard_{_now()}", ".csv"), encoding="utf-8")
    return board


def submission_csv(submission: Submission) -> bytes:
    """With every digit that float32 has."""
    return csv_bytes(pd.DataFrame(submission.values, submission.ids).reset_index(names="id"))


def save_labels(tasks: Iterable[Task], folder: Path) -> None:
    """A file for each task."""
    folder.mkdir(parents=True, exist_ok=True)
    for task in tasks:
        name = re.sub("_+", "_", file_name(task.name)), "cls" if task.is_binary else "regr"
        labels = pd.DataFrame({"id": task.ids, "label": task.labels})
        # NeuCo-Bench would take a byte-order mark for part of the first heading.
        write_csv(labels, folder / "{}__{}.csv".format(*name), encoding="utf-8")


def _phase_folder(phase: str) -> str:
    """NeuCo-Bench keeps spaces, and its earlier results must be found."""
    return " ".join(map(file_name, phase.split())) or file_name(phase)


def _save_task(found: SubmissionScores, outcome: TaskScores, folder: Path) -> None:
    from matplotlib.figure import Figure

    (curves := folder / "loss_curves").mkdir(parents=True)
    name, scores, training = outcome.task.name, summarise(outcome.best), found.config.probe_params
    result = {
        "q_stat": scores["q"],
        "mean_score": scores["mean"],
        "std_dev": scores["std"],
        "hyperparamaters": training.model_dump(include=set(type(training).model_fields)),  # sic
        "leak_free": summarise(outcome.leak_free),
    }
    if found.config.output_fold_results:
        result["q_t"] = outcome.best.tolist()
    _save_json(result, folder / f"{name}_result.json")
    for part, losses in {"train": outcome.train_losses, "validation": outcome.test_losses}.items():
        axes = (figure := Figure()).subplots()
        axes.plot(range(1, len(losses) + 1), losses, color="#0072b2", alpha=0.3)
        axes.set(xlabel="Epoch", ylabel=f"Each split's {part} loss", yscale="log")
        axes.set_title(name, parse_math=False)
        figure.savefig(curves / f"{name}_{part}_loss_curves.png")
    if (weights := outcome.weights) is not None:
        (folder / "probe").mkdir()
        state = {"linear.weight": weights[None, :-1], "linear.bias": weights[-1:]}
        save_file(state, folder / "probe" / "probe.safetensors")


def _summary(file: Path) -> dict[str, Any]:
    """A row of the leaderboard. Version 1.0 has only Q, under other keys."""
    try:
        stored = json.loads(file.read_bytes())
        q_scores = stored.get("task_q_scores") or stored["task_result"]
        return {
            "experiment": str(stored["experiment"]),
            **{f"q::{task}": float(q) for task, q in q_scores.items()},
            **{f"acc::{task}": mean for task, mean in stored.get("task_acc_scores", {}).items()},
            "overall_q_score": stored.get("overall_q_score", stored.get("overall_score")),
            "overall_acc_score": stored.get("overall_acc_score"),
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{file} is damaged. Remove its folder to rank the others.") from None


def _save_json(document: dict[str, Any], path: Path) -> None:
    save_bytes(json.dumps(document, indent=2).encode(), path)


def _now() -> str:
    return f"{datetime.now():%Y%m%d_%H%M%S}"


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """Two runs can end within one second."""
    paths = (folder / (f"{stem}_{n}{suffix}" if n > 1 else stem + suffix) for n in count(1))
    return next(path for path in paths if not path.exists())
