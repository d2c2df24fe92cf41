"""Scalers that tame outliers. Both leave columns of 0 and 1 alone, since scaling would blow up a rare category."""

import math
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin

from piper_automl.operators.operator import Operator
from piper_automl.operators.ranges import Real
from piper_automl.operators.scikit import ScikitTransformer
from piper_automl.tables.rounding import rounded, rounded_within
from piper_automl.utils.stored_types import stored

_KNOTS = 64
_MOST_ROWS = 20_000
# A knot is rounded to this fraction of the way to its nearer neighbour, so an isolated extreme is rounded the most.
_STEPS_BETWEEN_KNOTS = 8


def measured_columns(X: np.ndarray) -> np.ndarray:
    """The positions of the columns that hold more than 0 and 1."""
    return np.flatnonzero(((X != 0) & (X != 1)).any(axis=0))


def spread_sample(X: np.ndarray) -> np.ndarray:
    return X[:: 1 + len(X) // _MOST_ROWS]


@stored("quantile scaler")
class QuantileScaler(TransformerMixin, BaseEstimator):
    """Maps each column to a normal distribution. scikit-learn's takes fifty times as long for one row."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.columns_ = measured_columns(X)
        levels = (np.arange(_KNOTS) + 0.5) / _KNOTS
        ordered = np.sort(spread_sample(X)[:, self.columns_], axis=0)
        self.knots_ = np.vstack([ordered[0], ordered[(levels * len(ordered)).astype(int)], ordered[-1]]).T.copy()
        levels = np.array([0.25 / _KNOTS, *levels, 1 - 0.25 / _KNOTS])
        self.scores_ = np.empty_like(self.knots_)
        for knots, scores in zip(self.knots_, self.scores_, strict=True):
            ties = np.unique(knots, return_inverse=True)[1]
            scores[:] = ndtri(np.bincount(ties, levels) / np.bincount(ties))[ties]
        return self._round(len(ordered))

    def rounded(self) -> Self:
        """For one that an earlier release fitted. Any other is returned as it is."""
        return self if hasattr(self, "is_rounded_") else copy(self)._round(_KNOTS // 2)

    def _round(self, rows: int) -> Self:
        """Each knot is a training row's value. It is rounded, and its score follows so that the curve stays."""
        knots, scores = self.knots_.copy(), self.scores_.copy()
        most_of_one_row = 1 + math.ceil(_KNOTS / rows)  # A value that is more knots is shared, and stays.
        for own, own_scores in zip(knots, scores, strict=True):
            values, first, ties, counts = np.unique(own, return_index=True, return_inverse=True, return_counts=True)
            if len(values) > 1:
                spaces = np.diff(values, prepend=-np.inf, append=np.inf)
                steps = np.where(
                    counts <= most_of_one_row, np.minimum(spaces[:-1], spaces[1:]) / _STEPS_BETWEEN_KNOTS, 0
                )
                moved = rounded(values, steps)
                own[:], own_scores[:] = moved[ties], np.interp(moved, values, own_scores[first])[ties]
        self.knots_, self.scores_, self.is_rounded_ = knots, scores, True
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = np.array(X, dtype=float)
        if len(X) == 1:  # All columns at once.
            values = np.maximum(scaled[0, self.columns_], self.knots_[:, 0])
            # The knot before the first larger one. With none larger that is -1, the last.
            places = np.arange(len(values)), (values[:, None] < self.knots_).argmax(axis=1) - 1
            scaled[0, self.columns_] = self.slopes[places] * (values - self.knots_[places]) + self.scores_[places]
            return scaled
        for column, knots, scores in zip(self.columns_, self.knots_, self.scores_, strict=True):
            scaled[:, column] = np.interp(X[:, column], knots, scores)
        return scaled

    @cached_property
    def slopes(self) -> np.ndarray:
        """From each knot to the next."""
        runs, rises = (np.diff(each, append=each[:, -1:]) for each in (self.knots_, self.scores_))
        return np.divide(rises, runs, out=np.zeros_like(rises), where=runs > 0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "slopes"}


@stored("squashing scaler")
class SquashingScaler(TransformerMixin, BaseEstimator):
    """Centres each column on its median, divides by its spread, and bends what lies far out towards `limit`."""

    def __init__(self, limit: float = 3) -> None:
        self.limit = limit

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.columns_ = measured_columns(X)
        sample = spread_sample(X)[:, self.columns_]
        low, self.centre_, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
        # For a normal distribution, both are the standard deviation.
        spread = np.where(high > low, (high - low) / 2.56, sample.std(axis=0))
        self.spread_ = np.where(spread > 0, spread, 1)
        return self._round()

    def rounded(self) -> Self:
        """For one that an earlier release fitted. Any other predicts as it did."""
        return copy(self)._round()

    def _round(self) -> Self:
        """A median is often one row's value."""
        self.centre_ = rounded_within(self.centre_, self.spread_)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = np.array(X, dtype=float)
        scaled[:, self.columns_] = self.squashed(X[:, self.columns_])
        return scaled

    def squashed(self, measured: np.ndarray) -> np.ndarray:
        standard = ((measured - self.centre_) / self.spread_).clip(-1e9, 1e9)
        return standard / np.sqrt(1 + (standard / self.limit) ** 2)


@stored("joint scaler")
class JointScaler:
    """Centres the columns and divides them all by one number, which keeps distances in proportion."""

    def __init__(self, X: np.ndarray) -> None:
        self.centre = X.mean(axis=0)
        self.spread = float(np.sqrt(X.var(axis=0).mean())) or 1.0

    def transform(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.centre) / self.spread).clip(-1e4, 1e4)


QUANTILE_SCALER = Operator("QuantileScaler", "t", ScikitTransformer(QuantileScaler), family="scale")
SQUASHING_SCALER = Operator(
    "SquashingScaler",
    "t",
    ScikitTransformer(SquashingScaler),
    {"limit": Real(1.5, 8, 3, log=True)},
    family="scale",
    leads_family=True,
)
