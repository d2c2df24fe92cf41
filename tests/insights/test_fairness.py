"""Each group's rates, their ratios and their intervals."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from support import credit_table, piper, prices_table, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning
from piper_automl.insights.fairness.estimates import Measure, interval_of_ratio
from piper_automl.insights.fairness.result import Fairness

X, Y = credit_table(900, seed=1)
X["income"] += np.linspace(0.01, 0.09, len(X))  # So no row matches a training row by chance.
# It is no feature, but it goes with the income.
X["sex"] = np.where(X["income"] + np.random.default_rng(0).normal(0, 25, len(X)) > 55, "m", "f")


@pytest.fixture(scope="module")
def model(credit):
    X, y = credit
    return quick(operators="LogisticRegression", n_jobs=1).fit(X.drop(columns="job"), y)


def share(is_true):
    return Measure("", "", is_true, np.ones(len(is_true), bool))


@pytest.mark.parametrize("label", ["good", "bad"])
@pytest.mark.parametrize("weights", [np.ones(len(X)), np.arange(len(X)) % 4])
def test_the_rates_and_ratios_are_those_of_each_groups_confusion_matrix(model, label, weights):
    found = model.fairness(X, Y, "sex", label=label, reference="m", sample_weight=weights)
    probabilities = model.predict_proba(X)[:, list(model.classes_).index(label)]
    expected = {}
    for sex, rows in X.groupby("sex").indices.items():
        pair = Y[rows] == label, model.predict(X)[rows] == label
        (tn, fp), (fn, tp) = matrix = metrics.confusion_matrix(*pair, sample_weight=weights[rows])
        expected[sex] = {
            "selection_rate": (tp + fp) / matrix.sum(),
            "non_selection_rate": (tn + fn) / matrix.sum(),
            "false_positive_rate": fp / (fp + tn),
            "false_negative_rate": fn / (fn + tp),
            "error_rate": (fp + fn) / matrix.sum(),
            "base_rate": (tp + fn) / matrix.sum(),
            "calibration": (tp + fn) / (probabilities[rows] @ weights[rows]),
        }
        assert found.table.xs(sex, level="sex")["value"].to_dict() == pytest.approx(expected[sex])
    ratios = pd.Series(expected["f"]) / pd.Series(expected["m"])
    assert found.table.xs("f", level="sex")["ratio"].to_dict() == pytest.approx(ratios.to_dict())
    assert found.lowest_to_highest["ratio"].to_dict() == pytest.approx(np.minimum(ratios, 1 / ratios).to_dict())


def test_the_command_gives_the_same_and_names_the_disparity(model, tmp_path):
    model.save(path := tmp_path / "model.piper")
    X.assign(**{"class": Y}).to_csv(data := tmp_path / "new.csv", index=False)
    flags = ["--by", "sex", "--positive", "bad", "--reference", "M"]
    printed = json.loads(piper("evaluate", path, data, *flags, "--json").stdout)["fairness"]
    assert printed == model.fairness(X, Y, "sex", label="bad", reference="m").to_dict()
    assert "differ in the share that is predicted 'good'. For 'f'" in piper("evaluate", path, data, *flags).stdout
    assert (
        "one of the groups 'f', 'm'" in piper("evaluate", path, data, *flags[:2], "--reference", "x", status=2).stderr
    )
    assert "needs that too" in piper("evaluate", path, data, "--reference", "m", status=2).stderr


def test_training_rows_are_left_out(model, credit):
    both, labels = pd.concat([credit[0].assign(sex="f"), X]), pd.concat([credit[1], Y])
    with pytest.warns(PiperWarning, match="Leaving out 240 of 1,140"):
        assert sum(model.fairness(both, labels, "sex").rows.values()) == 900
    assert sum(model.fairness(both, labels, "sex", all_rows=True).rows.values()) == 1140
    with pytest.raises(PiperError, match="by needs one value for each of 900 rows"):
        model.fairness(X, Y, X["sex"][:5])


def test_a_group_that_lacks_a_class_or_is_never_selected_has_gaps_and_no_infinity(model):
    by = np.where(X["income"] < 25, "poor", "other")
    is_kept = (by == "other") | (Y == "bad")
    found = model.fairness(X[is_kept], Y[is_kept], by[is_kept], reference="poor")
    groups = json.loads(json.dumps(found.to_dict(), allow_nan=False))["groups"]
    assert groups["poor"]["false_negative_rate"] is None and groups["poor"]["selection_rate"]["upper"] > 0
    rate = groups["other"]["selection_rate"]
    assert (rate["ratio"], rate["ratio_upper"]) == (None, None) and rate["ratio_lower"] > 1
    assert "nan" not in str(found)


def test_among_more_classes_one_is_selected_if_it_is_named():
    labels = Y.mask(X["income"] < 35, "worst")
    model = quick(operators="GaussianNB", n_jobs=1).fit(X[:400], labels[:400])
    plain, named = (model.fairness(X[400:], labels[400:], "sex", label=label) for label in (None, "worst"))
    women = X[400:].query("sex == 'f'")
    assert plain.table.loc[("error_rate", "f"), "value"] == pytest.approx(1 - model.score(women, labels[women.index]))
    assert named.table.loc[("selection_rate", "f"), "value"] == pytest.approx((model.predict(women) == "worst").mean())
    assert "name one of the classes" in str(plain) and "Predicted other than 'worst'" in str(named)


@pytest.mark.parametrize("shift", [0, -1100])
def test_a_number_has_means_and_ratios_only_if_it_is_never_negative(shift):
    (old, prices), (new, truth) = prices_table(), prices_table(seed=1)
    model = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(old.drop(columns="job"), prices + shift)
    found = model.fairness(new, truth + shift, "job", reference="chef")
    pilots = found.table.xs("pilot", level="job")
    means = pd.DataFrame({"actual": truth + shift, "predicted": model.predict(new)}).groupby(new["job"]).mean()
    actual, predicted = means.loc["pilot"]
    assert pilots.loc["mean_prediction", "value"] == pytest.approx(predicted) and "nan" not in str(found)
    if shift:
        assert pilots.loc["mean_error", "value"] == pytest.approx(actual - predicted)
        assert np.isnan(pilots.loc["mean_prediction", "ratio"])
    else:
        assert 1 < pilots.loc["calibration", "lower"] < actual / predicted < pilots.loc["calibration", "upper"]


def test_with_an_exposure_the_groups_are_compared_by_their_rates():
    random = np.random.default_rng(0)
    is_young = np.arange(1200) % 2 == 0
    policies = pd.DataFrame(
        {"power": random.normal(size=1200), "years": random.uniform(1, 2, 1200) * (1 + 3 * is_young)}
    )
    claims = random.poisson(policies["years"] * np.exp(policies["power"] / 2))
    model = quick(PiperRegressor, exposure="years", n_jobs=1).fit(policies[:400], claims[:400])
    young = model.fairness(policies[400:], claims[400:], is_young[400:], reference=False).table.xs(
        "True", level="group"
    )
    assert young.loc["mean_actual", "value"] == pytest.approx(claims[400::2].sum() / policies["years"][400::2].sum())
    assert young.loc["mean_prediction", "ratio"] == pytest.approx(1, abs=0.15)
    without_claims = model.fairness(policies[400:], claims[400:], claims[400:] == 0).lowest_to_highest
    assert without_claims.loc["calibration", "ratio"] == 0 < without_claims.loc["calibration", "ratio_upper"] < 0.1
    with pytest.warns(PiperWarning, match="exposure of 0"):
        idle = policies[400:].assign(years=policies["years"].mask(policies.index >= 1000, 0))
        found = model.fairness(idle, claims[400:], is_young[400:])
    in_force = model.fairness(policies[400:1000], claims[400:1000], is_young[400:1000])
    pd.testing.assert_frame_equal(found.table, in_force.table)


@pytest.mark.parametrize(("count", "rows"), [(0, 12), (3, 40), (40, 40), (350, 1000)])
def test_a_share_of_independent_rows_has_wilsons_interval(count, rows):
    found = share(np.arange(rows) < count).estimate(np.arange(rows), np.ones(rows), None)
    assert found.interval() == pytest.approx(tuple(binomtest(count, rows).proportion_ci(method="wilson")))


@pytest.mark.parametrize("tied", [False, True], ids=["weighted rows", "customers with ten rows"])
def test_the_interval_of_a_ratio_holds_the_true_one(tied):
    random, customers = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    holds = []
    for _ in range(500):
        chances = np.repeat([0.1, 0.25], 300) * (random.uniform(0, 2, 60)[customers] if tied else 1)
        measure, weights = share(random.random(600) < chances), np.ones(600) if tied else random.exponential(size=600)
        sides = (measure.estimate(rows, weights, customers if tied else None) for rows in np.split(np.arange(600), 2))
        low, high = interval_of_ratio(*sides)
        holds.append(low <= 0.4 <= high)
    assert 0.93 <= np.mean(holds) <= 0.985


def test_the_interval_of_calibration_holds_1_for_a_calibrated_model():
    random = np.random.default_rng(0)
    holds = []
    for probabilities in random.beta(0.5, 4, (600, 80)):
        measure = Measure("", "", random.random(80) < probabilities, probabilities, probabilities * (1 - probabilities))
        low, high = measure.estimate(np.arange(80), np.ones(80), None).interval()
        holds.append(low <= 1 <= high)
    assert 0.93 <= np.mean(holds) <= 0.99


def test_many_equal_groups_are_seldom_said_to_differ():
    random, parts = np.random.default_rng(0), dict(zip("abcdefgh", np.split(np.arange(800), 8), strict=True))
    alarms = 0
    for _ in range(200):
        measure = share(random.random(800) < 0.3)
        estimates = {name: measure.estimate(rows, np.ones(800), None) for name, rows in parts.items()}
        found = Fairness("x", "yes", "a", dict.fromkeys(parts, 100), {"rate": measure}, {"rate": estimates})
        alarms += "do not clearly differ" not in found.sentences()[0]
    assert alarms <= 12
