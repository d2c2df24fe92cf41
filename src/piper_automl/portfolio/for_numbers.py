"""The portfolio of a regression: chosen by judgement, with the costs of the nearest measured operators."""

import math
from dataclasses import replace

from piper_automl.grammar import Structure
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.parts import alone, with_maker
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.operators.ranges import Value
from piper_automl.portfolio.portfolio import Portfolio
from piper_automl.problems.regression import Regression

_OPERATORS = CATALOGUES[Regression.name]["default"]
# For each learner, the measured one whose costs it takes, and how many times as long it needs. No node of a
# tree of numbers is pure, so it grows far deeper than one of labels.
_COSTS = {
    "LightGBM": ("LightGBM", 1),
    "ExtraTrees": ("ExtraTrees", 5),
    "RandomForest": ("RandomForest", 6),
    "Ridge": ("GaussianNB", 1.5),
    "BayesianRidge": ("LogisticRegression", 1),
    "PoissonRegressor": ("LogisticRegression", 1),
    "LinearSVR": ("LinearSVC", 1),
    "Quadratic": ("Discriminant", 5),
}


def _step(name: str, **parameters: Value) -> Step:
    return Step.of(name, _OPERATORS[name].defaults | parameters)


def _after(scaler: str | None, learner: str, **parameters: Value) -> Pipeline:
    steps = [_step(scaler)] if scaler else []
    return Pipeline(Structure.parse("t>e" if scaler else "N>e"), (*steps, _step(learner, **parameters)))


def _with(maker: str, pipeline: Pipeline, **parameters: Value) -> Pipeline:
    return with_maker(pipeline, alone(_step(maker, **parameters))) or pipeline


def _boosting(**parameters: Value) -> Pipeline:
    return _after(None, "LightGBM", **parameters)


def _kernel(scaler: str, **parameters: Value) -> Pipeline:
    return _after(scaler, "KernelRidge", **parameters)


def _network(scaler: str, **parameters: Value) -> Pipeline:
    return _after(scaler, "Network", **parameters)


_SQUASHED, _QUANTILES, _STANDARD = "SquashingScaler", "QuantileScaler", "StandardScaler"
_BOOSTING = _boosting(num_leaves=31, min_child_samples=15, colsample_bytree=0.7)
_LINEAR = _after(_STANDARD, "Ridge")
_SMOOTH_KERNEL = _kernel(_SQUASHED, kernel="gaussian", ridge=0.03, refinements=1)
_SHARP_KERNEL = _kernel(_SQUASHED, width=2, ridge=0.01, refinements=2)
_WIDE_BOOSTING = _boosting(num_leaves=100, min_child_samples=8, colsample_bytree=0.5, categories="one-hot")
_CAUTIOUS_BOOSTING = _boosting(num_leaves=6, learning_rate=0.06, min_child_samples=30, subsample=0.8)
_DEEP_NETWORK = _network(_SQUASHED, layers=3, epochs=70, learning_rate=0.012, dropout=0.03)
_LATER = (
    _boosting(target="log", colsample_bytree=0.7),
    _after(_STANDARD, "Quadratic", alpha=0.001),
    _after(_QUANTILES, "BayesianRidge"),
    _boosting(loss="poisson", learning_rate=0.15, num_leaves=16, min_child_samples=20),
    _network(_QUANTILES, epochs=60, dropout=0.05),
    _boosting(extra_trees=True, num_leaves=60, min_child_samples=4, colsample_bytree=0.9),
    _kernel(_QUANTILES, ridge=1),
    _after(None, "ExtraTrees", min_samples_leaf=12),
    _boosting(loss="huber", learning_rate=0.15),
    _network(_SQUASHED, target="log", epochs=50),
    _kernel(_STANDARD, kernel="gaussian", ridge=0.001, refinements=2, stretch="directions"),
    _with("Crosses", _boosting(learning_rate=0.06, colsample_bytree=0.4)),
    _after(_SQUASHED, "Ridge", target="log", alpha=10),
    _boosting(loss="tweedie", num_leaves=40),
    _after(_SQUASHED, "Quadratic", alpha=30),
    _kernel(_SQUASHED, target="log", width=2, ridge=0.05, refinements=1),
    _after(_QUANTILES, "PoissonRegressor"),
    _boosting(learning_rate=0.04, num_leaves=48, subsample=0.8, colsample_bytree=0.5, reg_lambda=5),
    _after(_SQUASHED, "KNeighbors", n_neighbors=10, weights="distance"),
    _network(_STANDARD, layers=3, units=160, epochs=200, dropout=0, weight_decay=0.05),
)
_FOR_SMALL_TABLES = (
    _CAUTIOUS_BOOSTING,
    _LINEAR,
    _after(None, "ExtraTrees"),
    _SHARP_KERNEL,
    _boosting(num_leaves=12, min_child_samples=5, colsample_bytree=0.8),
    _after(None, "RandomForest", min_samples_leaf=3),
    _SMOOTH_KERNEL,
    _network(_SQUASHED, epochs=100, dropout=0.05),
    *_LATER,
    _DEEP_NETWORK,
)
_FOR_LARGE_TABLES = (
    _BOOSTING,
    _LINEAR,
    _network(_SQUASHED, dropout=0.05),
    _after(None, "ExtraTrees", n_estimators=40),
    _SHARP_KERNEL,
    _WIDE_BOOSTING,
    _DEEP_NETWORK,
    _CAUTIOUS_BOOSTING,
    _SMOOTH_KERNEL,
    *_LATER,
    _after(None, "RandomForest", min_samples_leaf=3),
)


def for_numbers(measured: Portfolio) -> Portfolio:
    weights = measured.costs.weights
    borrowed = {
        name: weights[other] | {"1": weights[other]["1"] + math.log(factor)}
        for name, (other, factor) in _COSTS.items()
        if other in weights
    }
    return Portfolio(_FOR_SMALL_TABLES, _FOR_LARGE_TABLES, replace(measured.costs, weights=weights | borrowed), ())
