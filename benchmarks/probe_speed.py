"""The probe beside NeuCo-Bench v1.1 on one core: CPU seconds a task, and how far the scores differ.

OMP_NUM_THREADS=1 python benchmarks/probe_speed.py CLONE_OF_NEUCO_BENCH

NeuCo-Bench also needs torchmetrics and scikit-optimize. Both sides read the same generated files,
and neither draws plots.
"""

import argparse
import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from sitekin import bench_probe
from sitekin.research.neuco.config import Config

SIZES = [(600, 64), (2000, 1024)]
REPEATS = 3
TASKS = ("a__regr", "b__cls")


def write_inputs(folder: Path, count: int, width: int) -> None:
    """Embeddings of 16 hidden factors, with a regression and a binary task on those."""
    random = np.random.default_rng(0)
    factors, ids = random.normal(size=(count, 16)), [f"s{n}" for n in range(count)]
    values = factors @ random.normal(size=(16, width)) + random.normal(size=(count, width))
    pd.DataFrame(values.round(4), pd.Index(ids, name="id")).to_csv(folder / "embeddings.csv")
    targets = factors[:, :2] + random.normal(0, 0.4, (count, 2))
    (folder / "labels").mkdir()
    for name, labels in zip(TASKS, [targets[:, 0], 1 * (targets[:, 1] > 0)], strict=True):
        table = pd.DataFrame({"id": ids, "label": labels})
        table.to_csv(folder / "labels" / f"{name}.csv", index=False)


def compare(folder: Path) -> tuple[float, float, float]:
    """Their median seconds a task, ours, and the largest difference in any split's score."""
    theirs = import_module("evaluation.evaluation")
    vars(theirs)["save_loss_curve"] = lambda _, out, task, **__: (out / task).mkdir(exist_ok=True)
    config = Config(output_fold_results=True).model_dump() | {"enable_plots": False}
    files = folder / "embeddings.csv", folder / "labels"
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        theirs.evaluate(*files, "reference", folder, "out", config)
        between = time.process_time()
        ours = bench_probe(*files)["tasks"]
        times.append([between - started, time.process_time() - between])
    differences = [
        np.subtract(json.loads(file.read_bytes())["q_t"], ours[file.parent.name]["split_scores"])
        for file in folder.glob("out/*/*/*_result.json")
    ]
    slow, fast = np.median(times, axis=0) / len(TASKS)
    return slow, fast, np.abs(differences).max()


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    sys.path.insert(0, str(parser.parse_args().clone / "benchmark"))
    print("| Embeddings | NeuCo-Bench | Sitekin | Times as fast | Largest difference |")
    print("| --- " * 5 + "|")
    for count, width in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(Path(scratch), count, width)
            theirs, ours, difference = compare(Path(scratch))
        times = f"{theirs:.1f} s | {ours:.3f} s | {theirs / ours:.0f}"
        print(f"| {count:,} × {width:,} | {times} | {difference:.1e} |", flush=True)


if __name__ == "__main__":
    main()
