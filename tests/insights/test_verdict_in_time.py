"""The verdict on rows with a date: how it validated, the last known value, and the check on the latest rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FIXED, piper

MAE = "neg_mean_absolute_error"
FIT = ["fit", "old.csv", "--target", "y", "--n-jobs", "1", *FIXED]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_json(*arguments):
    return json.loads(piper(*arguments, "--json").stdout)


def everywhere(fitted):
    """What the fit printed, and all other places that give its verdict."""
    piper("report", "model.piper")
    verdict = " ".join(as_json("show", "model.piper")["verdict"])
    return fitted.stdout, piper("show", "model.piper").stdout, Path("report.html").read_text(), verdict


def wandering_sales():
    """Each store's sales wander slowly about a level of its own."""
    random, weeks = np.random.default_rng(0), pd.date_range("2020-01-06", periods=120, freq="7D")
    sales = 100 + 30 * np.arange(6)[:, None] + random.normal(0, 2, (6, 120)).cumsum(axis=1)
    table = pd.DataFrame({"store": np.repeat(list("abcdef"), 120), "week": np.tile(weeks, 6), "y": sales.ravel()})
    return table.assign(rain=random.normal(size=len(table)))


def test_a_model_that_is_worse_than_the_last_known_value_is_not_praised():
    table = wandering_sales()
    is_old = table["week"] < table["week"][100]
    table[is_old].to_csv("old.csv", index=False)
    table[~is_old].to_csv("new.csv", index=False)
    for text in everywhere(piper(*FIT, "--time", "week", "--holdout", "0.2", "--operators", "Ridge")):
        assert "worse than repeating the last known value of each" in text and "explains" not in text
        assert "validated forwards by" in text

    steps, shown = table.groupby("store")["y"].diff().abs(), as_json("show", "model.piper")
    is_held = is_old & (table["week"] >= table["week"][80])
    from_the_fit = (table["y"] - table["y"][table.index // 120 * 120 + 79].to_numpy()).abs()
    assert shown["holdout"]["scores"]["r2"] > 0.5
    assert shown["holdout"]["last_known_value"][MAE] == pytest.approx(-steps[is_held].mean())
    assert shown["holdout"]["last_training_value"][MAE] == pytest.approx(-from_the_fit[is_held].mean())
    assert shown["validation"]["last_known_value"][MAE] > shown["validation"]["last_training_value"][MAE]

    table.to_csv("all.csv", index=False)
    later, whole = as_json("evaluate", "model.piper", "new.csv"), as_json("evaluate", "model.piper", "all.csv")
    assert later["last_training_value"][MAE] == pytest.approx(-from_the_fit[~is_old].mean())
    assert whole["last_known_value"][MAE] == pytest.approx(-steps[is_held | ~is_old].mean())
    assert later["resampled"] == ["periods"] and "worse than repeating" in later["verdict"][0]


def test_a_class_that_persists_is_a_baseline_too():
    random = np.random.default_rng(0)
    state = (random.random(400) < 0.05).cumsum() % 2
    table = pd.DataFrame({"day": pd.date_range("2020", periods=400), "x": state + random.normal(size=400)})
    table.assign(y=np.array(["down", "up"])[state]).to_csv("old.csv", index=False)
    verdict = piper(*FIT, "--operators", "GaussianNB").stdout
    validation = as_json("show", "model.piper")["validation"]
    assert validation["last_known_value"]["accuracy"] == (np.diff(state)[-validation["rows"] :] == 0).mean()
    assert "worse than repeating the last known value" in verdict and "a lift of" not in verdict


def test_a_model_of_a_rare_class_that_is_scored_by_auc_is_not_judged_by_accuracy():
    random = np.random.default_rng(0)
    is_rare = random.random(600) < 0.04
    table = pd.DataFrame({"day": pd.date_range("2020", periods=600), "x": 2 * is_rare + random.normal(size=600)})
    table.assign(y=np.where(is_rare, "left", "stayed")).to_csv("old.csv", index=False)
    verdict = piper(*FIT, "--operators", "GaussianNB", "--scoring", "roc_auc", "--cost", "left", "stayed", 50).stdout
    validation = as_json("show", "model.piper")["validation"]
    assert validation["last_known_value"]["accuracy"] > validation["scores"]["accuracy"]
    assert "worse than repeating" not in verdict


def shuffled_days(change, rows=600):
    """In the last fifth of the days, the effect of x grows by `change`."""
    random = np.random.default_rng(0)
    days, x = random.permutation(rows), random.normal(size=rows)
    y = x * (1 + change * (days >= 0.8 * rows)) + random.normal(0, 0.3, rows)
    return pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "x": x, "y": y})


def test_shuffled_rows_get_the_score_of_the_latest_too_if_that_is_clearly_worse():
    shuffled_days(change=2).to_csv("old.csv", index=False)
    for text in everywhere(piper(*FIT, "--operators", "Ridge")):
        assert "validated on shuffled rows in 2 folds" in text and "It does clearly worse on the latest rows" in text
    check = as_json("show", "model.piper")["forward_check"]
    # A fit that never saw the change is off by twice x.
    assert (check["trained_on"], check["latest_rows"]["rows"]) == (480, 120)
    assert check["latest_rows"]["scores"]["neg_root_mean_squared_error"] == pytest.approx(-2, abs=0.3)


def test_a_table_that_does_not_change_keeps_its_one_score_and_its_praise():
    shuffled_days(change=0).to_csv("old.csv", index=False)
    shuffled = piper(*FIT, "--operators", "Ridge").stdout
    assert "does not do clearly worse" in shuffled and "Latest" not in shuffled
    forwards = piper(*FIT, "--operators", "Ridge", "--time", "day").stdout
    assert "Repeating the last known value is off by" in forwards and "explains" in forwards


def test_short_of_time_the_check_compares_samples_of_one_size(monkeypatch):
    monkeypatch.setattr("piper_automl.search.budget.TimeBudget.seconds_for_forward_fits", 0)
    for change in (0, 2):
        shuffled_days(change, 1000).to_csv("old.csv", index=False)
        piper(*FIT, "--operators", "Ridge")
        check = as_json("show", "model.piper")["forward_check"]
        assert (check["trained_on"], check["is_clearly_worse"]) == (500, bool(change))


def test_a_fit_that_has_no_honest_score_gives_none():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2020", periods=300), "x": random.normal(size=300)})
    table.assign(y=np.where(table.index < 60, "early", "late")).to_csv("old.csv", index=False)
    for text in everywhere(piper(*FIT, "--holdout", "0.2", "--operators", "GaussianNB")):
        assert "PIPER has no score for new rows" in text and "is right for" not in text and "Held out" not in text
    assert as_json("show", "model.piper")["holdout"] is None
