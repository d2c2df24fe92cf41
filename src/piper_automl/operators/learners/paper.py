"""The paper's 8 classifiers, each with a counterpart for regression. It gives no ranges, so these are ours.

The committed labels were measured with the classifiers: a change to one calls for a new `labels.version`.
"""

from copy import copy
from typing import Any, TypeAlias

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import BayesianRidge, LogisticRegression, PoissonRegressor, Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import LinearSVC, LinearSVR

from piper_automl.operators.fitted import PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.forests import SlimForest, forest_arguments, with_least_leaf_weight
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor, probabilities_from_margins
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.operators.scikit import onnx_form, rounded_copy, time_to_predict, traceless_copy
from piper_automl.tables.rounding import rounded
from piper_automl.utils.onnx_graph.tensor import softmax

_Forest: TypeAlias = RandomForestClassifier | RandomForestRegressor | ExtraTreesClassifier | ExtraTreesRegressor


def _classifier(name: str, family: str, fit: ScikitClassifier, ranges: dict[str, Range], **traits: Any) -> Operator:
    return Operator(name, "e", fit, ranges, CLASSIFICATION, family=family, **traits)


def _regressor(name: str, family: str, fit: ScikitRegressor, ranges: dict[str, Range], **traits: Any) -> Operator:
    ranges = ranges if fit.reshaping else {**ranges, **RESHAPED}
    return Operator(name, "e", fit, ranges, REGRESSION, family=family, **traits)


def _neighbours_within_rows(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    return arguments | {"n_neighbors": min(arguments["n_neighbors"], len(features))}


@onnx_form.register
def _margins_in_onnx(model: Ridge | BayesianRidge | LinearSVR, features: GraphFeatures) -> Any:
    return features.dense @ np.atleast_2d(model.coef_).T + model.intercept_


@onnx_form.register
def _logistic_regression_in_onnx(model: LogisticRegression, features: GraphFeatures) -> Any:
    margins = _margins_in_onnx(model, features)
    return softmax(np.hstack([margins * 0, margins]) if len(model.classes_) == 2 else margins)


@onnx_form.register
def _poisson_regressor_in_onnx(model: PoissonRegressor, features: GraphFeatures) -> Any:
    return np.exp(_margins_in_onnx(model, features))


@onnx_form.register
def _linear_svc_in_onnx(model: LinearSVC, features: GraphFeatures) -> Any:
    return probabilities_from_margins(_margins_in_onnx(model, features), len(model.classes_))


@onnx_form.register
def _forest_in_onnx(forest: _Forest, features: GraphFeatures) -> Any:
    return onnx_form(SlimForest(forest), features)


@time_to_predict.register
def _time_of_trees(model: _Forest | GradientBoostingClassifier | GradientBoostingRegressor, width: int) -> Any:
    return PredictionTime(100 * len(model.estimators_), 0.1 * len(model.estimators_))


@rounded_copy.register
def _with_rounded_leaves(forest: RandomForestRegressor | ExtraTreesRegressor) -> Any:
    return SlimForest(forest)


@traceless_copy.register
def _without_means_of_one_row(bayes: GaussianNB) -> Any:
    """The mean of a class of one row is that row. The class has no variance, so it is hardly predicted for another."""
    new = copy(bayes)
    new.theta_ = rounded(bayes.theta_, np.outer(bayes.class_count_ == 1, np.sqrt(bayes.var_.max(axis=0))))
    return new


_BOOSTING_RANGES: dict[str, Range] = {
    "n_estimators": Integer(8, 30, 20, log=True),
    "learning_rate": Real(0.08, 0.6, 0.2, log=True),
    "max_depth": Integer(2, 5, 3),
}
_FOREST_RANGES: dict[str, Range] = {
    "n_estimators": Integer(12, 48, 32, log=True),
    "columns_exponent": Real(0.3, 0.7, 0.5),
    "min_samples_leaf": Integer(1, 10, 1, log=True),
}
_NEIGHBOUR_RANGES: dict[str, Range] = {
    "n_neighbors": Integer(1, 50, 5, log=True),
    "weights": Choice(("uniform", "distance")),
}
_MARGIN_RANGE = Real(0.01, 30, 1, log=True)
# These settings keep each fit short, so that labelling takes hours and not days.
_SMALL_TREES = {"max_features": "sqrt", "min_samples_leaf": 5}
_BRUTE_FORCE = {"algorithm": "brute"}
_PRIMAL = {"dual": False, "max_iter": 30}

LINEAR = (
    _classifier(
        "LogisticRegression", "linear", ScikitClassifier(LogisticRegression), {"C": Real(0.01, 1000, 1, log=True)}
    ),
    _regressor("Ridge", "linear", ScikitRegressor(Ridge), {"alpha": Real(0.001, 1000, 1, log=True)}),
)
BAYES = (
    _classifier(
        "GaussianNB", "linear", ScikitClassifier(GaussianNB), {"var_smoothing": Real(1e-9, 0.1, 1e-9, log=True)}
    ),
    _regressor("BayesianRidge", "linear", ScikitRegressor(BayesianRidge), {}),
)
_BOOSTED_CLASSES = ScikitClassifier(GradientBoostingClassifier, _SMALL_TREES, with_least_leaf_weight)
_BOOSTED_NUMBER = ScikitRegressor(GradientBoostingRegressor, _SMALL_TREES, with_least_leaf_weight)
GRADIENT_BOOSTING = (
    _classifier("GradientBoosting", "boosting", _BOOSTED_CLASSES, _BOOSTING_RANGES, stands_in_for="LightGBM"),
    _regressor("GradientBoosting", "boosting", _BOOSTED_NUMBER, _BOOSTING_RANGES, stands_in_for="LightGBM"),
)
_NEAREST_CLASS = ScikitClassifier(KNeighborsClassifier, _BRUTE_FORCE, _neighbours_within_rows)
_NEAREST_NUMBER = ScikitRegressor(KNeighborsRegressor, _BRUTE_FORCE, _neighbours_within_rows)
NEIGHBOURS = (
    _classifier("KNeighbors", "neighbours", _NEAREST_CLASS, _NEIGHBOUR_RANGES, keeps_rows=True),
    _regressor("KNeighbors", "neighbours", _NEAREST_NUMBER, _NEIGHBOUR_RANGES, keeps_rows=True),
)
OF_COUNTS = (
    _classifier(
        "MultinomialNB",
        "linear",
        ScikitClassifier(MultinomialNB, from_0_to_1=True),
        {"alpha": Real(0.01, 10, 1, log=True)},
    ),
    _regressor(
        "PoissonRegressor",
        "linear",
        ScikitRegressor(PoissonRegressor, from_0_to_1=True, reshaping="counts"),
        {"alpha": Real(1e-5, 0.1, 0.001, log=True)},
    ),
)
SUPPORT_VECTORS = (
    _classifier("LinearSVC", "linear", ScikitClassifier(LinearSVC, _PRIMAL), {"C": _MARGIN_RANGE}),
    _regressor(
        "LinearSVR",
        "linear",
        ScikitRegressor(LinearSVR, _PRIMAL | {"loss": "squared_epsilon_insensitive"}),
        {"C": _MARGIN_RANGE, "epsilon": Real(0, 0.5, 0.1)},
    ),
)
SMALL_FORESTS = (
    _classifier(
        "RandomForest", "forest", ScikitClassifier(RandomForestClassifier, adapt=forest_arguments), _FOREST_RANGES
    ),
    _regressor(
        "RandomForest", "forest", ScikitRegressor(RandomForestRegressor, adapt=forest_arguments), _FOREST_RANGES
    ),
    _classifier("ExtraTrees", "forest", ScikitClassifier(ExtraTreesClassifier, adapt=forest_arguments), _FOREST_RANGES),
    _regressor("ExtraTrees", "forest", ScikitRegressor(ExtraTreesRegressor, adapt=forest_arguments), _FOREST_RANGES),
)
LEARNERS = (*LINEAR, *BAYES, *GRADIENT_BOOSTING, *NEIGHBOURS, *OF_COUNTS, *SUPPORT_VECTORS, *SMALL_FORESTS)
