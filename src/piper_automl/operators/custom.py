"""A user's own estimator or transformer as an operator."""

import math
import pickle
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from numbers import Real as Number
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags

from piper_automl.errors import PiperError, suggestion
from piper_automl.operators.custom_constraints import CheckedForMonotony, constraint_parameter
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real, Value
from piper_automl.operators.scikit import ScikitTransformer


@dataclass(frozen=True)
class CustomOperator:
    """A scikit-learn estimator or transformer with the ranges in which to tune it. List it in `operators=`.

    Its first trial uses the estimator's own parameters wherever they lie within the ranges. Its `random_state` is set
    to the fit's seed.

    Under `monotone`, an estimator takes part only if it has the parameter `monotonic_cst` or `monotone_constraints`,
    which PIPER then sets. A transformer never sees the constrained columns.

    Parameters
    ----------
    estimator : scikit-learn estimator or transformer
        The object to use. Parameters that have no range stay as they are set.
    ranges : dict, optional
        For each parameter to tune, `(low, high)`, `(low, high, "log")` or a list of options. Two integers make a
        range of integers.
    name : str, optional
        Its name in structures and in the leaderboard. The default is the name of its class. `My` is put in front if
        PIPER has an operator of that name.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> svc = CustomOperator(SVC(), {"C": (0.1, 100.0, "log"), "kernel": ["rbf", "poly"]})
    """

    estimator: Any
    ranges: Mapping[str, Any] | None = None
    _: KW_ONLY
    name: str | None = None


def operator_of(custom: CustomOperator, name: str) -> Operator:
    estimator = custom.estimator
    given = custom.ranges or {}
    _require_usable(estimator, name)
    if not isinstance(given, Mapping):
        raise PiperError(f"The ranges of {name} must be a dict; got {given!r}")
    current = estimator.get_params()
    for parameter in given:
        if parameter not in current:
            raise PiperError(f"{name} has no parameter {parameter!r}.{suggestion(str(parameter), current)}")
    ranges = {each: _range(f"{name}'s {each}", given[each], current[each]) for each in given}
    threads = {each: 1 for each, value in current.items() if each.endswith("n_jobs") and value is not None}
    build = Configured(clone(estimator).set_params(**threads), dict(given))
    if not (is_classifier(estimator) or is_regressor(estimator)):
        return Operator(name, "t", ScikitTransformer(build), ranges)
    takes_directions = constraint_parameter(estimator)
    fit: ScikitClassifier | ScikitRegressor
    if is_classifier(estimator):
        fit = ScikitClassifier(build, directions_in=takes_directions)
    else:
        fit = ScikitRegressor(build, directions_in=takes_directions, reshaping="unscaled")
    return Operator(
        name,
        "e",
        CheckedForMonotony(fit),
        ranges,
        CLASSIFICATION if is_classifier(estimator) else REGRESSION,
        is_calibrated=True,
        obeys_monotone=takes_directions is not None,
        fits_deviance=True,  # It gets rates and their weights, and its loss is the user's choice.
    )


def _require_usable(estimator: Any, name: str) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        raise PiperError(
            f"An operator is a name, or an instance of a scikit-learn estimator or transformer; got {estimator!r}"
        )
    is_learner = is_classifier(estimator) or is_regressor(estimator)
    if not is_learner and not hasattr(estimator, "transform"):
        raise PiperError(f"{name} predicts nothing, and is no transformer")
    if not is_learner and get_tags(estimator).target_tags.required:
        raise PiperError(
            f"{name} needs the target, which a transformer never sees. Put it in a Pipeline with an estimator"
        )


def require_picklable(custom: CustomOperator, name: str) -> None:
    import cloudpickle  # An exported script has no workers, and must run without it.

    try:
        cloudpickle.dumps(custom.estimator)
    except (TypeError, pickle.PicklingError) as error:
        raise PiperError(f"{name} cannot be sent to the worker processes: {error}") from error


def _range(what: str, given: Any, current: Any) -> Range:
    """The range's default is the estimator's `current` value, if that lies within it."""
    if isinstance(given, list) and given:
        options = dict.fromkeys(map(_as_value, given))
        return Choice(tuple(sorted(options, key=lambda option: option != _as_value(current))))
    if isinstance(given, tuple) and len(given) > 1 and given[2:] in ((), ("log",)):
        low, high = _as_number(given[0]), _as_number(given[1])
        is_log = len(given) > 2
        if (0 if is_log else -math.inf) < low < high < math.inf:
            is_whole = isinstance(low, int) and isinstance(high, int)
            span = Integer(low, high, low, is_log) if is_whole else Real(low, high, low, is_log)
            default: Any = _as_number(current) if low <= _as_number(current) <= high else span.at(0.5)
            return replace(span, default=int(default) if is_whole else default)
    raise PiperError(
        f"The range of {what} must be (low, high), (low, high, 'log') above 0, or a list of options; got {given!r}"
    )


def _as_number(value: Any) -> Any:
    """Anything that is not a number becomes NaN, which lies in no range."""
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Number) else math.nan


def _as_value(option: Any) -> Value:
    """A trial records plain values, and anything else by how it prints."""
    option = option.item() if isinstance(option, np.generic) else option
    is_plain = isinstance(option, bool | int | str) or (isinstance(option, float) and np.isfinite(option))
    return option if is_plain else getattr(option, "__name__", repr(option))


@dataclass(frozen=True)
class Configured:
    """Builds copies of an estimator, with values from the ranges that the user has `given`."""

    estimator: Any
    given: Mapping[str, Any]

    def __call__(self, /, **values: Value) -> Any:
        def argument(name: str) -> Any:
            given = self.given[name]
            if isinstance(given, list):
                return next(option for option in given if _as_value(option) == values[name])
            return min(max(values[name], given[0]), given[1])  # Rounding may have left a narrow range.

        return clone(clone(self.estimator).set_params(**{name: argument(name) for name in values}))
