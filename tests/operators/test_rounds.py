"""Learners that keep gaining with time."""

import numpy as np
import pandas as pd
import pytest
from support import engine_on, pipeline, run_trial

from piper_automl.engine.step_fit import uncalibrated
from piper_automl.operators.catalogues import CATALOGUES

OF_NUMBERS = CATALOGUES["regression"]["default"]
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-2, 2, (2500, 3))
y = np.sin(3 * X[:, 0] * X[:, 1]) + 0.1 * RANDOM.normal(size=2500)
SPLIT = [(np.arange(2000), np.arange(2000, 2500))]


def last_model(engine, tried, rows=None):
    fitted = engine.fitted(tried, engine.fold_plan_of(tried, rows))
    return uncalibrated(fitted.fitted[fitted.nodes[-1].key][0])


def test_boosting_goes_on_for_as_long_as_it_gains():
    slow = pipeline("N>e", ("LightGBM", {"learning_rate": 0.025, "num_leaves": 6}), base=OF_NUMBERS)
    with engine_on(X, y, base=OF_NUMBERS, cv=SPLIT) as engine:
        run_trial(engine, slow)
        assert last_model(engine, slow).rounds > 1000


@pytest.mark.parametrize("learner", ["LightGBM", "EmbeddingNetwork"])
@pytest.mark.parametrize("first_rows", [None, 1000])
def test_a_fit_that_was_cut_short_goes_on_to_more_rounds_or_rows(learner, first_rows):
    first = pipeline("N>e", learner, base=OF_NUMBERS)
    trials = [(first, first_rows), *((first.with_continuations(count), None) for count in (1, 2))]
    with engine_on(X, y, base=OF_NUMBERS, cv=SPLIT) as engine:
        losses, rounds = [], []
        for tried, rows in trials:
            engine.hold(tried, rows)
            engine.submit(tried, rows=rows, seconds=0)
            losses.append(engine.collect().loss)
            rounds.append(last_model(engine, tried, rows).rounds)
            predicted = engine.fitted(tried, engine.fold_plan_of(tried, rows)).predict(engine.table.features())
            assert predicted[2000:] == pytest.approx(engine.predictions(tried, rows), abs=1e-4)
    # With no time, a fit from the start has one round.
    assert rounds[0] == 1 < rounds[1] < rounds[2] and losses[2] < losses[0]


def test_another_seed_gives_other_trees_whose_mean_is_better():
    forest = pipeline("N>e", ("ExtraTrees", {"n_estimators": 3}), base=OF_NUMBERS)
    seeds = forest, forest.with_seed_offset(1)
    with engine_on(X, y, base=OF_NUMBERS, cv=SPLIT) as engine:
        losses = [engine.hold(each) or run_trial(engine, each).loss for each in seeds]
        assert engine.validation.loss(np.mean([engine.predictions(each) for each in seeds], axis=0)) < min(losses)


def test_the_network_embeds_more_levels_than_the_dense_view_has():
    levels = RANDOM.integers(90, size=5000)
    table, target = pd.DataFrame({"shop": [f"s{each}" for each in levels]}), RANDOM.normal(size=90)[levels]
    network = pipeline("N>e", ("EmbeddingNetwork", {"units": 48, "layers": 1}), base=OF_NUMBERS)
    with engine_on(table, target, base=OF_NUMBERS, cv=[(np.arange(4500), np.arange(4500, 5000))]) as engine:
        assert run_trial(engine, network).score > 0.95
