"""From the parameters `monotone` and `exposure` to the columns that they constrain."""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError, warn
from piper_automl.operators.custom import CustomOperator
from piper_automl.operators.custom_constraints import constraints_set_in
from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.classification import Classification
from piper_automl.problems.exposure_scores import deviance_for
from piper_automl.problems.regression_scores import RMSE
from piper_automl.tables.constrained_columns import column_named
from piper_automl.tables.frames import as_frame
from piper_automl.validation.inputs import Inputs

# With these labels, nobody doubts which class is the positive one.
_PLAIN_LABELS = (["0", "1"], ["0.0", "1.0"], ["-1", "1"], ["false", "true"], ["no", "yes"], ["n", "y"])


def with_constraints_settled(problem: str, parameters: dict[str, Any], X: Any, y: Any) -> dict[str, Any]:
    """Check the constraints, spell them as X's columns are, and choose a regressor's score if it has none."""
    monotone = parameters["monotone"]
    exposure = parameters.get("exposure")
    settled: dict[str, Any] = {}
    if monotone is not None or exposure is not None:
        if issparse(X):
            raise PiperError("monotone and exposure need a table with columns of their own, and X is a sparse matrix")
        frame = as_frame(X)
        if monotone is not None:
            settled["monotone"] = _checked_monotone(monotone, frame, "monotone")
        if exposure is not None:
            settled["exposure"] = _column_of(exposure, frame, "exposure")
    if problem != Classification.name and parameters["scoring"] is None:
        settled["scoring"] = RMSE if exposure is None else deviance_for(y)
    return parameters | settled


def directions_for(inputs: Inputs, parameters: dict[str, Any]) -> dict[str, int]:
    """Return the direction in which each constrained column has to move the last output of the predictions.

    A constraint that is set in one of the user's own estimators holds for the whole model, or an ensemble would break
    it.
    """
    problem = inputs.problem
    given = parameters["monotone"] or {}
    own = list(_set_in_own_estimators(parameters["operators"], inputs))
    if (given or own) and problem.outputs > 2:
        raise PiperError(
            f"A monotonic constraint is for a number or for two classes, and this target has {problem.outputs} "
            "classes. Join them into two, or predict a number"
        )
    if given and isinstance(problem, Classification):
        positive = scorer_for(problem, parameters["scoring"]).focus or 0
        if problem.positive is None and [name.casefold() for name in problem.class_names] not in _PLAIN_LABELS:
            warn(
                f"The constraints are about the probability of {problem.class_names[positive]!r}. If you mean the "
                "other class, give positive_class (--positive)"
            )
        given = {name: direction if positive else -direction for name, direction in given.items()}
    directions: dict[str, int] = {}
    for name, direction in (pair for each in (given, *own) for pair in each.items()):
        if directions.setdefault(name, direction) != direction:
            raise PiperError(f"The constraint on {name!r} in an estimator of your own contradicts another one")
    if problem.exposure in directions:
        raise PiperError(f"Predictions are proportional to the exposure {problem.exposure!r}. Give it no constraint")
    return directions


def _set_in_own_estimators(operators: Any, inputs: Inputs) -> Iterator[dict[str, int]]:
    for entry in operators if isinstance(operators, list | tuple) else [operators]:
        estimator = entry.estimator if isinstance(entry, CustomOperator) else entry
        if not isinstance(estimator, str) and (constraints := constraints_set_in(estimator)):
            yield _by_column(type(estimator).__name__, constraints, inputs)


def _by_column(estimator: str, constraints: Any, inputs: Inputs) -> dict[str, int]:
    """An estimator's own constraints go by name, or there is one for each of the table's columns."""
    columns = inputs.frame.columns
    if not isinstance(constraints, Mapping):
        if len(constraints) != len(columns):
            raise PiperError(
                f"{estimator} has {len(constraints)} monotonic constraints, and the table has {len(columns)} columns. "
                "Remove them from it, and name the columns in PIPER's monotone"
            )
        constraints = dict(zip(columns, constraints, strict=True))
    return _checked_monotone(constraints, inputs.frame, f"The constraint in {estimator}")


def _checked_monotone(monotone: Any, frame: pd.DataFrame, parameter: str) -> dict[str, int]:
    if not isinstance(monotone, Mapping):
        raise PiperError(f"monotone must map columns to 1 or -1, as {{'debt': 1}} does; got {monotone!r}")
    checked: dict[str, int] = {}
    for name, direction in monotone.items():
        if isinstance(direction, bool) or not isinstance(direction, Real) or direction not in (1, -1, 0):
            raise PiperError(f"{parameter} must be 1 (rising), -1 (falling) or 0 for {name!r}; got {direction!r}")
        if checked.setdefault(_column_of(name, frame, parameter), int(float(direction))) != direction:
            raise PiperError(f"{parameter} gives the column {name!r} two directions")
    return {name: checked[name] for name in sorted(checked) if checked[name]}


def _column_of(name: Any, frame: pd.DataFrame, parameter: str) -> str:
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise PiperError(
            f"{parameter} takes a column's name, or its position if X has no names; got a {type(name).__name__}"
        )
    return column_named(str(name), frame, parameter)
