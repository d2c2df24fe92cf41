"""Trials on a sample of the training rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from support import DEFAULT, engine_on, pipeline, quick

from piper_automl.engine.node_parts import Part
from piper_automl.stages.datasets import table_to_measure
from piper_automl.validation.folds import plan_folds, refit_plan, sampled_plan

ROWS = 900
RANDOM = np.random.default_rng(0)
X, NOISE, GROUPS = RANDOM.normal(size=(ROWS, 5)), RANDOM.permutation(np.arange(ROWS) % 2), np.arange(ROWS) // 9
SKEWED = table_to_measure(X, np.arange(ROWS) % 10 == 0, groups=GROUPS)
SPLITTERS = [3, ShuffleSplit(1, test_size=0.3, random_state=0), TimeSeriesSplit(2), GroupKFold(4)]
ONE_NEIGHBOUR = ("KNeighbors", {"n_neighbors": 1})


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@given(st.sampled_from(SPLITTERS), st.integers(20, 140), st.integers(0, 9))
def test_samples_are_nested_stratified_and_keep_every_folds_sides(cv, size, seed):
    for whole in plan_folds(SKEWED, cv, seed):
        small, large = (sampled_plan(whole, SKEWED.strata, rows, seed) for rows in (size, 2 * size))
        sample = small.rows[small.fitted]
        assert len(sample) == size and set(sample) < set(large.rows[large.fitted]) < set(whole.rows[whole.fitted])
        assert SKEWED.strata[sample].sum() == pytest.approx(
            size * SKEWED.strata[whole.rows[whole.fitted]].mean(), abs=1
        )
        assert small.rows[small.scored].tolist() == whole.rows[whole.scored].tolist()
        for (train, _), (all_train, _) in zip(small.final, whole.final, strict=True):
            assert set(small.rows[train]) == set(whole.rows[all_train]) & set(sample)
        for train, valid in small.inner:
            assert not set(GROUPS[small.rows[train]]) & set(GROUPS[small.rows[valid]])


@pytest.mark.parametrize("cv", SPLITTERS[:3])
def test_with_shuffled_labels_a_stack_on_a_sample_scores_at_chance(cv):
    with engine_on(X, NOISE, cv=cv) as engine:
        engine.submit(pipeline("(e&e)>e", ONE_NEIGHBOUR, "ExtraTrees", "LogisticRegression"), rows=400)
        assert engine.collect().score == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize("rows", [200, 400, 800])
def test_a_row_outside_the_sample_learns_nothing_from_its_group(rows):
    labels = np.random.default_rng(1).permutation(np.arange(100) % 2)[GROUPS]
    with engine_on(X[GROUPS] + X / 1000, labels, groups=GROUPS) as engine:
        stack = pipeline("e>e", ONE_NEIGHBOUR, "LogisticRegression")
        fold_plan = engine.fold_plan_of(stack, rows)
        engine.submit(stack, rows=rows)
        engine.collect()
        inner = engine.runner.store[Part.OUTPUT.of(engine.graph(stack, fold_plan)[0].key)]
    assert (inner.argmax(axis=1) == labels[fold_plan.rows])[fold_plan.held].mean() == pytest.approx(0.5, abs=0.17)


def test_the_training_score_is_of_the_rows_that_were_fitted():
    with engine_on(X, NOISE) as engine:
        engine.submit(pipeline("t>e", "PCA", ONE_NEIGHBOUR), rows=200, scores_training=True)
        trial = engine.collect()
    assert (trial.rows, trial.training_score, trial.score) == (200, 1, pytest.approx(0.5, abs=0.05))


def test_the_best_trial_is_among_those_on_the_most_rows():
    with engine_on(X, X[:, 0] * X[:, 1] > 0) as engine:
        for estimator, rows in [("ExtraTrees", 400), ("LogisticRegression", 800), ("KNeighbors", 200)]:
            engine.submit(pipeline("N>e", estimator), rows=rows)
            engine.collect()
        forest, linear, _ = engine.journal.trials
        assert forest.score > linear.score and engine.journal.best is linear


def test_a_sample_can_beat_the_opening_trial_and_is_then_refitted_on_all_rows():
    class OneNeighbour:
        def __init__(self, space, seed):
            self.ask = lambda: space.propose(["KNeighbors"], [{"n_neighbors": 0}], rows=100)
            self.tell = lambda proposal, result: None

    y = X[:, 0] * X[:, 1] > 0
    model = quick(optimizer=OneNeighbour, operators="paper", max_trials=2).fit(X, y)
    assert list(model.leaderboard_["trial"]) == [2, 1] and model.leaderboard_["sample_rows"][0] == 100
    assert model.best_score_ < 0.9 and model.score(X, y) == 1


def test_boosting_that_won_on_a_sample_gets_more_rounds_on_all_rows():
    boosting = pipeline("N>e", "LightGBM", base=DEFAULT)
    with engine_on(X, X[:, 0] * X[:, 1] > 0, base=DEFAULT) as engine:
        engine.submit(boosting, rows=100)
        engine.collect()
        sample = engine.fold_plan_of(boosting, 100)
        engine.refit([(boosting, sample)], whole := refit_plan(engine.table, sample, 0), None)
        few, many = (next(iter(engine.fitted(boosting, each).fitted.values()))[0].model for each in (sample, whole))
    assert 2.5 * few.rounds < many.rounds < 4 * few.rounds
