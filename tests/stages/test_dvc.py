"""The real dvc.yaml on a tiny profile, with a real MLflow store."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from functools import partial, reduce

import mlflow
import pandas as pd
import psutil
import pytest
import yaml
from demo import change_params, create_project
from dvc.repo import Repo
from dvc.utils.hydra import apply_overrides
from scipy.stats import gmean
from support import ROOT, credit_table, environment, quick, run, wait_until

from benchmarks.reliability.loopback import loopback_cluster
from piper_automl import PiperError, Structure
from piper_automl.stages.grammars import PAPER
from piper_automl.stages.project import run_stage
from piper_automl.stages.register import register
from piper_automl.stages.results import read_results
from piper_automl.stages.surrogates import left_out_with, trained_without
from piper_automl.surrogate.by_name import load_surrogate

OWN = {"source": "credit.csv", "target": "class"}
TINY = {
    "datasets": ["sklearn:iris", OWN],
    "sample": {"structures": 4, "shared": 2, "grammar": {"name": "paper", "max_operators": 3}},
    "labels": {"trials": 4, "random_trials": 3, "folds": 2},
    "forest": {"n_estimators": 5, "min_samples_leaf": 1},
    "record": {"candidates": 5, "datasets": ["sklearn:iris", {**OWN}]},
    "families": {
        "sample": {"structures": 4, "shared": ["N>boosting", "scale>linear", "(N&words)>neighbours"]},
        "labels": {"trials": 2, "random_trials": 2, "folds": 2},
        "forest": {"n_estimators": 5, "min_samples_leaf": 1},
        "forests": {"families": {}},
    },
    "searches": {
        "seconds": 2,
        "seeds": [0],
        "datasets": ["sklearn:wine", {**OWN}],
        "variants": {"piper": {}, "random": {"surrogate": "random"}},
    },
    "replay": {"seconds": [0.2, 1]},
    "variants": {"learned": {"settings": {"n_estimators": 5, "min_samples_leaf": 1}}},
    "folder": ".",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    create_project(folder, TINY)
    X, y = credit_table()
    X.assign(**{"class": y}).to_csv(folder / "credit.csv", index=False)
    run("dvc", "repro", cwd=folder)
    return folder


@pytest.fixture
def clone(built, tmp_path):
    """What git would hold: no cached table and no store."""
    return shutil.copytree(
        built, tmp_path / "clone", ignore=shutil.ignore_patterns("raw", "mlflow.db", "mlruns", "tmp")
    )


def stage(name, folder, *arguments, **options):
    return run(sys.executable, "-m", f"piper_automl.stages.{name}", *arguments, cwd=folder, **options)


def contents(folder, *patterns):
    return {path.relative_to(folder): path.read_bytes() for pattern in patterns for path in folder.glob(pattern)}


def results_without_cost(folder):
    def without_cost(record):
        return {name: value for name, value in record.items() if name != "cost"}

    files = contents(folder, "data/results/*.jsonl").items()
    return {path: [json.loads(line, object_hook=without_cost) for line in text.splitlines()] for path, text in files}


def test_the_meta_dataset_describes_the_rows_that_were_optimized_on(built):
    rows = pd.read_csv(built / "data/meta_dataset.csv")
    assert rows.groupby("dataset")["structure"].nunique().to_dict() == {"credit": 4, "iris": 4}
    assert rows.groupby("dataset")["rows"].first().to_dict() == {"credit": 168, "iris": 105}
    assert rows["shared"].sum() >= 4 and rows["accuracy"].between(0.6, 1).all()
    assert (rows[["log_loss", "cost"]] > 0).all(axis=None)
    assert rows["length"].tolist() == [Structure.parse(text).length for text in rows["structure"]]


def test_the_label_comes_from_the_trial_that_validation_chose(built):
    for result in results_without_cost(built).popitem()[1][1:]:
        chosen = result["trials"][result["chosen_by"]["accuracy"]["trial"]]
        assert chosen["accuracy"] == max(trial["accuracy"] for trial in result["trials"])


def test_a_left_out_dataset_is_predicted_from_the_other_alone(built):
    left_out = pd.read_csv(built / "models/paper/left_out.csv").set_index("dataset")
    for own, other in (("iris", "credit"), ("credit", "iris")):
        seen = left_out.loc[other, "measured"]
        assert left_out.loc[own, "predicted"].between(seen.min() - 1e-5, seen.max() + 1e-5).all()


def test_both_aliases_load_and_guide_a_search(built, credit, monkeypatch):
    monkeypatch.chdir(built)
    for alias, file in {"paper": "surrogate.npz", "champion": "champion.npz"}.items():
        packaged = load_surrogate(f"src/piper_automl/surrogate/packaged/{alias}.npz")[0]
        model = quick(structure=None, search="piper", surrogate=f"models:/piper-surrogate@{alias}").fit(*credit)
        assert model.surrogate_.digest == packaged.digest == load_surrogate(f"models/{file}")[0].digest
        assert model.score(*credit) > 0.8


def test_each_heuristic_and_mark_is_a_run_that_reads_well(built):
    client = mlflow.MlflowClient(f"sqlite:///{built}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("piper-heuristics").experiment_id])
    by_name = {each.info.run_name: each.data for each in runs}
    assert sorted(by_name) == ["learned", "oracle", "paper", "portfolio", "random"]
    ours, theirs = (
        pd.read_csv(built / "models" / path, index_col="dataset")
        for path in ("heuristics/learned/losses.csv", "portfolio/portfolio.csv")
    )
    assert by_name["learned"].metrics["loss_ratio"] == pytest.approx(gmean(ours / theirs, axis=None), abs=1e-4)
    version = client.get_model_version_by_alias("piper-surrogate", "champion")
    assert (
        version.tags["variant"] == "families" and "credit" in version.tags["tables"] and "iris" in version.description
    )
    for each in runs:
        assert "2 datasets" in each.data.tags["mlflow.note.content"] and len(each.data.metrics) <= 5
        assert "loss_against_time.png" in {artifact.path for artifact in client.list_artifacts(each.info.run_id)}


def test_a_structure_of_families_is_labelled_within_them_and_against_the_tables_best(built):
    rows = pd.read_csv(built / "data/families/meta_dataset.csv")
    for name, own in rows.groupby("dataset"):
        assert list(own["structure"][:3]) == ["N>boosting", "scale>linear", "N>neighbours"] and len(own) == 4
        assert list(own["quality"]) == pytest.approx(list(own["test_loss"].min() / own["test_loss"]), rel=1e-4)
        _, results = read_results(built / f"data/families/results/{name}.jsonl")
        assert {trial["steps"][-1][0] for trial in results[0]["trials"]} == {"LightGBM"}
        assert [trial["steps"][-1][0] for trial in results[1]["trials"]] == ["LogisticRegression", "SparseLinear"]
    assert {"length", "unions", "ends_in_linear", "one_nn.mean", "probe_linear_lag"} <= set(rows.columns)


def searches_in(folder):
    """The parent runs by variant, and the child runs."""
    client = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("piper-searches").experiment_id])
    children = [each for each in runs if "mlflow.parentRunId" in each.data.tags]
    return {each.data.params["variant"]: each for each in runs if each not in children}, children


def test_each_variant_is_a_parent_run_and_each_search_its_child(built):
    parents, children = searches_in(built)
    losses = pd.DataFrame([each.data.params | each.data.metrics for each in children]).set_index(["variant", "dataset"])
    assert len(children) == 4 and set(losses["seed"]) == {"0"} and all(map(Structure.parse, losses["structure"]))
    for child in children:
        variant, dataset = child.data.params["variant"], child.data.params["dataset"]
        assert child.data.tags["mlflow.parentRunId"] == parents[variant].info.run_id
        assert child.info.run_name == f"{variant} on {dataset}, seed 0"
    ratio = gmean((losses["test_loss"]["piper"] + 0.001) / (losses["test_loss"]["random"] + 0.001))
    assert parents["piper"].data.metrics["loss_ratio"] == pytest.approx(ratio)
    assert json.loads((built / "models/searches/piper.json").read_text())["loss_ratio"] == round(ratio, 3)
    (winner,) = (each for each in parents.values() if each.info.run_name.startswith("Winner"))
    assert winner.data.metrics["loss_ratio"] == pytest.approx(min(ratio, 1))
    artifacts = mlflow.MlflowClient(f"sqlite:///{built}/mlflow.db").list_artifacts(winner.info.run_id)
    assert [each.path for each in artifacts] == ["loss_against_time.png"]


@pytest.mark.slow
def test_a_change_to_the_family_forest_marks_its_searches_and_a_new_variant_costs_only_its_own(clone):
    table, before = (clone / "credit.csv").rename(clone / "away.csv"), contents(clone, "data/searches/*")
    change_params(clone, {"families": {"forest": {"n_estimators": 7}}})
    printed = run("dvc", "repro", cwd=clone).stderr
    assert "2 results are out of date" in printed and "0 searches to run" in printed
    assert contents(clone, "data/searches/*") == before
    tags = {name: each.data.tags["up_to_date"] for name, each in searches_in(clone)[0].items()}
    assert tags == {"piper": "false", "random": "true"}

    table.rename(clone / "credit.csv")
    variants = TINY["searches"]["variants"] | {"fixed": {"structure": "(N&words)>linear"}}
    change_params(clone, {"searches": {"variants": variants}})
    assert "2 searches to run" in run("dvc", "repro", cwd=clone).stderr
    assert before.items() < contents(clone, "data/searches/*").items()
    parents, children = searches_in(clone)
    assert len(parents) == 3 and len(children) == 6
    assert {each.data.params["structure"] for each in children if each.data.params["variant"] == "fixed"} == {
        "N>linear"
    }

    change_params(clone, {"searches": {"repeat_outdated": True}})
    assert "2 searches to run" in run("dvc", "repro", "compare", cwd=clone).stderr
    assert json.loads((clone / "models/searches/piper.json").read_text())["up_to_date"]


def test_a_surrogate_is_trained_again_without_a_table_that_it_is_judged_on(built, monkeypatch):
    monkeypatch.chdir(built)
    params = yaml.safe_load((built / "params.yaml").read_text())
    for name in ("families", "paper"):
        assert trained_without(name, left_out_with("credit", params), params).datasets == ["iris"]


@pytest.mark.slow
@pytest.mark.parametrize("where", [["--temp"], []], ids=["temporary folder", "workspace"])
def test_an_experiment_is_logged_in_the_projects_store_and_promotes_nothing(clone, where):
    def standing():
        client = mlflow.MlflowClient(f"sqlite:///{clone}/mlflow.db")
        aliases = client.get_registered_model("piper-surrogate").aliases
        return aliases, len(client.search_model_versions()), contents(clone, "src/**/*.npz", "src/**/*.json")

    shutil.copy(ROOT / ".gitignore", clone)
    shutil.copy(ROOT / ".dvc/config", clone / ".dvc")
    (clone / ".dvc/.gitignore").write_text("/tmp\n/cache\n")
    identity = {
        f"GIT_{role}_{part}": "test@example.org" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    run("git", "init", "--quiet", cwd=clone)
    run("dvc", "repro", cwd=clone)
    run("git", "add", ".", cwd=clone)
    run("git", "commit", "--quiet", "--message", "Start", cwd=clone, **identity)
    before = standing()

    run("dvc", "exp", "run", *where, "--name", "few-trees", "-S", "forest.n_estimators=2", cwd=clone, **identity)
    client = mlflow.MlflowClient(f"sqlite:///{clone}/mlflow.db")
    experiment = client.get_experiment_by_name("piper-surrogate").experiment_id
    (logged,) = client.search_runs([experiment], "tags.dvc_experiment = 'few-trees'")
    assert logged.data.params["forest.n_estimators"] == "2" and standing() == before
    assert len(load_surrogate(client.download_artifacts(logged.info.run_id, "surrogate.npz"))[0].forest.roots) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("aliases: [paper]", "aliases: [paper, champion]", "Take `champion` out of register.aliases"),
        ("n_jobs: -1", "n_jobs: &all -1\nmine: *all", "YAML alias *all"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, monkeypatch, capsys, old, new, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text((ROOT / "params.yaml").read_text().replace(old, new))
    with pytest.raises(SystemExit):
        run_stage(partial(register, PAPER))
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_mlflow_itself_loads_the_surrogate(built):
    script = """
import mlflow, pandas
print(mlflow.pyfunc.load_model("models:/piper-surrogate@paper").predict(pandas.read_csv("data/meta_dataset.csv")).mean())
"""
    mean = pd.read_csv(built / "data/meta_dataset.csv")["accuracy"].mean()
    assert float(run(sys.executable, "-c", script, cwd=built).stdout) == pytest.approx(mean, abs=0.03)


def test_a_model_that_is_not_found_names_the_store(built, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{built}/mlflow.db")
    with pytest.raises(PiperError, match=f"models:/piper-surrogate@absent from the MLflow store sqlite:///{built}"):
        load_surrogate("models:/piper-surrogate@absent")


def test_a_clone_registers_without_tables_and_changes_no_file(clone):
    (clone / "credit.csv").unlink()
    committed = (
        "dvc.lock",
        "data/*.*",
        "data/re*/*",
        "data/searches/*",
        "data/families/**/*.*",
        "models/**/*.*",
        "src/**/*.npz",
        "src/**/*.json",
    )
    before = contents(clone, *committed)
    run("dvc", "repro", cwd=clone)
    client = mlflow.MlflowClient(f"sqlite:///{clone}/mlflow.db")
    assert contents(clone, *committed) == before and len(client.search_model_versions()) == 4


@pytest.mark.slow
def test_a_change_to_the_forest_registers_a_new_version_and_labels_nothing_again(clone):
    labels = contents(clone, "data/*.*", "data/results/*")
    stage("register", clone)
    change_params(clone, {"forest": {"n_estimators": 7}})
    run("dvc", "repro", "register@paper", cwd=clone)
    client = mlflow.MlflowClient(f"sqlite:///{clone}/mlflow.db")
    paper = client.get_model_version_by_alias("piper-surrogate", "paper")
    logged = client.get_run(paper.run_id).data
    assert (int(paper.version), logged.params["forest.n_estimators"]) == (2, "7")
    assert logged.metrics["regret"] == json.loads((clone / "models/paper/metrics.json").read_text())["regret"]
    assert contents(clone, "data/*.*", "data/results/*") == labels


@pytest.mark.slow
def test_adding_a_dataset_recomputes_no_other(clone):
    before = contents(clone, "data/results/*")
    change_params(clone, {"datasets": ["sklearn:wine", *TINY["datasets"]]})
    output = run("dvc", "repro", "optimize@paper", cwd=clone).stderr
    assert "16 trials to run" in output and "Expect about" in output
    after = contents(clone, "data/results/*")
    assert len(after) == 3 and before.items() <= after.items()


@pytest.mark.slow
def test_a_killed_relabelling_loses_nothing_and_repeats_nothing(built, clone):
    def checkpointed():
        return b"".join(contents(clone, "data/checkpoints/*/trials.jsonl").values()).count(b'"trial":{')

    stage("relabel", clone)
    command = [sys.executable, "-m", "piper_automl.stages.optimize"]
    process = subprocess.Popen(command, cwd=clone, env=environment())
    try:
        wait_until(lambda: checkpointed() >= 3)
    finally:
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    done = checkpointed()
    assert contents(clone, "data/results/*") == contents(built, "data/results/*")
    with next(clone.glob("data/checkpoints/*/trials.jsonl")).open("a") as checkpoint:
        checkpoint.write('\n{"structure":"t>e","tri')

    stage("relabel", clone)
    assert f"{32 - done} trials to run" in stage("optimize", clone).stderr
    assert results_without_cost(clone) == results_without_cost(built)
    stage("optimize", clone, "families")
    assert not any((clone / "data/checkpoints").iterdir())


@pytest.mark.slow
def test_a_cluster_gives_the_same_labels(built, clone):
    stage("relabel", clone)
    with loopback_cluster(workers=2) as cluster:
        change_params(clone, {"cluster": cluster.address})
        assert "32 trials to run" in stage("optimize", clone).stderr
        assert all(psutil.Process(worker.pid).children() for worker in cluster.workers)
    assert results_without_cost(clone) == results_without_cost(built)


def test_a_table_that_changed_under_its_results_is_refused(clone):
    (clone / "credit.csv").write_text((clone / "credit.csv").read_text().replace("pilot", "chef", 1))
    change_params(clone, {"meta_features": {"max_rows": 100}})
    ended = stage("describe", clone, check=False)
    assert ended.returncode == 2 and "credit.csv no longer has the content" in ended.stderr


@pytest.fixture
def checkout(tmp_path):
    """The project as it is committed."""
    for name in ("dvc.yaml", "dvc.lock", "params.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("src", "data", "models"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("raw", "checkpoints"))
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc/config").write_text((ROOT / ".dvc/config").read_text() + "    no_scm = true\n")
    return tmp_path


def status_after(overrides, folder):
    """They are applied as `dvc exp run -S` applies them."""
    apply_overrides(folder / "params.yaml", [f"++{name}={value}" for name, value in overrides.items()])
    params = yaml.safe_load((folder / "params.yaml").read_text())
    assert {name: reduce(dict.get, name.split("."), params) for name in overrides} == overrides
    with chdir(folder), Repo() as repo:
        return repo.status()


def test_the_committed_outputs_are_up_to_date_and_a_forest_change_outdates_one_variant(checkout):
    always = ("download", "register@paper", "register@families", "record", "searches", "publish")
    assert status_after({}, checkout) == {name: ["always changed"] for name in always}, "run `make repro`"
    outdated = status_after({"forest.n_estimators": 20}, checkout).keys() - always
    assert outdated == {"train@paper", "evaluate@paper", "replay_paper"}


def test_the_metrics_fit_a_screen(checkout):
    metrics = run("dvc", "metrics", "show", cwd=checkout).stdout
    assert max(len(line.rstrip()) for line in metrics.splitlines()) <= 160
    assert {"spearman", "regret", "loss_ratio", "models/searches/piper-x.json"} <= set(metrics.split())


def test_an_override_of_each_section_reaches_the_file_and_outdates_a_stage(checkout):
    changing_results = {
        "seed": 1,
        "datasets": ["sklearn:iris"],
        "sample.shared": 7,
        "split.max_rows": 99,
        "labels.trials": 7,
        "meta_features.max_rows": 99,
        "forest.n_estimators": 20,
        "record.candidates": 7,
        "replay.groups": 3,
        "variants.forest.caution": 1,
        "families.labels.trials": 7,
        "searches.seconds": 7,
        "register.name": "mine",
    }
    overrides = changing_results | {"download.attempts": 1, "n_jobs": 1, "cluster": "somewhere", "folder": "elsewhere"}
    assert {name.split(".")[0] for name in overrides} == yaml.safe_load((ROOT / "params.yaml").read_text()).keys() - {
        "heuristics"
    }
    reasons = [
        reason for each in status_after(overrides, checkout).values() for reason in each if "changed deps" in reason
    ]
    noticed = {name.split(".")[0] for reason in reasons for name in reason["changed deps"].get("params.yaml", ())}
    assert noticed == {name.split(".")[0] for name in changing_results}
