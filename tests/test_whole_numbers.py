"""Whether `piper fit` takes whole numbers for amounts or for classes."""

import json

import numpy as np
import pandas as pd
import pytest
from support import FIXED, piper

from piper_automl.cli.reading import Reading
from piper_automl.stages.record.tables import Listed, inputs_of

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(1300, 6)), columns=list("abcdef"))
LETTERS = np.repeat(np.arange(26), 50)
SHAPES = X + RANDOM.normal(size=(26, 6))[LETTERS]
PRICES = (40 * np.exp(X["a"] / 2 + X["b"] / 4)).round().astype(int)
STEPS = (8 + 3 * X["a"] + X["b"]).round().clip(2, 14).astype(int)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        pytest.param(X.assign(y=PRICES), "regression", id="prices"),
        pytest.param(X.assign(y=PRICES.map("${}".format)), "regression", id="prices in dollars"),
        pytest.param(X.assign(y=RANDOM.poisson(np.exp(1 + X["a"] / 2))), "regression", id="counts"),
        pytest.param(X.assign(y=STEPS), "regression", id="thirteen steps"),
        pytest.param(X.assign(y=LETTERS), "regression", id="features that say nothing"),
        pytest.param(SHAPES.assign(y=LETTERS + 1), "classification", id="numbered letters"),
        pytest.param(SHAPES.assign(y=LETTERS + 1).reset_index(), "classification", id="sorted, with a row number"),
        pytest.param(X.assign(y=STEPS.map("{:03}".format)), "classification", id="codes with leading zeros"),
        pytest.param(X.assign(y=STEPS.clip(3, 12)), "classification", id="ten steps"),
    ],
)
def test_the_command_and_the_stages_decide_alike(table, problem, tmp_path):
    table.to_csv("table.csv", index=False)
    assert Reading("utf-8", None, None, None, None).to_fit("table.csv", "y", None)[1].problem == problem
    listed = Listed.of({"source": tmp_path / "table.csv", "target": "y"})
    assert inputs_of(listed, {"folder": ".", "download": {}}).problem.name == problem


def test_a_rating_stays_classes_and_its_verdict_gives_the_error_in_stars():
    table = X.assign(stars=(3 + X["a"] + X["b"] / 2).round().clip(1, 5).astype(int)).drop(columns="b")
    table[:300].to_csv("old.csv", index=False)
    table[300:].to_csv("new.csv", index=False)
    flags = ["--target", "stars", "--operators", "GaussianNB", "--n-jobs", "1", *FIXED]
    for text in (piper("fit", "old.csv", *flags).stdout, piper("show", "model.piper").stdout):
        assert "As a number, a prediction is off by" in text and "--problem regression" in text
    piper("predict", "model.piper", "new.csv", "-o", "predicted.csv")
    stars, predicted = table["stars"][300:].to_numpy(), pd.read_csv("predicted.csv")["prediction"]
    errors = json.loads(piper("evaluate", "model.piper", "new.csv", "--json").stdout)["mean_absolute_error"]
    assert errors == pytest.approx({"model": abs(stars - predicted).mean(), "constant": abs(stars - 3).mean()})
    assert "--problem" not in piper("fit", "old.csv", "--problem", "classification", *flags).stdout
