"""Whether `piper fit` takes whole numbers for amounts or for classes."""

import json

import numpy as np
import pandas as pd
import pytest
from support import FIXED, piper

from piper_automl.cli.input_options import InputOptions
from piper_automl.stages.record.tables import ListedTable, inputs_of

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(1300, 6)), columns=list("abcdef"))
LETTERS = np.repeat(np.arange(26), 50)
SHAPES = X + RANDOM.normal(size=(26, 6))[LETTERS]
PRICES = (40 * np.exp(X["a"] / 2 + X["b"] / 4)).round().astype(int)
STEPS = (8 + 3 * X["a"] + X["b"]).round().clip(2, 14).astype(int)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


TABLES = {
    "prices": (X.assign(y=PRICES), "regression"),
    "prices in dollars": (X.assign(y=PRICES.map("${}".format)), "regression"),
    "counts": (X.assign(y=RANDOM.poisson(np.exp(1 + X["a"] / 2))), "regression"),
    "thirteen steps": (X.assign(y=STEPS), "regression"),
    "features that say nothing": (X.assign(y=LETTERS), "regression"),
    "numbered letters": (SHAPES.assign(y=LETTERS + 1), "classification"),
    "sorted letters with a row number": (SHAPES.assign(y=LETTERS + 1).reset_index(), "classification"),
    "codes with leading zeros": (X.assign(y=STEPS.map("{:03}".format)), "classification"),
    "ten steps": (X.assign(y=STEPS.clip(3, 12)), "classification"),
}


def test_the_command_and_the_stages_tell_amounts_from_classes_alike(tmp_path):
    by_command, by_stages = {}, {}
    for name, (table, _) in TABLES.items():
        table.to_csv(path := tmp_path / "table.csv", index=False)
        by_command[name] = InputOptions("utf-8", None, None, None, None).to_fit(str(path), "y", None)[1].problem
        listed = ListedTable.of({"source": path, "target": "y"})
        by_stages[name] = inputs_of(listed, {"folder": ".", "download": {}}).problem.name
    assert by_command == by_stages == {name: problem for name, (_, problem) in TABLES.items()}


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
