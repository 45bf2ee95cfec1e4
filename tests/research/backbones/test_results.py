import json
import shutil
from pathlib import Path

import pytest

from sitekin.research.backbones import tables
from sitekin.research.backbones.benchmark import BACKBONES, TABLES, published_figures
from sitekin.research.backbones.charts import Charts
from sitekin.research.models.catalogue import GEO_MODELS


def test_the_papers_averages_follow_from_its_other_figures():
    found = tables.paper_tables(published_figures(), "mean")
    assert set(found["Mean pooling"].index) == set(GEO_MODELS)
    for pooling, text in TABLES.items():
        [table] = [table for name, table in found.items() if name.lower().startswith(pooling)]
        for model, *_, average in map(str.split, text.strip().splitlines()):
            assert table.loc[model, "Overall"] == pytest.approx(float(average), abs=0.0011)
    assert b"not measured here" in BACKBONES.paper.formats[".tex"].write(BACKBONES.paper.figures())


def test_radars_draw_negative_scores_at_zero_and_say_so():
    chart = Charts(published_figures(), "mean").by_backbone()["backbones-resnet"]
    [ring] = [ring for ring in chart.data if ring.name == "resnet-softcon"]
    assert ring.r[:3] == (0, 0, 0.725)
    assert "drawn at 0" in chart.layout.title.subtitle.text


def test_the_shipped_runs_are_whole():
    reports = {file.stem: BACKBONES.read(file) for file in BACKBONES.shipped(None)}
    assert (reports["eurosat"].samples, len(reports["eurosat"].tasks)) == (5000, 4)
    for report in reports.values():
        assert report.credit
        assert len(report.results) == len(report.embeddings) * len(report.tasks)


def test_runs_of_format_1_open_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("SITEKIN_HOME", str(tmp_path))
    shutil.unpack_archive(Path(__file__).parents[2] / "data" / "backbones-format-1.zip", tmp_path)
    stored = BACKBONES.runs()
    assert len(stored) == 2
    for run in stored:
        read = BACKBONES.read(run.result).model_dump(mode="json", exclude_unset=True)
        assert (run.state().status, read) == ("finished", json.loads(run.result.read_bytes()))
