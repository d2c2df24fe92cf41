"""With `monotone`, no row breaks a constraint, in any form of the model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from constrained import (
    MONOTONE,
    broken_constraints,
    forms_of,
    loans_table,
    logged,
    outcome_in_onnx,
    outcome_of,
    steps_along,
)
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from support import FIXED, piper, quick

from piper_automl import PiperClassifier, PiperError, PiperRegressor, PiperWarning, load

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
X, RISK = loans_table()
NEW, NEW_RISK = loans_table(300, seed=1)
ROWS = NEW[:20]
regressor = partial(quick, PiperRegressor, monotone=MONOTONE, n_jobs=1, cv=2)


def grades(risk):
    """The positive class is the first in the alphabet."""
    return pd.Series(np.where(risk > RISK.median(), "bad", "good"), name="grade")


@pytest.fixture(scope="module")
def ensemble():
    return regressor(structure=None, max_trials=6).fit(X, RISK)


@pytest.fixture(scope="module")
def stack():
    settings = {"structure": "(N&means&(arithmetic>forest)&linear)>boosting", "positive_class": "bad", "cv": 2}
    return quick(monotone=MONOTONE, n_jobs=1, **settings).fit(X, grades(RISK))


def test_an_ensemble_obeys_in_every_form(ensemble, tmp_path):
    assert (ensemble.leaderboard_["weight"] > 0).sum() > 1 and set(ensemble.leaderboard_["status"]) == {"ok"}
    for form, predict in forms_of(ensemble, NEW, NEW_RISK, tmp_path).items():
        assert broken_constraints(predict, ROWS) == {}, form
        assert np.corrcoef(predict(NEW), NEW_RISK)[0, 1] > 0.7, form
    assert load(tmp_path / "model.piper").get_params() == ensemble.get_params()


@pytest.mark.slow
def test_a_stack_obeys_for_the_positive_class_in_every_form(stack, tmp_path):
    of_the_other_class = {name: -direction for name, direction in MONOTONE.items()}
    for form, predict in forms_of(stack, NEW, grades(NEW_RISK), tmp_path).items():
        assert broken_constraints(predict, ROWS, of_the_other_class) == {}, form
        assert np.corrcoef(predict(NEW), NEW_RISK)[0, 1] < -0.6, form


def test_quantiles_and_intervals_obey(ensemble):
    assert broken_constraints(partial(ensemble.predict_quantiles, quantiles=[0.05, 0.5, 0.95]), ROWS) == {}
    assert broken_constraints(ensemble.predict_interval, ROWS) == {}


def test_rows_that_repeat_are_not_remembered_against_a_constraint():
    rows = pd.concat([X[:100]] * 4, ignore_index=True)
    model = quick(monotone={"defaults": 1}, n_jobs=1).fit(rows, np.tile(RISK[:100] > RISK.median(), 4))
    assert steps_along(outcome_of(model), rows[:100], "defaults", np.arange(6)).min() >= 0


@pytest.mark.slow
def test_a_logged_model_obeys(ensemble, tmp_path, monkeypatch):
    assert broken_constraints(logged(ensemble, tmp_path, monkeypatch).predict, ROWS) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "search",
    [
        {"search": "piper"},
        {"search": "piper-x"},
        {"search": "piper-z", "surrogate": "paper"},
        {"structure": "(t&e)>t>e", "optimizer": "admm"},
        {"optimizer": "blds", "scoring": "neg_mean_squared_log_error"},
    ],
    ids=str,
)
def test_every_search_obeys(search):
    model = regressor(**{"structure": None, "max_trials": 4} | search).fit(X, np.exp(RISK / 3))
    assert set(model.leaderboard_["status"]) == {"ok"}
    assert broken_constraints(model.predict, ROWS) == {}


def test_the_fallback_obeys():
    with pytest.warns(PiperWarning, match="fallback"):
        model = PiperClassifier(1e-3, monotone=MONOTONE, random_state=0).fit(X, RISK.gt(RISK.median()))
    assert broken_constraints(outcome_of(model), ROWS) == {}
    assert steps_along(outcome_of(model), ROWS, "debt").max() > 0


STEPS = np.arange(len(X)) % 5
DAYS = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(0).permutation(len(X)) * 3, "D")
COLUMNS = {
    "truth values": pd.Series(STEPS > 2),
    "truth values as text": pd.Series(np.where(STEPS > 2, "True", "False")).astype(object),
    "declared categories": pd.Series(pd.Categorical(STEPS * 5)),
    "few amounts with a unit": pd.Series([f"{12 * each + 12} months" for each in STEPS]),
    "padded codes": pd.Series([f"{each:04}" for each in STEPS]),
    "row numbers": pd.Series(np.arange(len(X))),
    "a code for unknown": pd.Series(np.where(STEPS == 0, -9999, np.arange(len(X)) % 37)),
    "dates": pd.Series(DAYS),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_obeys_whatever_it_would_be_taken_for(kind):
    column = COLUMNS[kind]
    values = column.drop_duplicates().sort_values().reset_index(drop=True)
    ranks = column.map(dict(zip(values, np.linspace(0, 1, len(values)), strict=True))).astype(float)
    y = 3 * ranks + 2 * np.cos(9 * ranks) * (X["job"] == "chef") - 4 * ranks * (X["job"] == "pilot") + X["debt"] / 100
    rows = X[["debt", "job"]].assign(term=column)
    steps = steps_along(regressor(monotone={"term": 1}, time=None).fit(rows, y).predict, rows[:12], "term", values)
    assert steps.min() >= 0 and steps.sum(axis=1).max() > 0.5


@pytest.mark.parametrize("dtype", [float, "Float64", str])
def test_infinity_lies_beyond_every_number(ensemble, dtype):
    """A ratio of debt to no income is infinite, and must not pass for a missing value."""
    values = pd.Series([-np.inf, -1e9, 20, 1e9, np.inf]).astype(dtype)
    for name in ("debt", "income"):
        steps = MONOTONE[name] * steps_along(ensemble.predict, ROWS, name, values)
        assert steps[:, [0, -1]] == pytest.approx(0, abs=1e-12) and steps[:, 1:-1].sum(axis=1).min() > 0


def test_onnx_reads_infinite_and_missing_values_as_the_model_does(ensemble, tmp_path):
    rows = ROWS.assign(debt=[np.inf, -np.inf, np.nan, 20] * 5, income=[np.nan, np.inf, -np.inf, 50, 50] * 4)
    assert outcome_in_onnx(ensemble, tmp_path / "model.onnx")(rows) == pytest.approx(ensemble.predict(rows), rel=1e-4)


@pytest.mark.parametrize("far", [np.inf, 99999])
def test_far_values_that_the_fit_had_are_learned_in_order_and_are_no_drift(far):
    rows, later = (each.assign(debt=each["debt"].mask(each["debt"] > 45, far)) for each in (X, NEW))
    model = regressor().fit(rows, RISK)
    assert steps_along(model.predict, ROWS, "debt", [5, 20, 45, 1000, far]).min() >= 0
    assert np.corrcoef(model.predict(later), NEW_RISK)[0, 1] > 0.7 and not model.drift(later)["drifted"].any()


def test_a_threshold_about_the_other_class_does_not_turn_the_constraints_of_the_next_fit(tmp_path):
    quick(monotone=MONOTONE, positive_class="bad", n_jobs=1, cv=2).fit(X, grades(RISK)).save(path := tmp_path / "a")
    piper("decide", path, "--threshold", 0.8, "--positive", "good", "-o", approving := tmp_path / "b")
    piper("decide", approving, "--reset", "-o", reset := tmp_path / "c")
    assert load(reset).get_params() == load(path).get_params()
    again = load(approving).fit(X, grades(RISK))
    assert broken_constraints(lambda rows: again.predict_proba(rows)[:, 0], ROWS) == {}


def test_positions_name_the_columns_of_an_array_and_all_of_them_may_be_constrained(tmp_path):
    rows = X[list(MONOTONE)]
    model = regressor(monotone={0: 1, 1: -1, 2: 1}, structure="t>e").fit(rows.to_numpy(), RISK)
    assert broken_constraints(lambda each: model.predict(each.to_numpy()), rows[:20]) == {}
    assert model.best_score_ > -0.95 * RISK.std()
    model.to_onnx(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    "own", [LGBMRegressor(n_estimators=30, verbose=-1), HistGradientBoostingRegressor(max_iter=20)]
)
def test_an_estimator_of_ones_own_gets_the_constraints_and_one_that_takes_none_is_left_out(own, tmp_path):
    operators = [own, KNeighborsRegressor(), PolynomialFeatures()]
    with pytest.warns(PiperWarning, match="cannot obey a monotonic constraint: 'KNeighborsRegressor'"):
        model = regressor(operators=operators, structure="t>e").fit(X, RISK)
    forms = {"fitted": model.predict}
    if isinstance(own, LGBMRegressor):
        distilled = model.compact(for_onnx=True)
        forms |= {"refitted": model.refit(NEW, NEW_RISK).predict, "distilled": distilled.predict}
        forms["onnx"] = outcome_in_onnx(distilled, tmp_path / "model.onnx")
    for form, predict in forms.items():
        assert broken_constraints(predict, ROWS) == {}, form
        assert np.corrcoef(predict(NEW), NEW_RISK)[0, 1] > 0.7, form


def test_constraints_that_are_set_in_ones_own_estimator_hold_for_the_whole_model():
    own = LGBMClassifier(n_estimators=30, verbose=-1, monotone_constraints=[1, -1, 1, 0, 0, 0])
    model = quick(operators=[own, "ExtraTrees"], structure=None, max_trials=3, n_jobs=1)
    model.fit(X, RISK.gt(RISK.median()))
    assert set(model.leaderboard_["status"]) == {"ok"} and "LGBMClassifier" in model.leaderboard_["pipeline"].sum()
    assert broken_constraints(outcome_of(model), ROWS) == {}


def test_an_estimator_that_takes_the_constraints_and_breaks_them_is_not_used():
    own = LGBMRegressor(n_estimators=30, verbose=-1, linear_tree=True)
    with pytest.warns(PiperWarning, match="does not obey the monotonic constraint"):
        model = regressor(operators=[own]).fit(X, RISK)
    assert broken_constraints(model.predict, ROWS) == {}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotone": {"dept": 1}}, "names 'dept', which is not among.*Did you mean 'debt'"),
        ({"monotone": {"debt": 2}}, r"must be 1 \(rising\), -1 \(falling\) or 0 for 'debt'"),
        ({"monotone": {"debt": 1, "Debt": -1}}, "two directions"),
        ({"monotone": [1, -1]}, "must map columns"),
        ({"monotone": {"job": 1}}, "needs numbers in 'job'.*Replace its categories"),
        ({"operators": ["KernelRidge"]}, "'KernelRidge' cannot obey.*'LightGBM'"),
        ({"structure": "scale>network"}, "'Network'.* cannot obey"),
        ({"operators": [LGBMRegressor(monotone_constraints=[1, 0])]}, "has 2 monotonic constraints.*6 columns"),
        ({"operators": [HistGradientBoostingRegressor(monotonic_cst={"debt": -1})]}, "contradicts"),
        ({"operators": [make_pipeline(StandardScaler(), LGBMRegressor(monotone_constraints=[1]))]}, "cannot tell"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(parameters, message):
    with pytest.raises(PiperError, match=message):
        regressor(**parameters).fit(X, RISK)


def test_many_classes_and_sparse_matrices_are_refused_and_an_unnamed_positive_class_is_told():
    with pytest.raises(PiperError, match="for a number or for two classes, and this target has 3"):
        quick(monotone=MONOTONE).fit(X, X["job"])
    with pytest.raises(PiperError, match="sparse matrix"):
        regressor(monotone={0: 1}).fit(csr_array(X[["debt"]].to_numpy()), RISK)
    with pytest.warns(PiperWarning, match="about the probability of 'good'"):
        quick(monotone={"debt": -1}, n_jobs=1).fit(X, grades(RISK))


@pytest.mark.slow
def test_a_run_goes_on_only_under_its_own_constraints(tmp_path):
    regressor(run_dir=tmp_path).fit(X, RISK)
    resumed = regressor(run_dir=tmp_path, max_trials=2, monotone=dict(reversed(MONOTONE.items()))).fit(X, RISK)
    assert broken_constraints(resumed.predict, ROWS) == {}
    with pytest.raises(PiperError, match="has monotone="):
        regressor(run_dir=tmp_path, monotone=None).fit(X, RISK)


def test_the_command_takes_constraints_and_shows_them(tmp_path):
    X.rename(columns={"debt": "debt:total"}).assign(grade=grades(RISK)).to_csv(data := tmp_path / "a.csv", index=False)
    fit = ["fit", data, "--target", "grade", "--positive", "bad", *FIXED, "-o", path := tmp_path / "model.piper"]
    piper(*fit, "--monotone", "debt:total:+", "--monotone", "income:-")
    shown = piper("show", path).output
    assert "The probability of 'bad' never falls with a rise in 'debt:total'" in shown
    assert "The probability of 'bad' never rises with a rise in 'income'" in shown
    rows = ROWS.rename(columns={"debt": "debt:total"})
    assert broken_constraints(outcome_of(load(path)), rows, {"debt:total": -1, "income": 1}) == {}
    assert "as in debt:+" in piper(*fit, "--monotone", "income", status=2).output
