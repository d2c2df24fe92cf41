"""Tables whose rows run in time."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from support import FIXED, piper, quick

from piper_automl import PiperError, load

DAYS = pd.date_range("2020-01-01", periods=100).repeat(8)


@pytest.fixture(scope="module")
def spells():
    """Each day has a class of its own, which the other rows of that day give away and earlier days do not."""
    random = np.random.default_rng(0)
    x, of_day = random.normal(size=800), random.choice([-3, 3], 100).repeat(8)
    return pd.DataFrame({"day": DAYS, "x": x}), x + of_day * (random.random(100) < 0.6).repeat(8) > 0


def fitted(X, y, **parameters):
    return quick(**{"operators": "ExtraTrees", "holdout": 0.25} | parameters).fit(X, y)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda X: X,
        lambda X: X.assign(day=X["day"].dt.strftime("%d/%m/%Y").mask(X.index % 50 == 7)),
        lambda X: X[::-1],
        lambda X: X.assign(number=(X["day"] - DAYS[0]).dt.days + 0.5).set_index("day"),
    ],
    ids=["dates", "text with gaps", "newest first", "the index"],
)
def test_a_date_in_order_is_validated_and_held_out_forwards(spells, spelt, tmp_path):
    X, y = spells
    is_reversed = spelt(X).index[0] == 799
    model = fitted(spelt(X), y[::-1] if is_reversed else y)
    assert max(model.best_score_, model.holdout_score_) < 0.8
    model.save(tmp_path / "model.piper")
    text = piper("show", tmp_path / "model.piper").stdout
    assert "forwards by 'day'" in text and "2020-01-20 to 2020-03-15" in text and "2020-03-16 to 2020-04-09" in text


@pytest.mark.parametrize("parameters", [{"time": None}, {"cv": KFold(3, shuffle=True, random_state=0)}], ids=str)
def test_it_can_be_turned_off(spells, parameters):
    model = fitted(*spells, **parameters)
    assert min(model.best_score_, model.holdout_score_) > 0.82


def test_dates_in_no_order_are_shuffled_unless_they_are_named(spells):
    rows = np.random.default_rng(0).permutation(800)
    X, y = spells[0].iloc[rows], spells[1][rows]
    assert fitted(X, y).holdout_score_ > 0.82 > 0.8 > fitted(X, y, time="day").holdout_score_


def test_groups_do_not_hide_the_date(spells):
    model = quick(operators="ExtraTrees").fit(*spells, groups=np.arange(800) % 20)
    assert model.best_score_ < 0.8


def test_the_command_fits_what_python_fits_and_a_dropped_date_still_orders_the_rows(spells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = spells
    X.assign(y=y).to_parquet("days.parquet")
    piper("fit", "days.parquet", "--target", "y", "--holdout", "0.25", *FIXED)
    assert np.array_equal(load("model.piper").predict_proba(X), quick(cv=2, holdout=0.25).fit(X, y).predict_proba(X))
    for flags, time in [(("--drop", "day"), "day"), (("--time", "none"), None)]:
        piper("fit", "days.parquet", "--target", "y", *flags, *FIXED)
        assert json.loads(piper("show", "model.piper", "--json").stdout)["time"] == time


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": True}, "time must be a column"),
        ({"time": "day", "cv": KFold(2)}, "cv must be a number"),
        ({"holdout": 20}, "holdout must be a share"),
    ],
)
def test_a_bad_setting_is_named(spells, parameters, message):
    with pytest.raises(PiperError, match=message):
        fitted(*spells, **parameters)


def test_a_shift_in_the_validation_periods_is_not_carried_into_the_next():
    random = np.random.default_rng(0)
    # The class is a price above its recent level. That level rose for a long time, and has now settled.
    level, excess = np.minimum(np.arange(2400) // 400, 3), random.normal(size=2400)
    X = pd.DataFrame({"hour": pd.date_range("2020", periods=2400, freq="h"), "price": level + excess})
    y = excess + random.normal(0, 0.2, 2400) > 0
    model = quick(operators="LightGBM").fit(X[:1600], y[:1600])
    assert model.score(X[1600:], y[1600:]) > 0.85
