"""A backbone benchmark's figures as tables, whether measured or published."""

import pandas as pd

from sitekin.research import documents
from sitekin.research.backbones import MEASURES, POOLING_LABELS, SIZE_MATCHED
from sitekin.research.backbones.report import BackboneReport
from sitekin.research.neuco.scoring import rank

OVERALL = "Overall"


def figures_of(report: BackboneReport) -> pd.DataFrame:
    """A row for each embedding and task, with a column for each of MEASURES."""
    designs = {design.name: design for design in report.embeddings}
    rows = []
    for result in report.results:
        design, model = designs[result.embedding], report.models.get(result.model)
        rows.append(
            {
                **result.model_dump(exclude={"leak_free", "r2"}),
                **{f"leak_free_{key}": value for key, value in result.leak_free},
                "dimensions": design.dimensions,
                "family": model.family if model else "",
                "is_last": not design.parts and (not model or result.layer == model.last),
            }
        )
    return pd.DataFrame(rows).astype({"layer": "Int64"})


def measures_of(figures: pd.DataFrame) -> dict[str, str]:
    """The labels of the measures that some figures have."""
    metric = " or ".join({"r2": "R²", "f1": "F1"}[each] for each in figures["metric"].unique())
    return {key: label.replace("R²", metric) for key, label in MEASURES.items() if key in figures}


def by_task(figures: pd.DataFrame, measure: str, rows: str = "embedding") -> pd.DataFrame:
    """A column for each task, and a row for each value of a column, averaged over the rest."""
    table = figures.pivot_table(measure, rows, "task", sort=False)
    return table.rename_axis(index=None, columns=None)


def with_overall(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column of the mean over the tasks, and the best row last."""
    overall = table.mean(axis=1, skipna=False).rename(OVERALL)
    return pd.concat([table, overall], axis=1).loc[overall.sort_values().index]


def last_layers(figures: pd.DataFrame, pooling: str | None = None) -> pd.DataFrame:
    """The figures of each model's last layer. A scored file counts as mean pooling."""
    rows = figures[figures["is_last"]].replace({"pooling": {"": "mean"}})
    return rows[rows["pooling"] == pooling] if pooling else rows


def paper_tables(figures: pd.DataFrame, measure: str) -> dict[str, pd.DataFrame]:
    """For each pooling, the last layer of each model on each task."""
    return {
        f"{label} pooling": with_overall(by_task(rows, measure, "model"))
        for pooling, label in POOLING_LABELS.items()
        if len(rows := last_layers(figures, pooling))
    }


def layer_curves(
    figures: pd.DataFrame, measure: str, pooling: str, task: str | None
) -> pd.DataFrame:
    """A row for each layer, and a column for each model and size-matched baseline.

    Without a task, negative scores count as 0 in the average, as in the paper.
    """
    rows = figures[figures["task"] == task] if task else figures
    values = rows[measure] if task else rows[measure].clip(lower=0)
    columns: dict[str, pd.Series] = {}
    for (model, pooled), group in values.groupby([rows["model"], rows["pooling"]], sort=False):
        curve = group.groupby(rows["layer"]).mean()
        if pooled == pooling:
            columns[model] = curve
        elif (pooled, pooling) == (SIZE_MATCHED, "mean"):  # it ends where it is the last layer
            columns[f"{model}, size-matched"] = pd.concat([curve, columns[model].tail(1)])
    return pd.DataFrame(columns).sort_index()


def concatenations(
    report: BackboneReport, figures: pd.DataFrame, measure: str
) -> dict[str, pd.DataFrame]:
    """For each concatenation, a table with its parts' rows and then its own."""
    table = by_task(figures, measure)
    return {
        design.name: table.loc[[*(part.name for part in design.parts), design.name]]
        for design in report.embeddings
        if design.parts
    }


def gains(report: BackboneReport, figures: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each concatenation less its stronger part: on each task, and on their mean."""
    found = {}
    for name, table in concatenations(report, figures, measure).items():
        scores = pd.concat([table, table.mean(axis=1).rename(OVERALL)], axis=1)
        found[name] = scores.iloc[-1] - scores.iloc[:-1].max()
    return pd.DataFrame(found).T


def leaderboard(report: BackboneReport, figures: pd.DataFrame) -> pd.DataFrame:
    """NeuCo-Bench's ranking, with each embedding's size and its means over the tasks."""
    ranks = rank(by_task(figures, "q"))
    means = figures.groupby("embedding")[[*MEASURES, "dimensions"]].mean().loc[ranks.index]
    board = pd.DataFrame({"Rank": ranks["aggregated_rank"], "Embedding": ranks.index})
    board["Weighted rank"] = ranks["weighted_score"].round(2)
    for measure, label in measures_of(figures).items():
        board[label] = means[measure].round(decimals(measure))
    board["Dimensions"] = means["dimensions"].astype(int)
    if report.sample_bytes:
        board["Compression"] = (report.sample_bytes / (4 * means["dimensions"])).round(1)
    return board.reset_index(drop=True)


def best_by_task(figures: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The rows of each task's best embedding."""
    return figures.loc[figures.groupby("task", sort=False)[measure].idxmax()]


def best_table(figures: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each task's best model, layer and pooling."""
    best, labels = best_by_task(figures, measure), measures_of(figures)
    columns = {key: key.capitalize() for key in ("task", "model", "layer", "pooling", "dimensions")}
    rounded = best.round({key: decimals(key) for key in labels})
    return rounded[[*columns, *labels]].rename(columns=columns | labels)


def decimals(measure: str) -> int:
    """How many decimals a measure is shown with."""
    return 1 if measure.endswith("q") else 3


def tables_latex(figures: pd.DataFrame, subject: str) -> bytes:
    """The paper's tables of last layers, for each measure."""
    parts = [documents.LATEX_NEEDS]
    for measure, label in measures_of(figures).items():
        for name, table in paper_tables(figures, measure).items():
            caption = f"{label}, last layer, {name}. {subject} {documents.SHADING_LEGEND}"
            parts.append(documents.shaded_latex(table, caption, decimals=decimals(measure)))
    return "\n".join(parts).encode()
