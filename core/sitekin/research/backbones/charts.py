"""The charts of "How To Embed Matters", for any frame of figures."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from matplotlib.cbook import boxplot_stats
from plotly.graph_objects import Figure

from sitekin.render.colours import SERIES
from sitekin.research.backbones import FAMILY_LABELS, POOLING_LABELS, tables
from sitekin.research.backbones.report import BackboneReport
from sitekin.research.charts import as_label, new_figure, radar_chart

_MOST_RINGS = 4  # with more models, each family has a radar of its own
_LEGEND_BELOW = {"orientation": "h", "y": -0.2, "yanchor": "top"}


@dataclass(frozen=True, eq=False)
class Charts:
    """Draws one measure of some figures. Methods that give several charts give them by key."""

    figures: pd.DataFrame
    measure: str
    tag: str = ""
    """Text that ends each title."""

    @property
    def label(self) -> str:
        """The measure's label."""
        return tables.measures_of(self.figures)[self.measure]

    def radar(self, table: pd.DataFrame, subject: str, *, reach: float = 0) -> Figure:
        """A ring for each row of a table by task. Radars that share a reach share their scale."""
        top = 1.1 * max(0.1, reach, table.max().max())
        figure = radar_chart(
            table.clip(lower=0),
            f"{self.label}: {subject}{self.tag}",
            (0, top),
            tables.decimals(self.measure),
        )
        return figure.update_layout(title_subtitle_text="Negative scores are drawn at 0")

    def by_backbone(self) -> dict[str, Figure]:
        """Radars of the last layers under mean pooling."""
        rows = tables.last_layers(self.figures, "mean")
        groups = self._families(rows) if rows["model"].nunique() > _MOST_RINGS else {"all": rows}
        return {
            f"backbones-{family}": self.radar(
                tables.by_task(group, self.measure, "model"),
                f"{FAMILY_LABELS.get(family, 'Backbones')}, last layer, mean pooling"
                if group["family"].any()
                else "embeddings",
                reach=rows[self.measure].max(),
            )
            for family, group in groups.items()
        }

    def by_pooling(self) -> dict[str, Figure]:
        """Radars of the last layers under each pooling, averaged over a family's models."""
        by_family = {
            family: tables.by_task(group, self.measure, "pooling").rename(POOLING_LABELS)
            for family, group in self._families(tables.last_layers(self.figures)).items()
            if group["pooling"].nunique() > 1
        }
        reach = max((table.max().max() for table in by_family.values()), default=0)
        return {
            f"poolings-{family}": self.radar(
                table, f"Poolings of the last {FAMILY_LABELS[family]} layer", reach=reach
            )
            for family, table in by_family.items()
        }

    def by_layer(self, pooling: str = "mean", task: str | None = None) -> dict[str, Figure]:
        """Each family's curves, on a task or on average."""
        found = {}
        for family, group in self._families(self.figures).items():
            if not family:  # scored files and pairs of models have no layers
                continue
            curves = tables.layer_curves(group, self.measure, pooling, task)
            if len(curves) > 1:
                subject = f"{FAMILY_LABELS[family]}, {pooling} pooling, {task or 'all tasks'}"
                figure = self._curves(curves, f"{self.label} by layer: {subject}")
                figure.update_xaxes(
                    title="Stage (0 is the stem)" if family == "resnet" else "Block"
                )
                if not task:
                    figure.update_layout(title_subtitle_text="Negative scores count as 0")
                found[f"layers-{family}"] = figure
        return found

    def concatenations(self, report: BackboneReport) -> dict[str, Figure]:
        """The gains over the stronger part, and a radar of each concatenation and its parts."""
        if not (joined := tables.concatenations(report, self.figures, self.measure)):
            return {}
        bars = new_figure(f"{self.label}: gain of a concatenation over its stronger part", 460)
        for name, row in tables.gains(report, self.figures, self.measure).iterrows():
            bars.add_bar(x=list(map(as_label, row.index)), y=row.to_numpy(), name=as_label(name))
        bars.update_layout(showlegend=True, legend=_LEGEND_BELOW, xaxis_type="category")
        radars = {
            f"concatenation-{n}": self.radar(table, "A concatenation and its parts")
            for n, table in enumerate(joined.values())
        }
        return {"gains": bars, **radars}

    def spread(self) -> Figure:
        """A box over all embeddings for each task, with the best marked."""
        figure = new_figure(f"{self.label} of all embeddings{self.tag}", 460)
        groups = self.figures.groupby("task", sort=False)[self.measure]
        boxes = pd.DataFrame(boxplot_stats([values.to_numpy() for _, values in groups]))
        best = tables.best_by_task(self.figures, self.measure)
        names = {"median": "med", "lowerfence": "whislo", "upperfence": "whishi"}
        figure.add_box(
            x=best["task"].map(as_label),
            q1=boxes["q1"],
            q3=boxes["q3"],
            **{key: boxes[column] for key, column in names.items()},
            marker_color="#999999",
            showlegend=False,
        )
        for n, (name, rows) in enumerate(best.groupby("embedding", sort=False)):
            marker = {"symbol": "star", "size": 13, "color": SERIES[n % len(SERIES)]}
            x, y = rows["task"].map(as_label), rows[self.measure]
            figure.add_scatter(x=x, y=y, mode="markers", name=as_label(name), marker=marker)
        legend = "Whiskers reach 1.5 IQR; outliers are hidden; stars are the best"
        top = best[self.measure].max()
        if top > 0 and boxes["whislo"].min() < -top:  # one failed task would flatten the others
            figure.update_yaxes(range=[-top, 1.1 * top])
            legend += "; the axis is cut"
        return figure.update_layout(
            title_subtitle_text=legend,
            showlegend=True,
            legend=_LEGEND_BELOW,
            xaxis_type="category",
        )

    def _curves(self, curves: pd.DataFrame, title: str) -> Figure:
        figure, colour = new_figure(title, 440), -1
        for name, curve in curves.items():
            is_baseline = name.endswith("size-matched")
            if not is_baseline:  # a baseline has the colour of its model, which comes before it
                colour += 1
            figure.add_scatter(
                x=curve.dropna().index.tolist(),
                y=curve.dropna().tolist(),
                name=as_label(name),
                mode="lines+markers",
                line={
                    "color": SERIES[colour % len(SERIES)],
                    "dash": "dot" if is_baseline else None,
                },
            )
        figure.update_layout(showlegend=True, legend=_LEGEND_BELOW, xaxis_dtick=1)
        return figure.update_yaxes(title=self.label)

    @staticmethod
    def _families(rows: pd.DataFrame) -> Mapping[str, pd.DataFrame]:
        return dict(list(rows.groupby("family", sort=False)))
