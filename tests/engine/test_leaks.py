import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.model_selection import (
    GroupShuffleSplit,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)
from support import DEFAULT, engine_on, pipeline, run_trial

from piper_automl.engine.node_parts import Part
from piper_automl.operators.learners.scikit import ScikitClassifier
from piper_automl.operators.operator import Operator

ONE_NEIGHBOUR = ("KNeighbors", {"n_neighbors": 1})
THREE_LEVELS = pipeline("(N&e&e)>(N&e)>e", ONE_NEIGHBOUR, "ExtraTrees", "RandomForest", "LogisticRegression")
INNER_NEIGHBOUR = pipeline("e>e", ONE_NEIGHBOUR, "LogisticRegression")
ROWS = 900
# Three standard errors of an accuracy over all rows, and over a third of them.
CHANCE, CHANCE_ON_A_THIRD = pytest.approx(0.5, abs=0.05), pytest.approx(0.5, abs=0.087)


@pytest.fixture(scope="module")
def shuffled():
    random = np.random.default_rng(0)
    return random.normal(size=(ROWS, 5)), random.permutation(np.arange(ROWS) % 2)


def inner_accuracy(engine, tried):
    fold_plan = engine.fold_plan_of(tried)
    output = engine.runner.store[Part.OUTPUT.of(engine.graph(tried, fold_plan)[0].key)]
    return (output.argmax(axis=1) == engine.table.truth[fold_plan.rows])[fold_plan.fitted].mean()


@pytest.mark.parametrize(
    ("cv", "chance"), [(5, CHANCE), (ShuffleSplit(1, test_size=1 / 3, random_state=0), CHANCE_ON_A_THIRD)]
)
def test_with_shuffled_labels_a_stack_and_its_inner_neighbour_score_at_chance(shuffled, cv, chance):
    with engine_on(*shuffled, cv=cv) as engine:
        assert run_trial(engine, THREE_LEVELS).score < 0.5 + chance.tolerance
        assert inner_accuracy(engine, THREE_LEVELS) == chance


@pytest.mark.parametrize(("cv", "group_size"), [(LeaveOneOut(), 1), (LeaveOneGroupOut(), 3)])
def test_small_folds_do_not_give_their_labels_away_through_the_prior(shuffled, cv, group_size):
    X, y = shuffled[0][: 60 * group_size], np.repeat(np.arange(60) % 2, group_size)
    groups = np.arange(len(y)) // group_size if group_size > 1 else None
    with engine_on(X / 1000, y, cv=cv, groups=groups) as engine:
        assert run_trial(engine, pipeline("e>e", "LogisticRegression", ONE_NEIGHBOUR)).score < 0.7


@pytest.mark.parametrize("name", ["LogisticRegression", "LightGBM", "KernelRidge"])
def test_calibration_does_not_learn_the_class_mix_of_a_split(shuffled, name):
    window, is_odd_one = np.arange(ROWS) // 150, np.arange(ROWS) % 10 == 0
    y = (window % 2) ^ is_odd_one
    with engine_on(shuffled[0], y, base=DEFAULT, cv=TimeSeriesSplit(5)) as engine:
        assert run_trial(engine, pipeline("N>e", name, base=DEFAULT)).score < 0.6


def test_with_shuffled_labels_calibrated_and_early_stopped_estimators_score_at_chance(shuffled):
    with engine_on(*shuffled, base=DEFAULT, cv=5) as engine:
        tried = pipeline("(N&e&e)>e", "LightGBM", "KernelRidge", "LightGBM", base=DEFAULT)
        assert run_trial(engine, tried).score == CHANCE


def test_appended_validation_rows_are_not_taken_for_a_split_in_time():
    X, y = load_iris(return_X_y=True)
    order = np.argsort(np.arange(150) % 5 == 0, kind="stable")
    with engine_on(X[order], y[order], cv=PredefinedSplit([-1] * 120 + [0] * 30)) as engine:
        assert run_trial(engine, pipeline("e>e", "GaussianNB", "LogisticRegression")).score > 0.9


def test_the_same_stack_learns_real_labels(shuffled):
    X, _ = shuffled
    with engine_on(X, X[:, 0] * X[:, 1] > 0) as engine:
        assert run_trial(engine, THREE_LEVELS).score > 0.8


@pytest.mark.parametrize("cv", [3, GroupShuffleSplit(2, test_size=0.3, random_state=0)])
def test_groups_keep_copies_of_a_row_together_in_inner_folds_too(shuffled, cv):
    X, y = (np.repeat(values, 4, axis=0) for values in shuffled)
    with engine_on(X, y) as engine:
        assert run_trial(engine, INNER_NEIGHBOUR).score > 0.9
    with engine_on(X, y, cv=cv, groups=np.arange(len(y)) // 4) as engine:
        assert run_trial(engine, INNER_NEIGHBOUR).score == CHANCE_ON_A_THIRD
        assert inner_accuracy(engine, INNER_NEIGHBOUR) == CHANCE_ON_A_THIRD


def test_in_time_no_row_is_predicted_from_later_ones(shuffled):
    class OnlyForwards(ClassifierMixin, BaseEstimator):
        """It emits the time of its last training row, and as the last step checks the times that reach it."""

        def fit(self, X, y):
            self.classes_, self.latest_ = np.unique(y), X[:, 0].max()
            if X.shape[1] > 1:
                # The earliest rows have none before them, and all get one usual output.
                later = X[X[:, -1] != X[0, -1]]
                assert len(later) > len(X) / 2 and (later[:, -1] * 1000 < later[:, 0]).all(), (
                    "predicted from later rows"
                )
            return self

        def predict_proba(self, X):
            return np.tile([1 - self.latest_ / 1000, self.latest_ / 1000], (len(X), 1))

    X, y = np.arange(ROWS)[:, None] / 10, shuffled[1]
    forwards, tried = (
        Operator("Forwards", "e", ScikitClassifier(OnlyForwards)),
        pipeline("(N&e)>e", "Forwards", "Forwards"),
    )
    with engine_on(X, y, forwards, cv=TimeSeriesSplit(3)) as engine:
        assert run_trial(engine, tried).reason is None
    with engine_on(X, y, forwards, cv=3) as engine:
        assert "predicted from later rows" in run_trial(engine, tried).reason
