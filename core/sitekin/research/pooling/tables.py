"""A report's figures as tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sitekin.research import documents, statistics
from sitekin.research.pooling import FITTED, POOLING_LABELS, PROBE_LABELS
from sitekin.research.pooling.report import PoolingReport
from sitekin.types import Floats

AVERAGE, GAP = "Average", "gap"
"""AVERAGE stands in the column source, and GAP in the column split."""
_PLAIN_FIELDS = {"macro_f1", "weighted_f1", "macro_precision", "macro_recall", "c", "probe_seconds"}
_KEY = ["source", "pooling", "probe", "split"]
COLUMNS = [*_KEY, "dimensions", "value", "low", "high", "gain", "gain_low", "gain_high"]
"""The columns of the figures. Values are in percent, and gains over mean pooling in points."""
LEGEND = (
    f"Accuracy in %. {documents.SHADING_LEGEND} "
    "The gap is the random split's accuracy less the spatial split's."
)


def figures_of(report: PoolingReport) -> pd.DataFrame:
    """A row for each accuracy and gap, with the AVERAGE of the poolings that all sources have."""
    hits: dict[tuple[str, str, str, str], Floats] = {}
    sizes = {(score.source, score.pooling): score.dimensions for score in report.results}
    for score in report.results:
        hits[score.source, score.pooling, score.probe, score.split] = score.is_right.astype(float)
    for _, pooling, probe, split in list(hits):
        keys = [(source, pooling, probe, split) for source in report.sources]
        if len(keys) > 1 and all(key in hits for key in keys):
            hits[AVERAGE, pooling, probe, split] = np.mean([hits[key] for key in keys], axis=0)

    def estimate(values: Floats) -> list[float]:
        return [
            values.mean(),
            *statistics.interval(statistics.resampled_means(values, report.seed)),
        ]

    rows = []
    for (source, pooling, probe, split), values in hits.items():
        size, gains = sizes.get((source, pooling)), values - hits[source, "mean", probe, split]
        rows.append([source, pooling, probe, split, size, *estimate(values), *estimate(gains)])
        random = hits.get((source, pooling, probe, "random"))
        if split == "spatial" and random is not None:
            gap = random.mean() - values.mean()
            interval = statistics.interval_of_gap(random, values, report.seed)
            rows.append([source, pooling, probe, GAP, size, gap, *interval, *[np.nan] * 3])
    figures = pd.DataFrame(rows, columns=COLUMNS)
    figures[COLUMNS[5:]] *= 100
    return figures


def overall_source(figures: pd.DataFrame) -> str:
    """The average, or the only source."""
    return AVERAGE if (figures["source"] == AVERAGE).any() else figures["source"].iloc[0]


def sources_of(figures: pd.DataFrame) -> list[str]:
    """All sources, after the average if there is one."""
    return list(dict.fromkeys([overall_source(figures), *figures["source"]]))


def hardest_split(figures: pd.DataFrame) -> str:
    """The spatial split, if there is one."""
    return "spatial" if (figures["split"] == "spatial").any() else "random"


def select(figures: pd.DataFrame, **wanted: str) -> pd.DataFrame:
    """The rows with these values."""
    return figures[(figures[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def paper_table(figures: pd.DataFrame, probe: str) -> pd.DataFrame:
    """As in the paper: the best pooling last, the fitted ones apart, the splits side by side."""
    table = select(figures, probe=probe).pivot(
        index="pooling", columns=["split", "source"], values="value"
    )
    overall = overall_source(figures)
    sources = sorted(figures["source"].unique(), key=lambda source: source == AVERAGE)
    wanted = [(split, source) for split in ("spatial", "random") for source in sources]
    table = table[[column for column in [*wanted, (GAP, overall)] if column in table]]
    table = table.sort_values((hardest_split(figures), overall), kind="stable")
    table = table.sort_index(key=lambda names: names.isin(FITTED), kind="stable")
    labels = POOLING_LABELS | {name: f"{POOLING_LABELS[name]} (fitted)" for name in FITTED}
    table.index = [labels[name] for name in table.index]
    table.columns = pd.MultiIndex.from_tuples(
        ("Gap" if split == GAP else f"{split.capitalize()} split", source)
        for split, source in table
    )
    return table


def detail_table(
    report: PoolingReport, figures: pd.DataFrame, source: str, probe: str
) -> pd.DataFrame:
    """As text: each pooling's accuracies with their intervals, its gain, its size and its time."""
    split = hardest_split(figures)
    scores = {
        score.pooling: score
        for score in report.results
        if (score.source, score.probe, score.split) == (source, probe, split)
    }
    rows = []
    for pooling, group in select(figures, source=source, probe=probe).groupby(
        "pooling", sort=False
    ):
        found = group.set_index("split")
        row = {"Pooling": POOLING_LABELS[pooling]}
        for name in found.filter(["random", "spatial", GAP], axis=0).index:
            row[name.capitalize()] = "{:z.1f} ({:z.1f} to {:z.1f})".format(
                *found.loc[name, ["value", "low", "high"]]
            )
        gain = "{:+z.1f} ({:z.1f} to {:z.1f})".format(*found.loc[split, COLUMNS[-3:]])
        row[f"Over mean, {split}"] = "" if pooling == "mean" else gain
        if score := scores.get(pooling):
            time = report.sources[source].times[pooling]
            row |= {
                "p": _p_value(score.versus_mean.p_value) if score.versus_mean else "",
                "Macro F1": f"{100 * score.macro_f1:.1f}",
                "Size": f"{score.dimensions:,}",
                "ms a chip": f"{time.ms_per_chip:.2f}",
                "Fit s": "" if time.fit_seconds is None else f"{time.fit_seconds:.1f}",
                "Probe s": f"{score.probe_seconds:.1f}",
            }
        rows.append(row)
    return pd.DataFrame(rows)


def _p_value(chance: float) -> str:
    return "<0.001" if chance < 0.001 else f"{chance:.3f}"


def class_table(report: PoolingReport, source: str, probe: str, split: str) -> pd.DataFrame:
    """Each pooling's accuracy in percent on each class that has test chips."""
    sources = list(report.sources) if source == AVERAGE else [source]
    scores = [
        s for s in report.results if s.source in sources and (s.probe, s.split) == (probe, split)
    ]
    rows = {}
    for pooling, label in POOLING_LABELS.items():
        shares = [score.class_accuracy for score in scores if score.pooling == pooling]
        if len(shares) == len(sources):
            rows[label] = 100 * np.array(shares, float).mean(axis=0)
    return pd.DataFrame(rows, report.classes).dropna().T


def confusion_table(
    report: PoolingReport, source: str, pooling: str, probe: str, split: str
) -> pd.DataFrame:
    """Test chips by true class (rows) and predicted class. The AVERAGE adds up all sources."""
    counts = [
        score.confusion
        for score in report.results
        if source in (score.source, AVERAGE)
        and (score.pooling, score.probe, score.split) == (pooling, probe, split)
    ]
    return pd.DataFrame(np.sum(counts, axis=0), report.classes, report.classes)


def flat_table(report: PoolingReport) -> pd.DataFrame:
    """Everything about each score in one row, with shares from 0 to 1 as in the JSON."""
    gaps = {(gap.source, gap.pooling, gap.probe): gap for gap in report.gaps}
    rows = []
    for score in report.results:
        row = {"dataset": report.dataset, **{name: getattr(score, name) for name in _KEY}}
        row |= {"dimensions": score.dimensions, "accuracy": score.accuracy}
        row["accuracy_low"], row["accuracy_high"] = score.interval
        gain, gap = score.versus_mean, gaps.get((score.source, score.pooling, score.probe))
        row |= zip(
            ["over_mean", "over_mean_low", "over_mean_high", "p_value"],
            [gain.difference, *gain.interval, gain.p_value] if gain else [None] * 4,
            strict=True,
        )
        if gap:
            row["gap"], row["gap_low"], row["gap_high"] = gap.gap, *gap.interval
        row |= score.model_dump(include=_PLAIN_FIELDS)
        row |= report.sources[score.source].times[score.pooling].model_dump()
        row |= {f"class_{c}": a for c, a in zip(report.classes, score.class_accuracy, strict=True)}
        rows.append(row)
    return pd.DataFrame(rows)


def table_html(figures: pd.DataFrame, probe: str) -> str:
    """One of the paper's two shaded tables."""
    table = paper_table(figures, probe)
    return documents.shaded_html(table, _gap_columns(table))


def comparison_html(runs: Mapping[str, pd.DataFrame]) -> str:
    """One source and probe of each of some runs, side by side."""
    parts = {
        name: rows.pivot(index="pooling", columns="split", values="value")
        .filter(["spatial", "random", GAP])
        .rename(columns=str.capitalize)
        .rename_axis(columns=None)
        for name, rows in runs.items()
    }
    table = pd.concat(parts, axis=1).filter(POOLING_LABELS, axis=0).rename(POOLING_LABELS)
    return documents.shaded_html(table.rename_axis(None), _gap_columns(table))


def tables_latex(figures: pd.DataFrame, subject: str) -> bytes:
    """The paper's shaded table for each probe."""
    parts = [documents.LATEX_NEEDS]
    for probe in figures["probe"].unique():
        table = paper_table(figures, probe)
        caption = f"{PROBE_LABELS[probe]}. {subject} {LEGEND}"
        parts.append(documents.shaded_latex(table, caption, _gap_columns(table)))
    return "\n".join(parts).encode()


def _gap_columns(table: pd.DataFrame) -> list[tuple[str, str]]:
    return [column for column in table if "Gap" in column]
