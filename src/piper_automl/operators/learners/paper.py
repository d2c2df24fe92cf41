"""The paper's 8 estimators, and their counterparts for numbers. It gives no ranges, so these are ours.

The committed labels were measured with the classifiers: a change to one calls for a new `labels.version`.
"""

from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm

from piper_automl.operators.learners.forests import forest_arguments, weighty_leaves
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real


def _neighbours_within_rows(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    return arguments | {"n_neighbors": min(arguments["n_neighbors"], len(features))}


def _classifier(
    name: str, family: str, fit: ScikitClassifier, ranges: dict[str, Range], keeps_rows: bool = False
) -> Operator:
    return Operator(name, "e", fit, ranges, CLASSIFICATION, keeps_rows=keeps_rows, family=family)


def _regressor(
    name: str, family: str, fit: ScikitRegressor, ranges: dict[str, Range], keeps_rows: bool = False
) -> Operator:
    reshaped = RESHAPED if fit.reshaping == "plain" else {}
    return Operator(name, "e", fit, {**ranges, **reshaped}, REGRESSION, keeps_rows=keeps_rows, family=family)


_BOOSTING: dict[str, Range] = {
    "n_estimators": Integer(8, 30, 20, log=True),
    "learning_rate": Real(0.08, 0.6, 0.2, log=True),
    "max_depth": Integer(2, 5, 3),
}
_FOREST: dict[str, Range] = {
    "n_estimators": Integer(12, 48, 32, log=True),
    "columns_exponent": Real(0.3, 0.7, 0.5),
    "min_samples_leaf": Integer(1, 10, 1, log=True),
}
_NEIGHBOURS: dict[str, Range] = {"n_neighbors": Integer(1, 50, 5, log=True), "weights": Choice(("uniform", "distance"))}
_SMALL_TREES, _BRUTE = {"max_features": "sqrt", "min_samples_leaf": 5}, {"algorithm": "brute"}
_PRIMAL, _MARGIN = {"dual": False, "max_iter": 30}, Real(0.01, 30, 1, log=True)

LINEAR = (
    _classifier(
        "LogisticRegression",
        "linear",
        ScikitClassifier(linear_model.LogisticRegression),
        {"C": Real(0.01, 1000, 1, log=True)},
    ),
    _regressor("Ridge", "linear", ScikitRegressor(linear_model.Ridge), {"alpha": Real(0.001, 1000, 1, log=True)}),
)
BAYES = (
    _classifier(
        "GaussianNB",
        "linear",
        ScikitClassifier(naive_bayes.GaussianNB),
        {"var_smoothing": Real(1e-9, 0.1, 1e-9, log=True)},
    ),
    _regressor("BayesianRidge", "linear", ScikitRegressor(linear_model.BayesianRidge), {}),
)
GRADIENT_BOOSTING = (
    _classifier(
        "GradientBoosting",
        "boosting",
        ScikitClassifier(ensemble.GradientBoostingClassifier, _SMALL_TREES, weighty_leaves),
        _BOOSTING,
    ),
    _regressor(
        "GradientBoosting",
        "boosting",
        ScikitRegressor(ensemble.GradientBoostingRegressor, _SMALL_TREES, weighty_leaves),
        _BOOSTING,
    ),
)
NEIGHBOURS = (
    _classifier(
        "KNeighbors",
        "neighbours",
        ScikitClassifier(neighbors.KNeighborsClassifier, _BRUTE, _neighbours_within_rows),
        _NEIGHBOURS,
        True,
    ),
    _regressor(
        "KNeighbors",
        "neighbours",
        ScikitRegressor(neighbors.KNeighborsRegressor, _BRUTE, _neighbours_within_rows),
        _NEIGHBOURS,
        True,
    ),
)
OF_COUNTS = (
    _classifier(
        "MultinomialNB",
        "linear",
        ScikitClassifier(naive_bayes.MultinomialNB, from_0_to_1=True),
        {"alpha": Real(0.01, 10, 1, log=True)},
    ),
    _regressor(
        "PoissonRegressor",
        "linear",
        ScikitRegressor(linear_model.PoissonRegressor, from_0_to_1=True, reshaping="counts"),
        {"alpha": Real(1e-5, 0.1, 0.001, log=True)},
    ),
)
SUPPORT_VECTORS = (
    _classifier("LinearSVC", "linear", ScikitClassifier(svm.LinearSVC, _PRIMAL), {"C": _MARGIN}),
    _regressor(
        "LinearSVR",
        "linear",
        ScikitRegressor(svm.LinearSVR, _PRIMAL | {"loss": "squared_epsilon_insensitive"}),
        {"C": _MARGIN, "epsilon": Real(0, 0.5, 0.1)},
    ),
)
SMALL_FORESTS = (
    _classifier(
        "RandomForest", "forest", ScikitClassifier(ensemble.RandomForestClassifier, adapt=forest_arguments), _FOREST
    ),
    _regressor(
        "RandomForest", "forest", ScikitRegressor(ensemble.RandomForestRegressor, adapt=forest_arguments), _FOREST
    ),
    _classifier(
        "ExtraTrees", "forest", ScikitClassifier(ensemble.ExtraTreesClassifier, adapt=forest_arguments), _FOREST
    ),
    _regressor("ExtraTrees", "forest", ScikitRegressor(ensemble.ExtraTreesRegressor, adapt=forest_arguments), _FOREST),
)
