"""The real dvc.yaml on a tiny profile, with a real MLflow store."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from functools import reduce
from hashlib import sha256

import mlflow
import pandas as pd
import psutil
import pytest
import yaml
from demo import change_params, create_project
from dvc.utils.hydra import apply_overrides
from support import DATA, ROOT, credit_table, environment, quick, run, wait_until

from benchmarks.reliability.loopback import loopback_cluster
from piper_automl import PiperError, Structure
from piper_automl.portfolio.loading import load_portfolio
from piper_automl.stages.project import run_stage
from piper_automl.stages.register import register
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import load_surrogate

OWN = {"source": "credit.csv", "target": "class"}
TINY = {
    "datasets": ["sklearn:iris", OWN],
    "sample": {"structures": 4, "shared": 2, "grammar": {"name": "paper", "max_operators": 3}},
    "labels": {"trials": 4, "random_trials": 3, "folds": 2},
    "forest": {"n_estimators": 5, "min_samples_leaf": 1},
    "survey": {
        "sample": {"structures": 6, "shared": 3},
        "measure": {"version": 1, "training_rows": 70, "test_rows": 80, "max_columns": 9, "max_classes": 3}
        | {"folds": 2, "trials": 3, "timeout": 60},
    },
    "variants": {
        "learned": {"model": "forest", "settings": {"n_estimators": 5, "min_samples_leaf": 1}},
        "searched": {"model": "ranker", "features": ["flow", "table"], "search": {"completions": 2}},
    },
    "portfolio": {"more_datasets": [], "candidates": {"KernelRidge": 3, "GaussianNB": 2, "wide boosting": 1}},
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


def stage(name, folder, **options):
    return run(sys.executable, "-m", f"piper_automl.stages.{name}", cwd=folder, **options)


def stages(folder, *names):
    """In one process, since most of a small stage's time goes on imports."""
    script = "from runpy import run_module\n" + "".join(
        f"run_module('piper_automl.stages.{name}', run_name='__main__')\n" for name in names
    )
    return run(sys.executable, "-c", script, cwd=folder)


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


def test_dvc_shows_the_metrics_and_plots(built):
    assert "random_regret" in run("dvc", "metrics", "show", cwd=built).stdout
    plots = json.loads(run("dvc", "plots", "show", "--json", cwd=built).stdout)
    assert {"spearman", "regret", "predictions"} <= plots["data"].keys() and not plots.get("errors")


def test_both_aliases_load_and_guide_a_search(built, credit, monkeypatch):
    monkeypatch.chdir(built)
    for version, (alias, file) in enumerate({"paper": "surrogate.npz", "champion": "champion.npz"}.items(), start=1):
        trained = load_surrogate(f"models/{file}")[0]
        registered, origin = load_surrogate(f"models:/piper-surrogate@{alias}")
        packaged = load_surrogate(f"src/piper_automl/surrogate/packaged/{alias}.npz")[0]
        assert registered.digest == packaged.digest == trained.digest and f"version {version}" in origin
    model = quick(structure=None, search="piper", surrogate="models:/piper-surrogate/2").fit(*credit)
    assert model.score(*credit) > 0.8


def test_each_variant_is_a_run_that_can_be_compared(built):
    client = mlflow.MlflowClient(f"sqlite:///{built}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("piper-heuristics").experiment_id])
    assert sorted(each.info.run_name for each in runs) == ["learned", "paper", "searched"]
    printed = stage("survey.compare", built).stdout
    expected = {
        "learned": ("forest", "counts flow", "survey.csv"),
        "paper": ("paper", "counts table", "meta_dataset.csv"),
        "searched": ("ranker", "flow table", "survey.csv"),
    }
    for each in runs:
        name, logged = each.info.run_name, each.data
        left_out = pd.read_csv(built / f"models/variants/{name}/left_out.csv")
        iris = left_out[left_out["dataset"] == "iris"]
        assert logged.metrics["random_regret/iris"] == pytest.approx(iris["measured"].max() - iris["measured"].mean())
        model, features, learned_from = expected[name]
        assert (logged.params["model"], logged.params["features"]) == (model, features)
        assert logged.params["meta_dataset_sha256"] == sha256((built / "data" / learned_from).read_bytes()).hexdigest()
        assert "spearman_by_dataset.png" in {artifact.path for artifact in client.list_artifacts(each.info.run_id)}
        assert re.search(rf"{name}.* {logged.metrics['spearman']:z.2f} ±", printed)
    assert sorted(pd.read_csv(built / "models/variants/searched/left_out.csv")["predicted"]) == sorted(
        [*range(-5, 1)] * 2
    )


@pytest.mark.slow
def test_the_champion_yields_only_to_a_better_variant_or_a_new_name_and_its_version_says_what_made_it(clone):
    def add_variant(name, sign, tables):
        """Its order is right or upside down."""
        folder = clone / "models/variants" / name
        replace(template, label=name, datasets=tables).save(folder / "surrogate.npz")
        Verdict(left_out.assign(predicted=sign * left_out["measured"])).write(folder)
        return {name: {"model": "forest"}}

    def champion_with(variants, name="piper-surrogate"):
        """The alias's version, once it is seen to be what both files are."""
        change_params(clone, {"variants": variants, "register": {"name": name}})
        stages(clone, "survey.promote", "survey.register")
        version = client.get_model_version_by_alias(name, "champion")
        for path in ("models/champion.npz", "src/piper_automl/surrogate/packaged/champion.npz"):
            assert load_surrogate(clone / path)[0].digest == version.tags["digest"]
        learned_from = client.get_run(version.run_id).data.params["meta_dataset_sha256"]
        return version.tags["variant"], version.tags["tables"], learned_from

    template = load_surrogate(clone / "models/variants/learned/surrogate.npz")[0]
    left_out, survey = pd.read_csv(clone / "models/left_out.csv"), clone / "data/survey.csv"
    add_variant("paper", -1, ["iris", "credit"])
    best, middling = (
        add_variant("best", 1, ["iris", "credit", "theirs"]),
        add_variant("middling", 0, ["iris", "credit"]),
    )
    change_params(clone, {"variants": best})
    stage("survey.promote", clone)
    theirs = sha256(survey.read_bytes()).hexdigest()
    survey.write_text(survey.read_text() + "\n")
    ours = sha256(survey.read_bytes()).hexdigest()

    client = mlflow.MlflowClient(f"sqlite:///{clone}/mlflow.db")
    assert champion_with(middling) == ("best", "iris, credit, theirs", theirs)
    assert champion_with(middling, name="our-own") == ("middling", "iris, credit", ours)
    assert "best" not in {each.tags["variant"] for each in client.search_model_versions("name = 'our-own'")}
    (clone / "models/champion.npz").unlink()
    assert champion_with(middling) == ("middling", "iris, credit", ours)

    # An origin of format 1 still names its champion's version.
    origin = json.loads((DATA / "champion-v1.json").read_text())
    replace(load_surrogate(clone / "models/champion.npz")[0], label="earlier").save(clone / "models/champion.npz")
    digest = load_surrogate(clone / "models/champion.npz")[0].digest
    (clone / "models/champion.json").write_text(json.dumps(origin | {"digest": digest}))
    stage("survey.register", clone)
    assert client.get_model_version_by_alias(origin["name"], "champion").tags["variant"] == origin["variant"]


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
        run_stage(register)
    assert message in capsys.readouterr().err


def test_a_teams_own_portfolio_is_registered_and_opens_a_fit(built, credit, monkeypatch):
    monkeypatch.chdir(built)
    portfolio = load_portfolio("models:/piper-portfolio@champion")
    assert portfolio == load_portfolio("src/piper_automl/portfolio") != load_portfolio(None)
    assert set(portfolio.datasets) == {"iris", "credit"} and len(portfolio.pipelines) == 6
    model = quick(structure=None, max_trials=2, portfolio="models:/piper-portfolio/1").fit(*credit)
    assert set(model.leaderboard_["pipeline"]) <= set(map(str, portfolio.pipelines))


@pytest.mark.slow
def test_more_candidates_measure_only_the_new_ones(clone):
    change_params(clone, {"portfolio": {"candidates": TINY["portfolio"]["candidates"] | {"KernelRidge": 5}}})
    stage("portfolio.candidates", clone)
    assert stage("portfolio.measure", clone).stderr.splitlines() == ["credit: 2 candidates", "iris: 2 candidates"]
    assert stage("portfolio.measure", clone).stderr == ""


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


def test_a_clone_registers_without_tables_and_retrains_after_a_forest_change(clone):
    (clone / "credit.csv").unlink()
    committed = ("dvc.lock", "data/*.*", "data/results/*", "models/**/*.*", "src/**/*.npz", "src/**/*.json")
    before, labels = contents(clone, *committed), contents(clone, "data/*.*", "data/results/*")
    run("dvc", "repro", cwd=clone)
    stages(clone, "register", "survey.register", "portfolio.register")
    client = mlflow.MlflowClient(f"sqlite:///{clone}/mlflow.db")
    assert contents(clone, *committed) == before and len(client.search_model_versions()) == 3

    change_params(clone, {"forest": {"n_estimators": 7}})
    run("dvc", "repro", "evaluate", "register", cwd=clone)
    paper = client.get_model_version_by_alias("piper-surrogate", "paper")
    logged = client.get_run(paper.run_id).data
    assert (int(paper.version), logged.params["forest.n_estimators"]) == (3, "7")
    assert logged.metrics["regret"] == json.loads((clone / "models/paper/metrics.json").read_text())["regret"]
    assert contents(clone, "data/*.*", "data/results/*") == labels


def test_adding_a_dataset_recomputes_no_other(clone):
    before = contents(clone, "data/results/*")
    change_params(clone, {"datasets": ["sklearn:wine", *TINY["datasets"]]})
    output = run("dvc", "repro", "optimize", cwd=clone).stderr
    assert "16 trials to run" in output and "Expect about" in output
    after = contents(clone, "data/results/*")
    assert len(after) == 3 and before.items() <= after.items()


@pytest.mark.slow
def test_a_killed_relabelling_loses_nothing_and_repeats_nothing(built, clone):
    def checkpointed():
        return b"".join(contents(clone, "data/checkpoints/*.jsonl").values()).count(b'"trial":{')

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
    with next(clone.glob("data/checkpoints/*.jsonl")).open("a") as checkpoint:
        checkpoint.write('\n{"structure":"t>e","tri')

    stage("relabel", clone)
    assert f"{32 - done} trials to run" in stage("optimize", clone).stderr
    assert results_without_cost(clone) == results_without_cost(built)
    assert "iris: 6 structures" in stage("survey.measure", clone).stderr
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
    apply_overrides(folder / "params.yaml", [f"{name}={value}" for name, value in overrides.items()])
    params = yaml.safe_load((folder / "params.yaml").read_text())
    assert {name: reduce(dict.get, name.split("."), params) for name in overrides} == overrides
    return json.loads(run("dvc", "status", "--json", cwd=folder).stdout)


def test_the_committed_outputs_are_up_to_date_and_a_forest_change_outdates_one_variant(checkout):
    always = ("download", "register", "portfolio_download", "portfolio_register", "survey_register")
    assert status_after({}, checkout) == {name: ["always changed"] for name in always}, "run `make repro`"
    outdated = status_after({"forest.n_estimators": 20}, checkout).keys() - always
    assert outdated == {"train", "evaluate", "paper_variant"}


def test_an_override_of_each_section_reaches_the_file_and_outdates_a_stage(checkout):
    changing_results = {
        "seed": 1,
        "datasets": ["sklearn:iris"],
        "sample.shared": 7,
        "split.max_rows": 99,
        "labels.trials": 7,
        "meta_features.max_rows": 99,
        "forest.n_estimators": 20,
        "survey.best_of": 3,
        "variants.search-1.search.completions": 2,
        "register.name": "mine",
        "portfolio.choose.size": 7,
    }
    overrides = changing_results | {"download.attempts": 1, "n_jobs": 1, "cluster": "somewhere"}
    assert {name.split(".")[0] for name in overrides} == yaml.safe_load((ROOT / "params.yaml").read_text()).keys()
    reasons = [
        reason for each in status_after(overrides, checkout).values() for reason in each if "changed deps" in reason
    ]
    noticed = {name.split(".")[0] for reason in reasons for name in reason["changed deps"].get("params.yaml", ())}
    assert noticed == {name.split(".")[0] for name in changing_results}
