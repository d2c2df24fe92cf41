"""Every learner that says it can obey a constraint does, after any transformer and in any structure."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from constrained import MONOTONE, broken_constraints, claims_table, loans_table, steps_along
from sklearn.metrics import mean_poisson_deviance, mean_tweedie_deviance
from support import orders_table

from piper_automl import PiperError
from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.operators.catalogues import built_in
from piper_automl.problems.classification import Classification
from piper_automl.problems.exposure_scores import exposure_regression_for
from piper_automl.problems.regression_scores import MAE, RMSE, regression_for
from piper_automl.validation.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
X, RISK = loans_table()
READERS = {
    "two classes": (Classification.learn, RISK.gt(RISK.median())),
    "mean": (partial(regression_for, scoring=RMSE), np.exp(RISK / 2)),
    "median": (partial(regression_for, scoring=MAE), RISK),
    "rate": (partial(exposure_regression_for, scoring=None, exposure="years"), RISK.clip(1).round() - 1),
}


def table_of(kind, X=X, monotone=MONOTONE):
    read, y = READERS[kind]
    inputs = Inputs(X.assign(years=np.linspace(0.5, 2, len(X))), y, read, 1 + np.arange(len(X)) % 3)
    inputs.monotone = monotone
    return inputs.prepared(None)


def predictor(table, steps):
    fitted = fit_recipe(steps, table, 0)
    return lambda rows: fitted.predict(table.encoder.features_of(rows.assign(years=1.0)))[:, -1]


def step_of(operator, position=None, **others):
    """Each parameter takes another place in its range, so that a few positions meet many combinations."""
    places = np.random.default_rng(position or 0).random(len(operator.ranges))
    drawn = {name: each.at(place) for (name, each), place in zip(operator.ranges.items(), places, strict=True)}
    parameters = operator.defaults if position is None else drawn
    fewer = {"n_estimators": 4} if "n_estimators" in parameters else {}
    return RecipeStep(operator.name, operator.name, parameters | fewer, rounds=25, **others)


def learners_for(table):
    operators = built_in(table.problem.name).values()
    return [each for each in operators if each.symbol == "e" and not each.why_unfit_for(table.encoder.blocks)]


@pytest.mark.parametrize("kind", READERS)
def test_each_learner_obeys_at_any_setting_and_still_learns_from_the_columns(kind):
    table = table_of(kind)
    assert len(learners_for(table)) >= 5
    for operator in learners_for(table):
        for position in (None, *range(8 if operator.has_rounds else 2)):
            predict = predictor(table, [step := step_of(operator, position)])
            assert broken_constraints(predict, X[:25]) == {}, step
            assert position is not None or steps_along(predict, X[:25], "debt").max() > 1e-3, step


def random_table(random):
    """Columns of few or many values, with gaps and outliers, and a target that interactions pull either way."""
    rows = random.integers(40, 900)
    numbers = random.standard_t(2, (rows, 4)) * 10.0 ** random.integers(-4, 7, 4)
    numbers[:, 0] = random.integers(random.integers(2, 6), size=rows)
    groups = random.integers(random.choice([3, 70]), size=rows)
    ranks = numbers.argsort(axis=0).argsort(axis=0) / rows
    y = np.sin(ranks * random.uniform(1, 9, 4) + groups[:, None] % 3).sum(axis=1) * (ranks[:, 3] - 0.3)
    numbers[random.random(numbers.shape) < random.choice([0, 0.03, 0.3], 4)] = np.nan
    return pd.DataFrame(numbers, columns=list("abcd")).assign(group=[f"group {each}" for each in groups]), y


@pytest.mark.parametrize("seed", range(6))
def test_on_random_tables_random_stacks_obey_random_constraints(seed):
    random = np.random.default_rng(seed)
    rows, y = random_table(random)
    read, target = (Classification.learn, y > np.median(y)) if seed % 2 else (READERS["mean"][0], np.exp(y))
    inputs = Inputs(rows, target, read, random.exponential(size=len(y)))
    inputs.monotone = {name: int(random.choice([1, -1])) for name in random.choice(list("abcd"), 3).tolist()}
    table = inputs.prepared(None)
    first, last = (step_of(each, seed) for each in random.choice(learners_for(table), 2, replace=False))
    for steps in ([first], [first, replace(last, reads=["source", first.name])]):
        assert broken_constraints(predictor(table, steps), rows[:30], inputs.monotone) == {}, steps


@pytest.mark.parametrize("kind", READERS)
def test_the_search_for_violations_finds_them_without_the_constraints(kind):
    predict = predictor(table_of(kind, monotone={}), [RecipeStep("trees", "LightGBM")])
    assert broken_constraints(predict, X[:25]).keys() == MONOTONE.keys()


@pytest.mark.parametrize("kind", [pytest.param("two classes", marks=pytest.mark.slow), "rate"])
def test_no_transformer_carries_a_constrained_column_or_the_exposure_to_a_learner(kind):
    rows = X.join(orders_table(len(X)))
    table = table_of(kind, rows)
    transformers = [each for each in built_in(table.problem.name).values() if each.symbol == "t"]
    steps = [step_of(each) for each in transformers]
    fitted = fit_recipe([*steps, RecipeStep("last", "LightGBM", reads=[each.name for each in steps])], table, 0)
    hidden = [*MONOTONE, *filter(None, [table.encoder.exposure])]
    rows = rows.assign(years=1.0)[:40]
    others = rows.assign(**dict.fromkeys(hidden, 7.0))
    before, after = (fitted.outputs(table.encoder.features_of(each)) for each in (rows, others))
    changed = [key for key in before if not np.array_equal(before[key].dense, after[key].dense)]
    assert changed == ["source", "last"]


@pytest.mark.parametrize("kind", ["two classes", "mean", "rate"])
def test_stacks_obey_and_what_a_transformer_may_not_see_goes_around_it(kind):
    table = table_of(kind)
    for last in ("LightGBM", "ExtraTrees", "Additive", "SparseLinear"):
        steps = [
            RecipeStep("inner", "Additive"),
            RecipeStep("rotated", "PCA", reads=["inner"]),
            RecipeStep("crossed", "Crosses", reads=["source", "inner"]),
            replace(step_of(built_in(table.problem.name)[last]), reads=["rotated", "crossed"]),
        ]
        predict = predictor(table, steps)
        assert broken_constraints(predict, X[:25]) == {}, last
        assert steps_along(predict, X[:25], "debt").sum(axis=1).mean() > 0.05, last


def test_a_learner_that_declares_nothing_is_refused_even_in_an_edited_recipe():
    with pytest.raises(PiperError, match="KernelRidge cannot obey a monotonic constraint"):
        fit_recipe([RecipeStep("kernel", "KernelRidge")], table_of("mean"), 0)
    with pytest.raises(PiperError, match="Ridge cannot fit the deviance"):
        fit_recipe([RecipeStep("line", "Ridge")], table_of("rate", monotone={}), 0)


@pytest.mark.parametrize("scoring", ["neg_mean_poisson_deviance", "neg_mean_tweedie_deviance"])
def test_each_learner_finds_the_true_rates(scoring):
    rows, claims, _ = claims_table(3000)
    new, _, mean = claims_table(seed=1)
    table = Inputs(rows, claims, partial(exposure_regression_for, scoring=scoring, exposure="years")).prepared(None)
    one_rate = mean_poisson_deviance(mean, new["years"] * claims.sum() / rows["years"].sum())
    for operator in learners_for(table):
        leaves = {"min_samples_leaf": 30, "num_leaves": 4, "n_estimators": 10}
        step = RecipeStep("only", operator.name, {name: leaves[name] for name in leaves.keys() & operator.ranges})
        fitted = fit_recipe([replace(step, rounds=60)], table, 0)
        predicted = table.problem.answers(fitted.predict(table.encoder.features_of(new)))
        assert mean_poisson_deviance(mean, predicted) < one_rate / 3, operator.name
        assert predicted.sum() == pytest.approx(mean.sum(), rel=0.08), operator.name


@pytest.mark.parametrize("power", [1, 1.2, 1.5, 2])
def test_the_loss_is_the_deviance_for_totals_for_rates_and_for_any_blend(power):
    random = np.random.default_rng(0)
    truth = random.gamma(2, 500, 300) * (random.random(300) < (1 if power == 2 else 0.3))
    years, weights = random.uniform(0.1, 4, (2, 300))
    problem = replace(exposure_regression_for(truth, None, "years")[0], power=power)
    problem = problem.taught_by(truth).with_rates_of(truth, years)
    target = problem.target_of(truth)
    rates = random.uniform(0.3, 3, (2, 300, 1))
    totals = np.array([problem.times_exposure(each, years) for each in rates])
    expected = mean_tweedie_deviance(truth, problem.answers(totals.mean(axis=0)), sample_weight=weights, power=power)

    assert problem.in_users_unit(problem.loss(totals.mean(axis=0), target, weights)) == pytest.approx(expected)
    blended = np.mean([problem.loss_inputs(each, target) for each in totals], axis=0)
    of_blend = np.average(problem.losses(blended) * problem.loss_factors(target), weights=weights)
    assert problem.in_users_unit(of_blend) == pytest.approx(expected)
    learned, learning_weights = problem.per_exposure(target, weights, years)
    of_rates = problem.for_operators.loss(rates.mean(axis=0), learned, learning_weights)
    assert problem.in_users_unit(of_rates * learning_weights.sum() / weights.sum()) == pytest.approx(expected)
