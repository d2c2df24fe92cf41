"""The same pipelines on other rows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from support import DATA, FIXED, credit_table, info_of, piper, prices_table, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning, load
from piper_automl.tables.synthetic_rows import as_cells, synthetic_codes

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")


def members(model):
    return model.leaderboard_.query("weight > 0")[["pipeline", "weight"]].sort_values("pipeline").to_numpy().tolist()


@pytest.fixture(scope="module")
def stack(credit):
    return quick(structure="(N&e)>e", n_jobs=1).fit(*credit)


def test_on_the_same_rows_it_is_the_same_model(stack, credit):
    new = credit_table(seed=1)[0]
    assert stack.refit(*credit).refit(*credit).predict_proba(new) == pytest.approx(stack.predict_proba(new), abs=1e-6)


def test_it_learns_the_new_rows_and_their_levels_and_leaves_the_old_model_alone(stack, credit):
    (X, y), before = credit_table(seed=1), stack.predict_proba(credit[0])
    X, y = X.replace("pilot", "diver")[["age", "job", "income"]], y.map({"good": "bad", "bad": "good"})
    new = stack.refit(X[:180], y[:180])
    assert new.score(X[180:], y[180:]) > 0.85 > 0.4 > stack.score(X[180:], y[180:])
    assert np.array_equal(stack.predict_proba(credit[0]), before) and new.get_params() == stack.get_params()
    assert new.feature_names_in_.tolist() == stack.feature_names_in_.tolist()


def test_weights_decide_between_rows_that_contradict_each_other(stack):
    X, y = credit_table(seed=1)
    both, labels = pd.concat([X, X]), pd.concat([y, y.map({"good": "bad", "bad": "good"})])
    assert stack.refit(both, labels, np.repeat([1, 50], 240)).score(X, y) < 0.15


@pytest.mark.parametrize("name", [pytest.param("v1", marks=pytest.mark.slow), "v2", "v3", "v4", "v5", "v5-regression"])
def test_every_format_is_refitted_and_compacted_with_no_stale_score(name, tmp_path):
    old = load(DATA / f"model-{name}.piper")
    encoder = info_of(old).encoder
    X = as_cells(encoder, synthetic_codes(encoder, None, 150))
    y = old.predict(X) if name.endswith("regression") else np.resize(old.classes_, 150)
    old.refit(X, y).save(path := tmp_path / "new.piper")
    new, shown = load(path), json.loads(piper("show", path, "--json").stdout)
    assert members(new) == members(old) and new.structure_ == old.structure_
    assert (
        new.best_score_ is new.holdout_score_ is shown["best_score"] is shown["validation"] is shown["holdout"] is None
    )
    assert shown["rows"] == 150 and "Refitted on 150 rows" in piper("show", path).stdout
    assert not info_of(old.compact()).composition.row_keepers


def test_the_command_takes_the_fits_weights_groups_and_time_and_learns_the_latest_rows(tmp_path):
    X, y = prices_table()
    table = X.assign(day=pd.date_range("2020", periods=240), weight=1.0, price=y + 2000 * (np.arange(240) >= 190))
    table.loc[:20, ["weight", "price"]] = [0, 1e6]
    table.to_csv(data := tmp_path / "prices.csv", index=False)
    old, new = tmp_path / "old.piper", tmp_path / "new.piper"
    piper("fit", data, "--target", "price", "--weights", "weight", "--holdout", 0.2, *FIXED, "--n-jobs", 1, "-o", old)
    assert "Refitted on 240 rows, from 2020-01-01 to 2020-08-27" in piper("refit", old, data, "-o", new).stdout
    errors = [np.abs(load(each).predict(table[200:]) - table["price"][200:]).mean() for each in (old, new)]
    assert errors[1] < 300 and errors[0] > 1500
    piper("report", new, "-o", page := tmp_path / "report.html")
    assert "Refitted on 240 rows" in page.read_text()
    assert "is an input" in piper("refit", old, data, "-o", old, status=2).stderr


def test_inner_folds_keep_groups_whole():
    """An id predicts its own group's noise, unless the group is kept out of the folds that learn it."""
    random, groups = np.random.default_rng(0), np.arange(400) // 5
    X, y = pd.DataFrame({"id": [f"g{each}" for each in groups]}), random.normal(size=80)[groups]
    model = quick(PiperRegressor, structure="t>e", operators=["TargetMeans", "Ridge"], n_jobs=1).fit(X, y)
    assert model.refit(X, y).score(X, y) > 0.5 > 0.2 > model.refit(X, y, groups=groups).score(X, y)


def test_a_table_without_names_goes_by_position_even_if_sparse():
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, X[:, 0])
    assert model.refit(csr_array(X), X[:, 2]).score(X, X[:, 2]) > 0.99
    with pytest.raises(PiperError, match="X has 2 features"):
        model.refit(X[:, :2], X[:, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.drop(columns="job"), y), "lacks columns.*'job'"),
        (lambda X, y: (X, y.replace("bad", "ugly")), "'ugly'.*a fit learns a new one"),
        (lambda X, y: (X, y[:10]), "one value for each of 240 rows"),
        (lambda X, y: (X, y.replace("bad", "good")), "one value in all 240 rows"),
        (lambda X, y: (X[:0], y[:0]), "0 rows"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused(stack, credit, change, message):
    with pytest.raises(PiperError, match=message):
        stack.refit(*change(*credit))


def test_a_column_that_has_lost_its_values_gives_a_warning_and_a_model_that_saves(stack, credit):
    with pytest.warns(PiperWarning, match="only missing values.*'job'"):
        new = stack.refit(credit[0].assign(job=None), credit[1])
    assert "'job'" in info_of(new).warnings[0]
