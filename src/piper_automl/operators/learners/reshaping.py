"""Giving a regressor the target in a shape that suits it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piper_automl.operators.ranges import Choice
from piper_automl.problems.regression import Regression
from piper_automl.tables.rounding import rounded_up
from piper_automl.utils.stored_types import stored

# Every regressor has this parameter, so that the search can transform a skewed target.
RESHAPED = {"target": Choice(("plain", "log"))}
# This quantile of the target is added before the logarithm, so that the smallest values do not become outliers.
_QUANTILE_TO_ADD = 0.05
# A logarithm that is a little too high is a number that is far too high, so it may exceed the largest only by this.
_REACH_BEYOND_THE_LARGEST = 0.5
# The least and the largest target are rounded outwards to this step, so that neither is one row's exact value.
_STEP = 1 / 64


@stored("reshaping")
@dataclass(frozen=True)
class Reshaping:
    """Subtracts `origin`, takes the logarithm if there is a `largest_log`, then applies `centre` and `scale`."""

    origin: float = 0
    largest_log: float | None = None
    centre: float = 0
    scale: float = 1

    @classmethod
    def of(cls, kind: str, target: np.ndarray, problem: Regression) -> "Reshaping":
        """The kind "counts" is at least 0 with a mean of 1, "log" is the standardized logarithm, and "plain" leaves it.

        "unscaled" is for the user's own regressors, whose settings may be in the user's unit.
        """
        if kind == "unscaled":
            return cls(problem.zero, scale=1 / problem.scale)
        least = float(target.min())
        origin = problem.zero if least >= problem.zero else math.floor(least / _STEP) * _STEP
        if kind == "plain" or not np.ptp(target):
            return cls()
        if kind == "counts":
            return cls(origin, scale=float((target - origin).mean()))
        origin -= float(rounded_up(np.quantile(target[target > origin] - origin, _QUANTILE_TO_ADD)))
        logs = np.log(target - origin)
        largest = float(logs.max()) + _REACH_BEYOND_THE_LARGEST
        return cls(origin, largest, float(logs.mean()), float(logs.std()) or 1).rounded()

    def rounded(self) -> "Reshaping":
        if self.largest_log is None or not self.largest_log % _STEP:
            return self
        return replace(self, largest_log=math.ceil(self.largest_log / _STEP) * _STEP)

    def forward(self, target: np.ndarray) -> np.ndarray:
        values = target - self.origin
        if self.largest_log is not None:  # A validation row may lie below every training row.
            values = np.log(values.clip(np.exp(self.centre - 10 * self.scale)))
        return (values - self.centre) / self.scale

    def backward(self, reshaped: Any) -> Any:
        values = reshaped * self.scale + self.centre
        if self.largest_log is not None:
            values = np.exp(np.minimum(values, self.largest_log))
        return values + self.origin
