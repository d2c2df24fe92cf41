"""The quantiles of a model's errors, as they change with its prediction. It needs nothing but arrays of numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables.rounding import rounded_up, rounded_within
from piper_automl.utils.onnx_graph.tensor import look_up

# The levels that are kept: in steps of 0.005, and of 0.0005 in the tails.
_LEVELS = np.unique(np.r_[1:20, 20:2000:10, 1981:2000]) / 2000
# A knot needs enough rows for its quantiles to be steady.
_MOST_KNOTS = 8
_ROWS_FOR_A_KNOT = 200
# Each knot begins with this many rows that err as all rows do, and which give it the farthest tails.
_PRIOR_ROWS = 50
# A level such as (1 + 0.9) / 2 is not exact in floating point.
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class ErrorQuantiles:
    """For each of the ascending `knots`, which are predictions, `errors` has the quantiles at the ascending `levels`.

    An error is the target less the prediction. Between two knots the quantiles are interpolated, so they never cross.
    """

    levels: tuple[float, ...]
    knots: tuple[float, ...]
    errors: tuple[tuple[float, ...], ...]

    @classmethod
    def learn(cls, predicted: np.ndarray, errors: np.ndarray, weights: np.ndarray | None = None) -> "ErrorQuantiles":
        """Learn them from the errors on rows that the model had not seen."""
        count = len(errors)
        weights = np.ones(count) if weights is None else weights
        outermost = 0.5 / (count + 1)
        levels = np.unique(_LEVELS.clip(outermost, 1 - outermost))
        # A new error may take any rank among the known ones. Beyond the first and the last, it lies within the largest
        # error of either sign.
        ranks = _rounded_outwards(levels * (count + 1), levels)
        shares = ((ranks - 0.5) / count).clip(0, 1)
        knots = _knots(predicted)
        by_knot = []
        for is_own in np.eye(len(knots)):
            nearness = np.interp(predicted, knots, is_own) + _PRIOR_ROWS / count
            by_knot.append(np.quantile(errors, shares, weights=weights * nearness, method="inverted_cdf"))
        largest = np.abs(errors).max()
        table = np.select([ranks < 1, ranks > count], [-largest, largest], by_knot)
        return cls(tuple(levels.tolist()), tuple(knots.tolist()), _as_tuples(table)).scaled(1)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "ErrorQuantiles":
        return cls(tuple(data["levels"]), tuple(data["knots"]), tuple(map(tuple, data["errors"])))

    @property
    def is_whole(self) -> bool:
        return bool(self.levels and self.knots) and list(map(len, self.errors)) == [len(self.levels)] * len(self.knots)

    def scaled(self, factor: float) -> "ErrorQuantiles":
        """The errors are also rounded, since the largest error of a simple model would give the largest target away."""
        errors = factor * np.array(self.errors)
        return replace(self, errors=_as_tuples(np.sign(errors) * rounded_up(np.abs(errors))))

    def checked_levels(self, quantiles: Any) -> np.ndarray:
        """Return the levels that a user asks for as an array, or raise an error if one of them cannot be given."""
        levels = np.atleast_1d(np.asarray(quantiles, object))
        if levels.ndim > 1 or not len(levels) or not all(map(_is_a_share, levels)):
            raise PiperError(f"Quantiles must be numbers between 0 and 1, such as 0.1, 0.5 and 0.9; got {quantiles!r}")
        if min(levels.min(), 1 - levels.max()) < self.levels[0] - _TOLERANCE:
            least = math.ceil(10_000 * self.levels[0] - 1e-6) / 10_000
            raise PiperError(
                f"The errors that this model knows allow quantiles from {least:g} to {1 - least:g}; got {quantiles!r}"
            )
        return levels.astype(float)

    def levels_of_interval(self, coverage: Any) -> np.ndarray:
        """Return the two levels between which that share of the targets lies, with equal shares on either side."""
        if not _is_a_share(coverage):
            raise PiperError(f"The coverage of an interval must be between 0 and 1, such as 0.9; got {coverage!r}")
        levels = np.array([1 - float(coverage), 1 + float(coverage)]) / 2
        if levels[0] < self.levels[0] - _TOLERANCE:
            most = math.floor(1000 * (1 - 2 * self.levels[0]) + 1e-6) / 1000
            raise PiperError(f"The errors that this model knows allow a coverage of at most {most}; got {coverage!r}")
        return levels

    def around(self, predicted: Any, levels: np.ndarray, factors: Any = 1, must_rise: bool = False) -> Any:
        """Return a row of the target's quantiles for each prediction in an array or in a tensor of ONNX.

        Each row's errors are multiplied by its entry in the column of `factors`. If they `must_rise`, no quantile falls
        as the prediction rises. A level that is not kept is rounded outwards.
        """
        below = np.searchsorted(self.levels, levels + _TOLERANCE, "right") - 1
        above = np.searchsorted(self.levels, levels - _TOLERANCE, "left")
        places, asked = np.unique(np.where(levels <= 0.5, below, above), return_inverse=True)
        knots = np.array(self.knots)
        at_knots = knots[:, None] + [[own[place] for place in places] for own in self.errors]
        if must_rise:
            at_knots = np.maximum.accumulate(at_knots)
        # In this order of operations, a quantile that is equal at two knots is exactly so between them.
        within = predicted.clip(knots[0], knots[-1])
        quantiles = factors * _interpolated(within, knots, at_knots) + (predicted[:, None] - factors * within[:, None])
        # Otherwise rounding could let two nearly equal quantiles cross.
        rising = list(accumulate((quantiles[:, nth] for nth in range(len(places))), np.maximum))
        return np.column_stack([rising[nth] for nth in asked])


def quantile_table(quantiles: np.ndarray, levels: Sequence[float]) -> pd.DataFrame:
    """Name each column by its level, as in "q0.1". A level that was asked for twice gets one column."""
    return pd.DataFrame({f"q{float(level)}": column for level, column in zip(levels, quantiles.T, strict=True)})


def _interpolated(values: Any, knots: np.ndarray, at_knots: np.ndarray) -> Any:
    """This is `np.interp` for several columns and for tensors. No value may lie outside the knots."""
    slopes = np.diff(at_knots, axis=0, append=at_knots[-1:]) / np.diff(knots, append=np.inf)[:, None]
    last = (values[:, None] >= knots).astype(np.int64).sum(axis=1) - 1
    return look_up(at_knots, last) + look_up(slopes, last) * (values - look_up(knots, last))[:, None]


def _is_a_share(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def _rounded_outwards(ranks: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.where(levels <= 0.5, np.floor(ranks + 1e-9), np.ceil(ranks - 1e-9))


def _knots(predicted: np.ndarray) -> np.ndarray:
    """They are rounded, so that none is one row's prediction."""
    count = int(np.clip(len(predicted) // _ROWS_FOR_A_KNOT, 1, _MOST_KNOTS))
    knots = np.quantile(predicted, (np.arange(count) + 0.5) / count)
    return np.unique(rounded_within(knots, np.minimum(np.ptp(predicted), abs(knots))))


def _as_tuples(table: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, table.tolist()))
