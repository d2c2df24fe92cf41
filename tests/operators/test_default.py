"""The default operators, run through the engine."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_moons
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from support import DEFAULT, engine_on, pipeline, run_trial

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.forests import SlimForest
from piper_automl.operators.learners.kernel_solutions import Piece, Split
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.problems.calibration import Calibration
from piper_automl.problems.classification import Classification, log_loss
from piper_automl.tables.features import Features


def default(structure, *steps):
    return pipeline(structure, *steps, base=DEFAULT)


def scores_of(X, y, *tried, **options):
    with engine_on(X, y, base=DEFAULT, **options) as engine:
        return [run_trial(engine, each).score for each in tried]


@pytest.mark.parametrize("name", ["KernelRidge", "Network", "LightGBM"])
def test_a_flexible_estimator_follows_a_curve_that_a_line_cannot(name):
    X, y = make_moons(500, noise=0.1, random_state=0)
    curved, straight = scores_of(X, y, *(default("t>e", "SquashingScaler", e) for e in (name, "LogisticRegression")))
    assert curved > 0.96 > 0.9 > straight


def test_refining_its_distance_lets_a_kernel_ignore_noise():
    X = np.random.default_rng(0).normal(size=(600, 25))
    tried = (default("N>e", ("KernelRidge", {"refinements": count})) for count in (0, 3))
    plain, refined = scores_of(X, X[:, 0] * X[:, 1] > 0, *tried)
    assert refined > 0.9 > 0.8 > plain


def test_a_kernel_in_pieces_agrees_with_the_exact_one():
    X, y = make_moons(900, noise=0.15, random_state=0)
    training = X[:600].astype(np.float32), 2 * y[:600, None].astype(np.float32) - 1, np.full(600, 0.1), "laplace"
    exact, in_pieces = (solution(*training).predict(X[600:]) for solution in (Piece, Split))
    assert 0 < np.abs(in_pieces - exact).mean() < 0.05


def test_a_discriminant_without_pooling_tells_classes_apart_by_their_spread():
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 6)) * (1 + 2 * y[:, None])
    quadratic, linear = scores_of(X, y, *(default("N>e", ("Discriminant", {"pooling": each})) for each in (0, 1)))
    assert quadratic > 0.95 and linear < 0.65


def test_crosses_show_trees_a_small_difference_of_large_numbers():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 1)) * 100 + random.normal(size=(400, 2))
    plain, crossed = scores_of(
        X, X[:, 0] > X[:, 1], default("N>e", "LightGBM"), default("(N&t)>e", "Crosses", "LightGBM")
    )
    assert crossed > 0.9 > 0.7 > plain


@pytest.mark.parametrize("categories", ["native", "one-hot"])
def test_boosting_learns_categories_and_finds_nothing_in_shuffled_labels(categories):
    random = np.random.default_rng(0)
    codes, tried = random.integers(30, size=(900, 3)), default("N>e", ("LightGBM", {"categories": categories}))
    X, y = pd.DataFrame(codes).map("level {}".format), codes[:, 0] % 2
    assert scores_of(X, y, tried)[0] > 0.95
    assert scores_of(X, random.permutation(y), tried)[0] == pytest.approx(0.5, abs=0.05)


def test_boosting_stops_all_folds_together_and_sooner_on_noise_or_when_time_is_up():
    def rounds(labels, **options):
        with engine_on(X, labels, base=DEFAULT) as engine:
            engine.submit(tried := default("N>e", "LightGBM"), **options)
            engine.collect()
            (models,) = engine.fitted(tried, engine.largest_fold_plan()).fitted.values()
        (shared,) = {model.model.rounds for model in models}
        return shared

    X, y = make_moons(500, noise=0.1, random_state=0)
    assert rounds(y) > 30 > rounds(np.arange(500) % 2) and rounds(y, seconds=0) == 1


def test_a_slim_forest_predicts_what_scikit_learns_does():
    X, y = make_classification(300, n_informative=6, n_classes=4, random_state=0)
    forest = RandomForestClassifier(10, min_samples_leaf=3, random_state=0).fit(X[:200], y[:200])
    assert SlimForest(forest).predict_proba(X) == pytest.approx(forest.predict_proba(X), abs=1e-6)


def test_a_forest_of_many_classes_which_is_grown_a_few_trees_at_a_time_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = np.arange(3000) % 300
    extra_trees = DEFAULT["ExtraTrees"]
    train = Examples(Features.of_numbers("X", X), y, None)
    problem = Classification.learn(y)[0]
    job = Job(extra_trees.defaults | {"n_estimators": 20}, [(train, train.take(np.arange(0)))], problem, 0, Fidelity())
    (model,) = extra_trees.fit(job).models
    whole = ExtraTreesClassifier(20, max_features=2, random_state=0).fit(X, y)
    assert model.output(Features.of_numbers("X", X[:50] + 0.1)) == pytest.approx(whole.predict_proba(X[:50] + 0.1))


@pytest.mark.parametrize("power", [0.3, 1, 4])
def test_calibration_undoes_too_much_or_too_little_confidence(power):
    random = np.random.default_rng(0)
    truth = random.dirichlet([1, 1, 1], 4000)
    labels = (truth.cumsum(axis=1) < random.random((4000, 1))).sum(axis=1)
    told = truth**power / (truth**power).sum(axis=1, keepdims=True)
    calibration = Calibration.learn(told[:2000], labels[:2000], None, np.bincount(labels))
    assert log_loss(calibration(told[2000:]), labels[2000:]) < log_loss(truth[2000:], labels[2000:]) + 0.005
