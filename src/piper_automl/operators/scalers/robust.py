"""Scalers that tame outliers. They leave columns of 0 and 1 alone, since scaling would blow up a rare category."""

import math
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin

from piper_automl.operators.batches import joined_batches, row_batches
from piper_automl.operators.fitted import OmitsCaches, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import Operator
from piper_automl.operators.ranges import Real
from piper_automl.operators.scikit import ScikitTransformer, onnx_form, rounded_copy, time_to_predict
from piper_automl.tables.features import Kind
from piper_automl.tables.rounding import rounded, rounded_within
from piper_automl.utils.onnx_graph.tensor import NotPortable, look_up
from piper_automl.utils.stored_types import stored

# The quantiles that describe a column. With more, each would be learned from fewer rows and ONNX would be slower.
_KNOTS = 64
# More rows than these would hardly change a quantile or a spread.
SAMPLE_ROWS = 20_000
# A knot is rounded to this fraction of the way to its nearer neighbour, so an isolated extreme is rounded the most.
_STEPS_BETWEEN_KNOTS = 8
# At this slope, relative to the value, a difference in a double's last digit moves the score visibly.
_STEEPEST_PORTABLE_SLOPE = 1e10
# The span from the 10th to the 90th percentile of a normal distribution, in standard deviations.
_NORMAL_SPAN = 2.56


def measured_columns(X: np.ndarray) -> np.ndarray:
    """Return the positions of the columns that hold more than 0 and 1."""
    return np.flatnonzero(((X != 0) & (X != 1)).any(axis=0))


def spread_sample(X: np.ndarray) -> np.ndarray:
    """Return evenly spaced rows, enough to learn the columns' distributions from."""
    return X[:: 1 + len(X) // SAMPLE_ROWS]


class _ColumnScaler(OmitsCaches, TransformerMixin, BaseEstimator):
    """It scales its `columns_`, and passes the others on."""

    columns_: np.ndarray

    def scaled(self, measured: Any) -> Any:
        """Scale an array or a tensor that has those columns alone."""
        raise NotImplementedError

    def transform(self, X: np.ndarray) -> np.ndarray:
        if len(self.columns_) == X.shape[1]:
            return self.scaled(X)
        output = np.array(X, dtype=float)
        output[:, self.columns_] = self.scaled(X[:, self.columns_])
        return output

    def onnx(self, X: Any, width: int) -> Any:
        if not len(self.columns_):
            return X
        places = np.arange(width)
        places[self.columns_] = width + np.arange(len(self.columns_))
        return np.hstack([X, self.scaled(X[:, self.columns_])])[:, places]


@stored("quantile scaler")
class QuantileScaler(_ColumnScaler):
    """Maps each column to a normal distribution. scikit-learn's takes fifty times as long for one row.

    For each column, `knots_` are some quantiles and `scores_` are the values that they are mapped to.
    """

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.columns_ = measured_columns(X)
        shares = (np.arange(_KNOTS) + 0.5) / _KNOTS
        ordered = np.sort(spread_sample(X)[:, self.columns_], axis=0)
        self.knots_ = np.vstack([ordered[0], ordered[(shares * len(ordered)).astype(int)], ordered[-1]]).T.copy()
        shares = np.array([0.25 / _KNOTS, *shares, 1 - 0.25 / _KNOTS])
        self.scores_ = np.empty_like(self.knots_)
        for knots, scores in zip(self.knots_, self.scores_, strict=True):
            ties = np.unique(knots, return_inverse=True)[1]
            scores[:] = ndtri(np.bincount(ties, shares) / np.bincount(ties))[ties]
        return self._round(len(ordered))

    def scaled(self, measured: Any) -> Any:
        if isinstance(measured, np.ndarray) and len(measured) > 1:
            columns = zip(measured.T, self.knots_, self.scores_, strict=True)
            return np.array([np.interp(*each) for each in columns]).reshape(measured.shape[::-1]).T
        # ONNX has no interpolation. For one row too, this is quicker than a call for each column.
        values = np.maximum(measured, self.knots_[:, 0])
        firsts = np.arange(len(self.knots_)) * self.knots_.shape[1]
        places = (values[:, :, None] >= self.knots_).astype(np.int64).sum(axis=2) + (firsts - 1)
        slope, knot, score = (look_up(each.ravel(), places) for each in (self.slopes, self.knots_, self.scores_))
        return slope * (values - knot) + score

    @cached_property
    def slopes(self) -> np.ndarray:
        """The slope from each knot to the next."""
        runs, rises = (np.diff(each, append=each[:, -1:]) for each in (self.knots_, self.scores_))
        return np.divide(rises, runs, out=np.zeros_like(rises), where=runs > 0)

    def rounded(self) -> Self:
        """Only one that an earlier release fitted has yet to be rounded. Its number of rows is unknown."""
        return self if hasattr(self, "is_rounded_") else copy(self)._round(rows=_KNOTS // 2)

    def _round(self, rows: int) -> Self:
        """Each knot is a training row's value. It is rounded, and its score follows so that the curve stays."""
        self.knots_, self.scores_ = self.knots_.copy(), self.scores_.copy()
        # A value that makes up more knots than these is shared by several rows, and may stay.
        knots_of_one_row = 1 + math.ceil(_KNOTS / rows)
        for knots, scores in zip(self.knots_, self.scores_, strict=True):
            values, first, ties, counts = np.unique(knots, return_index=True, return_inverse=True, return_counts=True)
            if len(values) > 1:
                spaces = np.diff(values, prepend=-np.inf, append=np.inf)
                steps = np.minimum(spaces[:-1], spaces[1:]) / _STEPS_BETWEEN_KNOTS
                moved = rounded(values, np.where(counts <= knots_of_one_row, steps, 0))
                scores[:] = np.interp(moved, values, scores[first])[ties]
                knots[:] = moved[ties]
        self.is_rounded_ = True
        return self


@stored("squashing scaler")
class SquashingScaler(_ColumnScaler):
    """Centres each column on its median, divides by its spread, and bends what lies far out towards `limit`."""

    def __init__(self, limit: float = 3) -> None:
        self.limit = limit

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.columns_ = measured_columns(X)
        sample = spread_sample(X)[:, self.columns_]
        low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
        spread = np.where(high > low, (high - low) / _NORMAL_SPAN, sample.std(axis=0))
        self.spread_ = np.where(spread > 0, spread, 1)
        self.centre_ = rounded_within(middle, self.spread_)  # A median is often one row's value.
        return self

    def scaled(self, measured: Any) -> Any:
        standard = ((measured - self.centre_) / self.spread_).clip(-1e9, 1e9)  # Its square must not overflow.
        return standard / np.sqrt(1 + (standard / self.limit) ** 2)

    def rounded(self) -> Self:
        """This changes only one that an earlier release fitted."""
        new = copy(self)
        new.centre_ = rounded_within(self.centre_, self.spread_)
        return new


@stored("joint scaler")
class JointScaler:
    """Centres the columns and divides them all by one number, which keeps distances in proportion."""

    def __init__(self, X: np.ndarray) -> None:
        self.centre = X.mean(axis=0, dtype=float)
        squares = sum(np.square(X[rows] - self.centre).sum() for rows in row_batches(*X.shape))
        self.spread = float(np.sqrt(squares / X.size)) or 1.0

    def transform(self, X: Any) -> Any:
        return ((X - self.centre) / self.spread).clip(-1e4, 1e4)  # A far row must not overflow in single precision.

    def in_single_precision(self, X: np.ndarray) -> np.ndarray:
        """Transform rows to train on, without a second copy of them in double precision."""
        return joined_batches(len(X), (self.transform(X[rows]).astype(np.float32) for rows in row_batches(*X.shape)))


@onnx_form.register
def _squashing_scaler_in_onnx(scaler: SquashingScaler, features: GraphFeatures) -> Any:
    return scaler.onnx(features.dense, features.width)


@onnx_form.register
def _quantile_scaler_in_onnx(scaler: QuantileScaler, features: GraphFeatures) -> Any:
    # Equal ratios may have become two knots, and ONNX rounds an angle differently in its last digit.
    reads_computed_columns = any(block.kind == Kind.GENERATED for block in features.blocks)
    if reads_computed_columns and (abs(scaler.slopes * scaler.knots_) > _STEEPEST_PORTABLE_SLOPE).any():
        raise NotPortable("it tells apart computed numbers that differ only by rounding")
    return scaler.onnx(features.dense, features.width)


time_to_predict.register(QuantileScaler, lambda _, width: PredictionTime(25 + 0.15 * width, 0.035 * width))
time_to_predict.register(SquashingScaler, lambda _, width: PredictionTime(15, 0.02 * width))
rounded_copy.register(QuantileScaler, QuantileScaler.rounded)
rounded_copy.register(SquashingScaler, SquashingScaler.rounded)

QUANTILE_SCALER = Operator("QuantileScaler", "t", ScikitTransformer(QuantileScaler), family="scale")
SQUASHING_SCALER = Operator(
    "SquashingScaler",
    "t",
    ScikitTransformer(SquashingScaler),
    {"limit": Real(1.5, 8, 3, log=True)},
    family="scale",
    leads_family=True,
)
