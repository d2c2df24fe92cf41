"""A team's own tables, outside any clone, with the package as its wheel has it."""

import compileall
import json
import sys
import zipfile
from types import SimpleNamespace

import mlflow
import pandas as pd
import pytest
import yaml
from demo import change_params
from hatchling.builders.wheel import WheelBuilder
from support import ROOT, credit_table, piper, prices_table, python_path, quick, reviews_table, run

from piper_automl import PiperError, PiperRegressor
from piper_automl.portfolio.loading import load_portfolios

HEURISTIC = """
class NeighboursFirst:
    def __init__(self, learner):
        self.learner = learner

    def fit(self, steps, gains):
        self.tables = sorted(set(steps.index.get_level_values("dataset")))
        self.usual_gain = float(gains.mean())

    def predict(self, steps):
        return steps[f"learner_{self.learner}"] + self.usual_gain / (1 + steps["seconds"])
"""
SEARCHES = """
import sys
from sklearn.datasets import load_iris
from piper_automl import PiperClassifier
for surrogate in (None, "paper"):
    PiperClassifier(None, max_trials=1, cv=2, surrogate=surrogate).fit(*load_iris(return_X_y=True))
print(sorted({"mlflow", "dvc", "openml", "skops"} & sys.modules.keys()))

from piper_automl.cli import main
main("fit sklearn:iris --search piper --max-trials 1 --cv 2".split())
"""
TABLES = ["--table", "credit.csv:class", "--table", "my prices.csv:price", "--table", "reviews.csv:returns"]


def write_tables(folder):
    for name, (X, y) in {"credit": credit_table(), "my prices": prices_table(), "reviews": reviews_table(150)}.items():
        X.assign(**{y.name: y}).to_csv(folder / f"{name}.csv", index=False)


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with zipfile.ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"]))) as wheel:
        wheel.extractall(folder / "site")
    compileall.compile_dir(folder / "site", quiet=1)  # As an installer does.
    write_tables(folder)

    def outside(*command, cwd=folder / "project", **options):
        return run(*command, cwd=cwd, PYTHONPATH=python_path(folder / "site"), **options)

    assert str(folder) in outside(sys.executable, "-c", "import piper_automl as p; print(p)", cwd=folder).stdout
    outside("piper", "init", "project", *TABLES, "--small", cwd=folder)
    params = yaml.safe_load((folder / "project/params.yaml").read_text())
    assert params["record"]["candidates"] == 30
    change_params(folder / "project", {"record": {"candidates": 7}})
    outside("dvc", "repro")
    return SimpleNamespace(project=folder / "project", run=outside)


def test_one_repro_registers_a_surrogate_of_those_tables_alone_which_guides_a_fit(team, monkeypatch):
    monkeypatch.chdir(team.project)
    version = mlflow.MlflowClient("sqlite:///mlflow.db").get_model_version_by_alias("piper-surrogate", "champion")
    assert version.tags["tables"] == "credit, my_prices, reviews"
    own = {"surrogate": "models:/piper-surrogate@champion", "portfolio": "models:/piper-portfolio@champion"}
    portfolios = load_portfolios(own["portfolio"])
    assert portfolios.keys() == {"classification", "regression"}
    assert portfolios["regression"].datasets == ("credit", "my_prices", "reviews")
    model = quick(PiperRegressor, structure=None, max_trials=4, **own).fit(*prices_table(seed=1))
    guide = model.surrogate_
    assert (guide.address, guide.version, guide.digest) == (own["surrogate"], 1, version.tags["digest"])
    assert model.score(*prices_table(seed=2)) > 0.9


def test_a_heuristic_of_ones_own_runs_only_its_stage_and_guides_a_fit_if_trusted(team, credit, monkeypatch):
    (team.project / "ours.py").write_text(HEURISTIC)
    near = {"file": "ours.py", "class": "NeighboursFirst", "settings": {"learner": "KNeighbors"}}
    change_params(team.project, {"heuristics": {"near": near}})
    output = team.run("dvc", "repro")
    ran = [line.split("'")[1] for line in output.stdout.splitlines() if line.startswith("Running stage")]
    assert ran == ["record", "heuristic@near", "compare", "publish"] and "--trust ours.NeighboursFirst" in output.stderr
    assert "near" in set(pd.read_csv(team.project / "models/comparison.csv")["heuristic"])

    monkeypatch.chdir(team.project)
    model = quick(structure=None, max_trials=3, surrogate="models:/piper-surrogate@near")
    with pytest.raises(PiperError, match=r"does not know: 'ours\.NeighboursFirst'"):
        model.fit(*credit)
    board = model.set_params(trusted=["ours.NeighboursFirst"]).fit(*credit).leaderboard_
    assert "KNeighbors" in board.set_index("trial")["pipeline"][2]
    assert model.set_params(search="piper").fit(*credit).surrogate_.version == 2


def test_the_wheel_alone_searches_with_its_own_surrogates_and_imports_no_extra(team):
    assert team.run(sys.executable, "-c", SEARCHES).stdout.startswith("[]\n")
    assert "champion (packaged)" in json.dumps(json.loads(piper("show", team.project / "model.piper", "--json").stdout))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["credit.csv:class"], "at least two tables"),
        (["credit.csv:class", "reviews.csv"], "its target, such as"),
        (["credit.csv:class", "absent.csv:y"], "a file that exists"),
        (["credit.csv:class", "reviews.csv:return"], "Did you mean 'returns'"),
        (["credit.csv:class", "reviews.csv:review:regression"], "reviews.csv: .* no numbers"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, monkeypatch, tables, message):
    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path)
    said = piper("init", "project", *(f"--table={each}" for each in tables), status=2).stderr
    assert pd.Series([said]).str.contains(message).all() and not (tmp_path / "project").exists()


def test_odd_names_stay_as_they_are_and_a_project_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = credit_table()
    X.assign(**{"no": y, "a: $b": X["income"] * 1.1}).to_csv("käufe:2020.csv", index=False)
    arguments = ["init", "project", "--table", "käufe:2020.csv:no", "--table", "käufe:2020.csv:a: $b"]
    piper(*arguments)
    listed = yaml.safe_load((tmp_path / "project/params.yaml").read_bytes())["record"]["datasets"]
    assert [(each["source"], each["target"], each["problem"]) for each in listed] == [
        ("../käufe:2020.csv", "no", "classification"),
        ("../käufe:2020.csv", "a: $b", "regression"),
    ]
    assert listed[0]["name"] != listed[1]["name"] and "already" in piper(*arguments, status=2).stderr
