import json
import re

import pandas as pd
import pytest
from safetensors.numpy import load_file

from sitekin import InputError, bench_probe
from tests.commands import call


def probe(folder, **options):
    config = folder / "config.yaml"
    return bench_probe(folder / "embeddings.csv", folder / "labels", config=config, **options)


def edit(file, change):
    file.write_bytes(change(file.read_text()).encode())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("id", "ID"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "Exported today\n\n" + text.replace(",", "\t") + "\n\t\t\n",
        lambda text: re.sub(r"(s\d{4})", r"\1.zarr.zip", text).replace(",", ", "),
        lambda text: re.sub(r"s(\d{4})", r"\1", text),
        lambda text: "".join(f"{n or ''},{row}\n" for n, row in enumerate(text.splitlines())),
    ],
)
def test_files_score_the_same_however_they_were_saved(files, change):
    expected = probe(files)["tasks"]
    for file in files.rglob("*.csv"):
        edit(file, change)
    assert probe(files)["tasks"] == expected


def test_dimensions_are_taken_in_numeric_order_and_other_columns_are_noted(files):
    expected = probe(files)["tasks"]
    table = pd.read_csv(files / "embeddings.csv", dtype=str).assign(region="Alps")
    table[sorted(table)].to_csv(files / "embeddings.csv", index=False)
    found = probe(files)
    assert found["tasks"] == expected
    assert "embeddings.csv: columns that are no dimensions: 1 (region)." in found["notes"]


def test_what_neuco_bench_passes_over_is_reported(files):
    table = pd.read_csv(files / "embeddings.csv", dtype=str, index_col="id")
    table.loc["s0001", ["3", "4"]] = "0"
    table.drop("s0002").to_csv(files / "embeddings.csv")
    (exclude := files / "exclude.txt").write_text("s0005\n\nnowhere\n")
    expected = probe(files, exclude=exclude)["tasks"]
    table.loc["s0001", ["3", "4"]] = "", "oops"
    table.rename({"s0002": "stray"}).to_csv(files / "embeddings.csv")
    found = probe(files, exclude=exclude)
    assert (found["tasks"], found["tasks"]["cover"]["rows"]) == (expected, 598)
    assert {
        "embeddings.csv: cells without a number are taken as 0: 2, from column 3 of s0001.",
        "Excluded embeddings: 1, such as 's0005'.",
        "Ids to exclude that have no embedding: 1, such as 'nowhere'.",
        "Embeddings without any label, which are left out: 1, such as 'stray'.",
        "cover: labels without an embedding, which are left out: 1, such as 's0002'.",
        "heat: rows without a label: 25, from line 61.",
    } <= set(found["notes"])


def test_a_repeated_id_is_kept_twice_and_reported(files):
    edit(files / "embeddings.csv", lambda text: text + text.splitlines()[1])
    found = probe(files)
    assert found["tasks"]["cover"]["rows"] == 601
    assert "Ids with several embeddings" in found["notes"][-1]


def test_a_config_of_the_first_version_and_a_task_filter(files):
    expected = probe(files)["tasks"]["biomass"]
    (files / "config.yaml").write_text(
        "K_folds: 3\nepochs: 4\nlearning_rate: 1e-2\ntask_filter: [biomass, gone]\nepoks: 1\n"
    )
    found = probe(files)
    assert found["tasks"] == {"biomass": expected}
    assert "unused: epoks" in found["notes"][0]
    assert "not there: gone" in found["notes"][-1]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("embeddings.csv", lambda text: text.replace("id,", "name,"), "no header"),
        ("embeddings.csv", lambda text: text.replace("\ns", "\nt"), "No embedding has a label"),
        ("embeddings.csv", lambda text: text.replace("-3.5349", "inf"), "column 0 of s0382"),
        ("embeddings.csv", lambda text: text.replace("-3.5349", "-3,5"), "more values than"),
        ("embeddings.csv", lambda text: text.replace(".", "'"), "Most cells"),
        ("embeddings.csv", lambda text: text.split()[0], "no embeddings"),
        ("labels/cover__regr.csv", lambda text: text + "s0001,12 m\n", "line 602: '12 m'"),
        ("labels/cover__regr.csv", lambda text: text + 's0001,"1,200"\n', "thousands or decimals"),
        ("labels/cover__regr.csv", lambda text: text[:100], "needs 11"),
        ("labels/water__cls.csv", lambda text: text + "s0001,2\n", "must have two"),
        ("labels/water__cls.csv", lambda text: text.replace(",1", ",0"), "are the same"),
        ("config.yaml", lambda text: text.replace("linear", "svm"), "SVM"),
        ("config.yaml", lambda text: text.replace("4", "many"), "probe_params.epochs"),
        ("config.yaml", lambda text: text + "embedding_dim: 8", "have 64 dimensions"),
        ("config.yaml", lambda text: text.replace("0.01", "1e30"), "diverged"),
        ("config.yaml", lambda text: text + "a: [", "not YAML"),
    ],
)
def test_what_cannot_be_scored_names_its_cause(files, name, change, message):
    edit(files / name, change)
    with pytest.raises(InputError, match=message):
        probe(files)


def test_the_command_writes_neuco_benchs_files_and_ranks_its_runs_too(files):
    edit(files / "config.yaml", lambda text: text + "output_fold_results: yes\nstore_probes: on\n")
    (old := files / "out" / "dev" / "old").mkdir(parents=True)
    scores = dict.fromkeys(["biomass", "cover", "heat", "water"], -9)
    (old / "results_summary.json").write_text(
        json.dumps({"experiment": "old", "task_result": scores})
    )
    options = "--submission_file embeddings.csv --annotation_path labels --config config.yaml"
    more = "--output_dir out --phase dev --method_name ../mine --leaderboard"
    printed = json.loads(
        call("bench", "probe", *f"{options} {more} --json".split(), cwd=files).stdout
    )

    [folder] = (files / "out" / "dev").glob("mine_*")
    summary = json.loads((folder / "results_summary.json").read_bytes())
    assert summary["task_q_scores"] == {name: t["q"] for name, t in printed["tasks"].items()}
    heat = json.loads((folder / "heat" / "heat_result.json").read_bytes())
    assert heat["q_t"] == printed["tasks"]["heat"]["split_scores"]
    assert heat["hyperparamaters"] == {"batch_size": 64, "epochs": 4, "learning_rate": 0.01}
    assert len(list(folder.glob("heat/loss_curves/*.png"))) == 2
    assert load_file(folder / "heat/probe/probe.safetensors")["linear.weight"].shape == (1, 64)
    board = pd.read_csv(*(files / "out/leaderboards/dev").iterdir())
    assert board["experiment"].tolist() == [folder.name, "old"]
    assert {"weighted_score", "q::heat", "acc::heat", "overall_q_score"} < set(board)
    table = call("bench", "probe", *f"{options} {more}".split(), cwd=files).stdout
    assert f"{printed['tasks']['heat']['q']:.2f}" in table


def test_one_gap_among_decimal_commas_costs_one_cell(files):
    edit(files / "embeddings.csv", lambda text: re.sub(r"(?<=s0001,)[^,]+", "0", text))
    expected = probe(files)["tasks"]
    edit(files / "embeddings.csv", lambda text: text.replace(",", ";").replace(".", ","))
    edit(files / "embeddings.csv", lambda text: text.replace("s0001;0;", "s0001;NA;"))
    assert probe(files)["tasks"] == expected


def test_a_task_of_other_samples_is_left_out_with_a_note(files):
    expected = probe(files)["tasks"]
    (files / "labels" / "abroad__regr.csv").write_text("id,label\nx,1\ny,2\n")
    found = probe(files)
    assert found["tasks"] == expected
    assert "Tasks whose labels match no sample are left out: abroad." in found["notes"]
