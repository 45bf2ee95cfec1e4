"""From NeuCo-Bench's files to outcomes, with a note on all that does not match up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sitekin.errors import InputError
from sitekin.research.neuco.config import Config, read_config
from sitekin.research.neuco.scoring import SEED, TaskScores, score_tasks, summarise
from sitekin.research.neuco.submission import Submission, read_excluded, read_submission
from sitekin.research.neuco.tasks import Task, read_tasks, scorable
from sitekin.types import Progress


@dataclass(frozen=True, eq=False)
class SubmissionScores:
    """One file of embeddings on all tasks."""

    config: Config
    dimensions: int
    samples: int
    outcomes: list[TaskScores]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `sitekin bench probe --json` prints."""
        tasks = {
            each.task.name: {
                "metric": each.metric,
                "rows": each.rows,
                **summarise(each.best),
                "leak_free": summarise(each.leak_free),
                "split_scores": each.best.tolist(),
            }
            for each in self.outcomes
        }
        overall = {key: float(np.mean([t[key] for t in tasks.values()])) for key in ("mean", "q")}
        sizes = {"dimensions": self.dimensions, "samples": self.samples}
        return {"tasks": tasks, "overall": overall, **sizes, "notes": self.notes}


def evaluate(
    embeddings: Path,
    labels: Path,
    config_file: Path | None,
    exclude_file: Path | None,
    seed: int = SEED,
    progress: Progress = lambda *_: None,
) -> SubmissionScores:
    """Reads the files, and scores each task."""
    if not 0 <= seed < 2**32:
        raise InputError("The seed must be a whole number from 0 to 4,294,967,295.")
    notes: list[str] = []
    config = read_config(config_file, notes) if config_file else Config()
    tasks = read_tasks(labels, notes, config.task_filter)
    excluded = read_excluded(exclude_file) if exclude_file else set()
    submission = read_submission(embeddings, notes)
    submission, tasks = _matched(submission, tasks, excluded, notes)
    tasks = scorable(_filtered(tasks, config.task_filter, notes), notes)
    outcomes: list[TaskScores] = []
    for outcome in score_tasks(submission, tasks, config, seed):
        outcomes.append(outcome)
        progress(f"Probing {embeddings.name}", len(outcomes), len(tasks))
    return SubmissionScores(
        config, submission.values.shape[1], len(submission.ids), outcomes, notes
    )


def _matched(
    submission: Submission, tasks: Sequence[Task], excluded: set[str], notes: list[str]
) -> tuple[Submission, list[Task]]:
    """The embeddings that have a label in any task, and the labels that have an embedding."""

    def note(what: str, ids: Sequence[str]) -> None:
        if ids:
            notes.append(f"{what}: {len(ids):,}, such as {ids[0]!r}.")

    def repeated(ids: Sequence[str]) -> list[str]:
        return [each for each, count in Counter(ids).items() if count > 1]

    ids = submission.ids
    if all(map(str.isdecimal, ids)):  # pandas and spreadsheets drop a number's leading zeros
        note("Ids whose leading zeros are ignored, and which NeuCo-Bench may drop", _padded(ids))
        ids, excluded = _unpadded(ids), set(_unpadded(list(excluded)))
        tasks = [replace(task, ids=_unpadded(task.ids)) for task in tasks]
    labelled, present = {each for task in tasks for each in task.ids}, set(ids)
    if not labelled & present:
        raise InputError(
            f"No embedding has a label. Their ids are like {ids[0]!r}, and the labels' are like "
            f"{min(labelled, default='')!r}."
        )
    usable = labelled & present - excluded
    note("Excluded embeddings", sorted(present & excluded))
    note("Ids to exclude that have no embedding", sorted(excluded - present))
    note("Embeddings without any label, which are left out", sorted(present - labelled - excluded))
    twice = "which can be in both training and test"
    note(f"Ids with several embeddings, {twice}", repeated([i for i in ids if i in usable]))
    for task in tasks:
        absent = [each for each in task.ids if each not in present and each not in excluded]
        note(f"{task.name}: labels without an embedding, which are left out", absent)
        note(f"{task.name}: ids with several labels, {twice}", repeated(task.among(usable).ids))
    kept = [n for n, each in enumerate(ids) if each in usable]
    matched = Submission([ids[n] for n in kept], submission.values[kept])
    return matched, [task.among(usable) for task in tasks]


def _padded(ids: Sequence[str]) -> list[str]:
    return [each for each in ids if each != "0" and each.startswith("0")]


def _unpadded(ids: Sequence[str]) -> list[str]:
    return [(each.lstrip("0") or "0") if each.isdecimal() else each for each in ids]


def _filtered(tasks: list[Task], names: list[str] | None, notes: list[str]) -> list[Task]:
    if names is None:
        return tasks
    known = [task.name for task in tasks]
    if not set(names) & set(known):
        raise InputError(f"task_filter names none of the tasks, which are {', '.join(known)}.")
    if unknown := [name for name in names if name not in known]:
        notes.append(f"task_filter names tasks that are not there: {', '.join(unknown)}.")
    return [task for task in tasks if task.name in names]
