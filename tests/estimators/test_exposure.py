"""With `exposure`, predictions are proportional to a column, and everything that is measured knows it."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from constrained import broken_constraints, claims_table, forms_of, logged, outcome_in_onnx
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, mean_poisson_deviance, mean_tweedie_deviance
from support import FIXED, info_of, piper, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning, load

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
X, CLAIMS, _ = claims_table()
NEW, NEW_CLAIMS, NEW_MEAN = claims_table(600, seed=1)
AMOUNTS = pd.Series(np.random.default_rng(0).gamma(CLAIMS, 800).round(), name="cost")
ONE_RATE = mean_poisson_deviance(NEW_MEAN, NEW["years"] * CLAIMS.sum() / X["years"].sum())
regressor = partial(quick, PiperRegressor, exposure="years", n_jobs=1, cv=2)


def assert_proportional(predict, form=None):
    rows = pd.concat([NEW[:50], NEW[:2].assign(age=[-1e9, 1e9], power=[1e9, -1e9], zone="new")], ignore_index=True)
    rates = predict(rows.assign(years=1.0))
    assert rates.min() > 0, form
    for years in (0, 1e-9, 0.37, 2, 9999, 1e12):
        assert predict(rows.assign(years=float(years))) == pytest.approx(years * rates, rel=1e-12, abs=0), form


@pytest.fixture(scope="module")
def ensemble():
    return regressor(structure=None, max_trials=6, monotone={"power": 1}).fit(X, CLAIMS)


def test_every_form_is_proportional_positive_and_near_the_truth(ensemble, tmp_path):
    assert set(ensemble.leaderboard_["status"]) == {"ok"}
    for form, predict in forms_of(ensemble, *claims_table(seed=2)[:2], tmp_path).items():
        assert_proportional(predict, form)
        assert broken_constraints(predict, NEW[:20], {"power": 1}) == {}, form
        assert mean_poisson_deviance(NEW_MEAN, predict(NEW)) < ONE_RATE / 3, form
    assert load(tmp_path / "model.piper").get_params() == ensemble.get_params()


@pytest.mark.slow
def test_a_logged_model_is_proportional(ensemble, tmp_path, monkeypatch):
    assert_proportional(logged(ensemble, tmp_path, monkeypatch).predict)


def test_the_unit_of_the_exposure_changes_nothing(tmp_path):
    in_years = regressor(operators="Additive").fit(X, CLAIMS)
    in_seconds = regressor(operators="Additive").fit(X.assign(years=X["years"] * 3e7), CLAIMS)
    predict = outcome_in_onnx(in_seconds, tmp_path / "model.onnx")
    assert predict(NEW.assign(years=NEW["years"] * 3e7)) == pytest.approx(in_years.predict(NEW), rel=1e-3)
    assert np.isnan(predict(NEW[:2].assign(years=[np.nan, -1]))).all()


def test_an_estimator_of_ones_own_learns_rates_never_predicts_0_and_can_be_distilled():
    model = regressor(operators=[LinearRegression()]).fit(X, CLAIMS)
    for each in (model, model.compact(NEW, for_onnx=True)):
        assert_proportional(each.predict)
        assert mean_poisson_deviance(NEW_MEAN, each.predict(NEW)) < ONE_RATE / 2


def test_the_fallback_and_the_baseline_are_proportional():
    with pytest.warns(PiperWarning, match="fallback"):
        assert_proportional(PiperRegressor(1e-3, exposure="years", random_state=0).fit(X, CLAIMS).predict)
    noise = np.random.default_rng(0).poisson(0.4 * X["years"])
    with pytest.warns(PiperWarning, match="the same rate for every row"):
        model = regressor(operators="RandomForest", time="age").fit(X, noise)
    assert model.predict(NEW) == pytest.approx(NEW["years"] * noise.sum() / X["years"].sum())


@pytest.mark.parametrize(
    ("y", "scoring", "power"),
    [
        (CLAIMS, None, 1),
        (AMOUNTS, None, 1.5),
        (AMOUNTS, make_scorer(mean_tweedie_deviance, power=1.2, greater_is_better=False), 1.2),
        (AMOUNTS + 100 * X["years"], "neg_mean_gamma_deviance", 2),
    ],
    ids=["counts", "amounts", "a power of ones own", "gamma"],
)
def test_the_holdout_and_its_baseline_have_the_deviance_of_the_totals(y, scoring, power):
    rows = X.assign(day=np.arange(len(X)) / 2)
    model = regressor(scoring=scoring, time="day", holdout=0.2).fit(rows, y)
    held, truth, years = rows[1200:], y[1200:], rows["years"][1200:]
    assert -model.holdout_score_ == pytest.approx(mean_tweedie_deviance(truth, model.predict(held), power=power))
    best_rate = np.average(truth / years, weights=years ** (2 - power))
    baseline = next(iter(info_of(model).scores.holdout.baseline.values()))
    assert -baseline == pytest.approx(mean_tweedie_deviance(truth, best_rate * years, power=power))
    explained = info_of(model).scores.holdout.scores["d2_tweedie_score"]
    assert 0 < explained == pytest.approx(1 - model.holdout_score_ / baseline)


def test_contributions_are_proportional_too_and_the_exposure_is_no_reason(ensemble):
    rows = NEW[:20]
    contributions = ensemble.explain(rows)
    assert contributions.sum(axis=1).to_numpy() == pytest.approx(ensemble.predict(rows))
    assert ensemble.explain(rows.assign(years=3 * rows["years"])).to_numpy() == pytest.approx(3 * contributions)
    assert not contributions["years"].any() and "years" not in ensemble.reasons(rows, 4).to_numpy(str)
    assert (contributions["zone"] > 0).tolist() == (rows["zone"] == "city").tolist()


def test_intervals_cover_and_are_empty_without_exposure(ensemble):
    lower, upper = ensemble.predict_interval(NEW, 0.8).T
    assert NEW_CLAIMS.between(lower, upper).mean() > 0.75 and lower.min() >= 0
    assert not ensemble.predict_interval(NEW[:5].assign(years=0)).any()
    assert broken_constraints(ensemble.predict_interval, NEW[:20], {"power": 1}) == {}


def test_compacting_measures_its_cost_as_deviance(ensemble):
    cost = ensemble.compact(NEW, NEW_CLAIMS).compaction_
    assert cost["full_loss"] == pytest.approx(mean_poisson_deviance(NEW_CLAIMS, ensemble.predict(NEW)))


@pytest.mark.parametrize(
    ("rows", "y", "parameters", "message"),
    [
        (X, CLAIMS, {"exposure": "year"}, "names 'year'.*Did you mean 'years'"),
        (X, CLAIMS, {"exposure": "zone"}, "needs numbers in 'zone'"),
        (X, CLAIMS, {"exposure": X["years"]}, "takes a column's name"),
        (X.assign(years=X["years"].mask(X.index < 3)), CLAIMS, {}, "in 3 of 1500 rows it is missing, negative"),
        (X.assign(years=0), CLAIMS, {}, "is 0 in every row"),
        (X[["years"]], CLAIMS, {}, "only the exposure"),
        (X, CLAIMS - 1, {}, "rows are below 0"),
        (X, CLAIMS * 0, {}, "nothing to learn"),
        (X, CLAIMS, {"monotone": {"years": 1}}, "Give it no constraint"),
        (X, CLAIMS, {"allow_negative": True}, "at least 0"),
        (X, CLAIMS, {"scoring": "neg_mean_gamma_deviance"}, "not defined for a target of 0"),
        (X, CLAIMS, {"scoring": make_scorer(mean_tweedie_deviance, power=3)}, "from 1 to 2"),
        (X, CLAIMS, {"operators": "KernelRidge"}, "cannot fit the deviance"),
    ],
)
def test_bad_input_is_refused(rows, y, parameters, message):
    with pytest.raises(PiperError, match=message):
        regressor(**parameters).fit(rows, y)


def test_a_row_whose_exposure_is_unknown_gets_no_prediction(ensemble):
    for years in (np.nan, -1, np.inf):
        with pytest.raises(PiperError, match="The exposure 'years' must be a number of at least 0"):
            ensemble.predict(NEW[:3].assign(years=[1, years, 1]))


def test_the_commands_fit_predict_evaluate_and_report_and_leave_out_rows_without_exposure(tmp_path):
    old, new, path = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "model.piper"
    for rows, claims, file in ((X, CLAIMS, old), (NEW, NEW_CLAIMS, new)):
        rows = rows.assign(claims=claims, years=rows["years"].mask(rows.index < 30, 0))
        rows.to_csv(file, index=False, sep=";", decimal=",")
    fitted = piper("fit", old, "--target", "claims", "--exposure", "years", *FIXED, "-o", path).output
    assert "30 of the 1500 rows have an exposure of 0" in fitted and "one rate for every row" in fitted

    piper("predict", path, new, "-o", tmp_path / "predicted.csv")
    predicted = pd.read_csv(tmp_path / "predicted.csv")["prediction"]
    assert not predicted[:30].any() and mean_poisson_deviance(NEW_MEAN[30:], predicted[30:]) < ONE_RATE / 2
    overall = json.loads(piper("evaluate", path, new, "--by", "zone", "--all-rows", "--json").stdout)
    expected = mean_poisson_deviance(NEW_CLAIMS[30:], predicted[30:])
    assert overall["rows"] == 570 and overall["scores"]["neg_mean_poisson_deviance"] == pytest.approx(-expected)

    piper("report", path, new, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "of the deviance" in page and "proportional to the exposure" in page
