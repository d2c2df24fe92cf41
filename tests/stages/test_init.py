"""The tutorials and a team's own tables, outside any clone, with the package as its wheel has it."""

import compileall
import re
import sys
import sysconfig
import zipfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pandas as pd
import pytest
import yaml
from demo import change_params
from hatchling.builders.wheel import WheelBuilder
from support import ROOT, credit_table, piper, python_path, quick, reviews_table, run
from tutorials import CHURN, DECISION, FORECAST, SURROGATE, as_script, follow, sections_of

from piper_automl import PiperError, load
from piper_automl.surrogate.portfolio.by_name import load_portfolios

WITH_THE_WHEEL_ALONE = """
import sys
from sklearn.datasets import load_iris
import piper_automl
print(piper_automl.__file__)
for surrogate in (None, "paper"):
    piper_automl.PiperClassifier(None, max_trials=1, cv=2, surrogate=surrogate).fit(*load_iris(return_X_y=True))
print(sorted({"mlflow", "dvc", "openml", "skops"} & sys.modules.keys()))

from tutorials import DECISION, follow, sections_of
print(*(follow(text) for title, text in sections_of(DECISION).items() if title != "Install"))
"""
LESS_WORK = {
    "record": {"candidates": 7},
    "families": {"sample": {"record_structures": 3}, "labels": {"trials": 1}, "forest": {"n_estimators": 10}},
    "searches": {"seconds": 1},
}
SECTIONS = sections_of(SURROGATE)


def write_tables(folder):
    for name, (X, y) in {"credit": credit_table(), "reviews": reviews_table(150)}.items():
        X.assign(**{y.name: y}).to_csv(folder / f"{name}.csv", index=False)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    path = next(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"]))
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder / "site")
    compileall.compile_dir(folder / "site", quiet=1)  # As an installer does.

    def outside(*command):
        ended = run(*command, PYTHONPATH=python_path(folder / "site", ROOT / "tests"))
        return ended.stdout + ended.stderr

    return SimpleNamespace(path=path, site=folder / "site", run=outside)


@pytest.fixture(scope="module")
def project(tmp_path_factory, wheel):
    """The second tutorial up to its first search, but with less work."""
    with chdir(tmp_path_factory.mktemp("team")):
        follow(SECTIONS["Write the project"], wheel.run, in_process=False)
        assert yaml.safe_load(Path("params.yaml").read_text())["record"]["candidates"] == 30
        change_params(Path.cwd(), LESS_WORK)
        follow(SECTIONS["Learn and register"], wheel.run)
        return Path.cwd()


def test_the_wheel_alone_searches_with_no_extra_and_follows_the_first_tutorial(wheel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    package, extras, printed = wheel.run(sys.executable, "-c", WITH_THE_WHEEL_ALONE).split("\n", 2)
    assert Path(package).is_relative_to(wheel.site) and extras == "[]"
    assert "champion (packaged)" in piper("show", "model.piper").stdout
    assert "above a probability of 0.0909" in printed and re.findall(r"(?m)^(.*?) +yes ", printed) == ["mean area"]
    assert 60 < int(re.search(r"(\d+) of 169 cases need", printed)[1]) < 100


def test_one_repro_registers_a_surrogate_of_those_tables_alone_which_guides_a_fit(project, monkeypatch):
    monkeypatch.chdir(project)
    version = mlflow.MlflowClient("sqlite:///mlflow.db").get_model_version_by_alias("piper-surrogate", "champion")
    assert version.tags["tables"] == "breast_cancer, diabetes, wine"
    portfolios = load_portfolios("models:/piper-portfolio@champion")
    assert portfolios.keys() == {"classification", "regression"}
    assert portfolios["regression"].datasets == ("breast_cancer", "diabetes", "wine")

    follow(SECTIONS["Search with it"])
    model = load("model.piper")
    guide, address = model.surrogate_, "models:/piper-surrogate@champion"
    assert (guide.address, guide.version, guide.digest) == (address, int(version.version), version.tags["digest"])
    assert version.tags["variant"] == "families" and model.best_score_ > 0.9


def test_a_heuristic_of_ones_own_runs_only_its_stage_and_guides_a_fit_if_trusted(project, wheel, credit, monkeypatch):
    monkeypatch.chdir(project)
    printed = follow(SECTIONS["Try a heuristic of your own"], wheel.run)
    assert re.findall(r"Running stage '(.*?)'", printed) == [
        "record",
        "register",
        "heuristic@near",
        "searches",
        "compare",
        "publish",
    ]
    assert "--trust favourite.Favourite" in printed
    assert "near" in set(pd.read_csv("models/comparison.csv")["heuristic"])
    # The first trial starts before the heuristic can choose.
    assert "KNeighbors" in load("model.piper").leaderboard_.set_index("trial")["pipeline"][2]

    model = quick(structure=None, search="piper", surrogate="models:/piper-surrogate@near")
    with pytest.raises(PiperError, match=r"does not know: 'favourite\.Favourite'"):
        model.fit(*credit)
    assert model.set_params(trusted=["favourite.Favourite"]).fit(*credit).surrogate_.version > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "page"),
    [
        ("wheel", DECISION),
        ("git", DECISION),
        ("wheel", SURROGATE),
        ("git", SURROGATE),
        ("wheel", CHURN),
        ("wheel", FORECAST),
    ],
    ids=lambda each: getattr(each, "stem", each),
)
def test_a_tutorial_works_word_for_word_in_a_new_environment(source, page, wheel, tmp_path):
    """pip reaches no index, and finds the libraries among links to those of the tests. From git it installs HEAD."""
    (libraries := tmp_path / "libraries").mkdir()
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if "piper" not in each.name:
            (libraries / each.name).symlink_to(each)
    (folder := tmp_path / "empty").mkdir()
    address = (
        Path(wheel.path).as_uri() if source == "wheel" else ROOT.as_uri().replace("file://", "git+file://localhost")
    )
    # pip reads this 0 as the value of build isolation.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PYTHONPATH": python_path(libraries)}
    script = as_script(page) + "python -c 'import piper_automl; print(piper_automl.__file__)'"
    print(printed := run("bash", "-c", script, cwd=folder, PIPER=address, **offline).stdout)
    assert Path(printed.splitlines()[-1]).is_relative_to(folder / ".venv")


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
