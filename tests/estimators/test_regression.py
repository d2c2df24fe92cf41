"""Predicting a number."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Lasso
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from support import DATA, FIXED, QUICK, model_of, piper, prices_table, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning, load
from piper_automl.problems.regression_scores import NUMBER_SCORES
from piper_automl.search.optimizers.by_name import OPTIMIZERS
from piper_automl.serving.script.script import script_of

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (900, 2))
LOG_NORMAL = np.exp(X[:, 0] + RANDOM.normal(size=900))
PRICES, NEW_PRICES = prices_table(), prices_table(seed=1)


def regressor(**parameters):
    return quick(PiperRegressor, **parameters)


def auto(max_trials=4, **parameters):
    return regressor(structure=None, max_trials=max_trials, **parameters)


@pytest.fixture(scope="module")
def ensemble():
    return auto(6, holdout=0.2).fit(*PRICES)


def test_a_default_fit_is_scored_in_the_targets_unit_and_saved(ensemble, tmp_path):
    ensemble.save(tmp_path / "model.piper")
    loaded = load(tmp_path / "model.piper")
    assert isinstance(loaded, PiperRegressor) and loaded.get_params() == ensemble.get_params()
    assert np.array_equal(loaded.predict(NEW_PRICES[0]), ensemble.predict(NEW_PRICES[0]))
    assert loaded.score(*NEW_PRICES) > 0.95 and -40 < min(ensemble.best_score_, ensemble.holdout_score_) < -15
    assert ensemble.leaderboard_["loss"].to_numpy() == pytest.approx(-ensemble.leaderboard_["score"].to_numpy())
    quick(PiperRegressor, structure=None, surrogate="paper").fit(*NEW_PRICES).save(tmp_path / "paper.piper")
    said = [
        "trained on classification" in piper("show", tmp_path / f"{name}.piper").stdout for name in ("model", "paper")
    ]
    assert said == [False, True]


@pytest.mark.parametrize(
    "settings",
    [
        *({"search": each, "structure": None, "operators": "paper"} for each in ("piper", "piper-x", "piper-z")),
        *({"optimizer": each, "structure": "t>e", "operators": "paper"} for each in OPTIMIZERS),
        {"structure": "(N&e)>e", "cv": GroupKFold(2)},
        {"structure": "(N&e)>e", "cv": TimeSeriesSplit(2)},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_every_search_optimizer_and_splitter(settings):
    model = regressor(**{"max_trials": 3, "cv": 2} | settings).fit(*PRICES, 1 + np.arange(240) % 3, np.arange(240) // 4)
    assert set(model.leaderboard_["status"]) == {"ok"} and model.score(*NEW_PRICES) > 0.3


def test_a_run_goes_on_and_a_classifier_cannot_take_it_over(tmp_path):
    auto(3, run_dir=tmp_path).fit(*PRICES)
    assert len(auto(5, run_dir=tmp_path).fit(*PRICES).leaderboard_) in (4, 5)
    with pytest.raises(PiperError, match="Choose another folder"):
        quick(structure=None, run_dir=tmp_path).fit(PRICES[0], PRICES[1] > 1000)


def test_ones_own_regressor_sees_the_users_unit():
    model = regressor(operators=[Lasso(alpha=1)]).fit(*PRICES)
    assert model.score(*NEW_PRICES) > 0.95
    with pytest.raises(PiperError, match="GaussianNB is for classification, and this is regression"):
        regressor(operators=[GaussianNB()]).fit(*PRICES)


pinball = metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9)


@pytest.mark.parametrize("operators", ["LightGBM", "Ridge", "ExtraTrees"])
@pytest.mark.parametrize(
    ("scoring", "share_below"),
    [("neg_root_mean_squared_error", 0.69), ("neg_mean_absolute_error", 0.5), (pinball, 0.9)],
    ids=["means", "medians", "a quantile"],
)
def test_the_learners_follow_the_score(operators, scoring, share_below):
    predicted = regressor(operators=operators, scoring=scoring).fit(X[:600], LOG_NORMAL[:600]).predict(X[600:])
    assert (LOG_NORMAL[600:] < predicted).mean() == pytest.approx(share_below, abs=0.075)


def test_the_ensemble_gives_medians_for_absolute_error():
    model = auto(6, scoring=metrics.make_scorer(metrics.mean_absolute_error, greater_is_better=False))
    assert (LOG_NORMAL[600:] < model.fit(X[:600], LOG_NORMAL[:600]).predict(X[600:])).mean() == pytest.approx(
        0.5, abs=0.07
    )


@pytest.mark.parametrize("scoring", sorted(NUMBER_SCORES))
def test_every_regression_scorer_gives_scikit_learns_value(scoring):
    table = pd.DataFrame(X).assign(day=np.arange(900) / 2)
    model = regressor(scoring=scoring, operators="Ridge", time="day", holdout=1 / 3).fit(table, LOG_NORMAL)
    tweedie = metrics.make_scorer(metrics.mean_tweedie_deviance, power=1.5, greater_is_better=False)
    scorer = tweedie if scoring == "neg_mean_tweedie_deviance" else metrics.get_scorer(scoring)
    assert model.holdout_score_ == pytest.approx(scorer(model, table[600:], LOG_NORMAL[600:]))


def test_a_target_that_was_never_negative_is_not_predicted_so_unless_that_is_allowed():
    y = np.maximum(X[:, 0] + X[:, 1], 0)
    least = [regressor(operators="Ridge", allow_negative=each).fit(X, y).predict(X).min() for each in (False, True)]
    assert least[0] == 0 > least[1]


@pytest.mark.parametrize(
    ("y", "scoring", "message"),
    [
        (np.arange(900) - 7, "neg_root_mean_squared_log_error", "negative target, which 7 of the 900 rows"),
        (np.arange(900) % 100, "neg_mean_absolute_percentage_error", "target of 0, which 9 of the 900 rows"),
        (np.r_[np.nan, np.inf, np.arange(898)], "r2", "2 of the 900 values of the target are missing or infinite"),
        (np.full(900, 2.5), "r2", "The target is constant"),
        (["low", "high"] * 450, "r2", "900 values of the target are no numbers, such as 'low'"),
        (np.arange(900), "accuracy", "accuracy is a score for classification"),
    ],
)
def test_a_target_that_cannot_be_scored_is_refused_before_any_search(y, scoring, message):
    with pytest.raises(PiperError, match=message):
        regressor(scoring=scoring).fit(X, y)


def test_ratings_are_numbers_and_zeros_and_negatives_do_not_trouble_the_default_score():
    ratings = np.round(2 * X[:, 0] + RANDOM.normal(0, 0.3, 900)).astype(int)
    predicted = regressor().fit(X, ratings).predict(X)
    assert (predicted % 1 != 0).all() and np.abs(predicted - ratings).mean() < 0.4


@pytest.mark.parametrize(
    ("unit", "printed"), [(1e-200, r"-\d\.\d+e-199"), (1e200, r"-\d\.\d+e\+201"), (1e-6, r"-\d\.\d+e-05")]
)
def test_another_unit_gives_the_same_model(unit, printed, tmp_path):
    plain, scaled = (regressor(operators="LightGBM").fit(PRICES[0], PRICES[1] * each) for each in (1, unit))
    assert scaled.predict(NEW_PRICES[0]) / unit == pytest.approx(plain.predict(NEW_PRICES[0]), rel=0.01)
    scaled.save(tmp_path / "model.piper")
    assert re.search(f"Score +{printed} ", piper("show", tmp_path / "model.piper").stdout)


def test_rows_that_are_held_out_or_have_no_weight_do_not_shape_the_model(tmp_path):
    table, y = pd.DataFrame({"x": X[:, 0], "t": np.arange(900)}), 10 + X[:, 0]
    mistyped, settings = np.append(y[:-1], -1e12), {"time": "t", "holdout": 0.2, "run_dir": tmp_path}
    regressor(**settings).fit(table, mistyped)
    assert regressor(**settings).fit(table, y).score(table, y) > 0.95
    assert regressor().fit(table, mistyped, np.append(np.ones(899), 0)).score(table, y) > 0.95


def test_ones_own_relative_error_does_not_drag_a_skewed_target_down():
    y = np.exp(2 * X[:, 0] + 0.2 * np.random.default_rng(0).normal(size=900))
    scoring = metrics.make_scorer(lambda y, found: np.mean(abs(y - found) / y), greater_is_better=False)
    assert 0.3 < (y < regressor(scoring=scoring).fit(X, y).predict(X)).mean() < 0.6


def test_an_exported_script_learns_the_scale_and_the_floor_anew():
    exec(script_of(model_of(regressor(operators="Ridge").fit(X, 1000 + X[:, 0]))), names := {"__name__": "exported"})
    assert names["build"]().fit(X, X[:, 0]).score(X, X[:, 0]) > 0.95


def test_a_log_normal_target_can_be_transformed_and_stays_finite_far_out():
    y = np.exp(3 * X[:, 0] + RANDOM.normal(0, 0.1, 900))
    model = regressor(operators="Ridge", optimizer="random", max_trials=6).fit(X, y)
    assert "target='log'" in model.leaderboard_["pipeline"][0] and model.score(X, y) > 0.95
    assert np.isfinite(model.predict([[1e6, 0], [1e300, -1e300]])).all()


def test_a_trend_is_followed_beyond_the_training_range():
    table = pd.DataFrame({"day": pd.date_range("2020", periods=900), "x": X[:, 0]})
    y = np.arange(900) / 10 + X[:, 0] + RANDOM.normal(size=900)
    assert np.abs(auto(8).fit(table[:600], y[:600]).predict(table[600:]) - y[600:]).mean() < 2


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_trial_that_predicts_no_number_fails_and_is_in_no_ensemble(value):
    class Wild(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), value)

    with pytest.warns(PiperWarning, match="Wild emitted NaN or infinity"):
        board = auto(operators=[Wild(), "Ridge", "BayesianRidge"]).fit(*PRICES).leaderboard_
    assert board.query("status == 'failed'")["weight"].tolist() == [0]


def test_the_target_in_another_unit_is_named_as_a_leak():
    with pytest.warns(PiperWarning, match="gives the target away: 'cents'\\."):
        regressor().fit(PRICES[0].assign(cents=PRICES[1] * 100), PRICES[1])


def test_a_regressor_of_format_5_still_predicts_the_same():
    expected = json.loads((DATA / "model-v5-regression.json").read_text())
    assert load(DATA / "model-v5-regression.piper").predict(pd.DataFrame(expected["rows"])) == pytest.approx(
        expected["predicted"]
    )


class TestCommand:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    def test_from_a_file_to_predictions_scores_and_a_report(self):
        PRICES[0].assign(price=PRICES[1]).to_csv("prices.csv", index=False)
        (X, y), fitted = NEW_PRICES, piper("fit", "prices.csv", "--target", "price", *QUICK)
        assert "so this is regression" in fitted.stderr and "A prediction is off by" in fitted.stdout
        X.assign(price=y.mask(y.index < 2, np.inf).mask(y.index == 2)).to_csv("new.csv", index=False)
        predicted = pd.read_csv(io.StringIO(piper("predict", "model.piper", "new.csv").stdout))["prediction"]
        evaluated = piper("evaluate", "model.piper", "new.csv", "--json")
        assert "Leaving out 3 of 240 rows" in evaluated.stderr
        assert json.loads(evaluated.stdout)["scores"] == pytest.approx(
            {
                "neg_root_mean_squared_error": -metrics.root_mean_squared_error(y[3:], predicted[3:]),
                "neg_mean_absolute_error": -metrics.mean_absolute_error(y[3:], predicted[3:]),
                "r2": metrics.r2_score(y[3:], predicted[3:]),
            }
        )
        assert "--proba is for classification" in piper("predict", "model.piper", "new.csv", "--proba", status=2).stderr
        piper("report", "model.piper", "new.csv")
        page = Path("report.html").read_text()
        assert all(part in page for part in ("Predicted against actual", "Residuals", "A prediction is off by"))

    @pytest.mark.parametrize(
        "written",
        [
            lambda price: f"{price:,.2f}".translate(str.maketrans(",.", ".,")),
            lambda price: f"${price:,.2f}",
            lambda price: f"{price * 1e40:e}",
        ],
        ids=["1.234,50", "$1,200.50", "beyond what a feature may be"],
    )
    def test_a_target_is_read_as_a_feature_is(self, written):
        PRICES[0].assign(price=PRICES[1].map(written)).to_csv("prices.csv", index=False)
        piper("fit", "prices.csv", "--target", "price", *FIXED)
        unit = 1e40 if "e" in written(1) else 1
        assert metrics.r2_score(PRICES[1], load("model.piper").predict(PRICES[0]) / unit) > 0.9

    def test_a_range_as_the_target_is_refused_and_not_left_out(self):
        PRICES[0].assign(price=PRICES[1].astype(str).mask(PRICES[1] > 1450, "1450-1600")).to_csv(
            "prices.csv", index=False
        )
        assert "such as '1450-1600'" in piper("fit", "prices.csv", "--target", "price", *FIXED, status=2).stderr

    def test_a_zero_is_named_when_a_percentage_error_is_evaluated(self):
        scoring = metrics.make_scorer(metrics.mean_absolute_percentage_error, greater_is_better=False)
        regressor(scoring=scoring).fit(*PRICES).save("model.piper")
        PRICES[0].assign(price=PRICES[1].mask(PRICES[1].index < 2, 0)).to_csv("new.csv", index=False)
        assert "a target of 0, which 2 rows have" in piper("evaluate", "model.piper", "new.csv", status=2).stderr

    def test_the_way_that_the_target_was_written_belongs_to_the_model(self):
        amounts = (PRICES[1] * 5).round().map("{:,.0f}".format).str.replace(",", ".")
        PRICES[0][["job"]].assign(income=PRICES[0]["income"].round().astype(int), price=amounts).to_csv(
            "prices.csv", index=False
        )
        piper("fit", "prices.csv", "--target", "price", "--decimal", ",", *FIXED)
        found = json.loads(piper("evaluate", "model.piper", "prices.csv", "--json", "--all-rows").stdout)
        assert found["scores"]["r2"] > 0.9 and found["rows_matching_training"] == 240

    @pytest.mark.parametrize(
        ("flags", "problem"),
        [((), "classification"), (("--problem", "regression"), "regression"), (("--scoring", "r2"), "regression")],
    )
    def test_whole_numbers_are_classes_unless_a_flag_says_otherwise(self, flags, problem):
        PRICES[0].assign(stars=(PRICES[1] // 250).clip(3, 5).astype(int)).to_csv("stars.csv", index=False)
        fitted = piper("fit", "stars.csv", "--target", "stars", *flags, *FIXED)
        assert json.loads(piper("show", "model.piper", "--json").stdout)["problem"] == problem
        assert ("taken as classes. To predict a number, give --problem regression" in fitted.stderr) == (not flags)
