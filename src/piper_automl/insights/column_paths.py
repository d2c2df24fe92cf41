"""Turning one row into another a column at a time, and how far each step moves the prediction.

The steps of a path sum to the difference between its ends. Their mean over random orders is the Shapley value.

shap's permutation explainer does the like, but needs numba, and would encode every mixed row again.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from piper_automl.model.batch import Batch, mixed
from piper_automl.model.model import Model

# A path of more steps is predicted at a few even places first, and then where the prediction moves the most.
MOST_STOPS, _FIRST_STOPS = 64, 16
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 3_000_000, 300


@dataclass(frozen=True)
class Paths:
    """Each path has a pair of a row of `starts` and one of `ends`, an order of the columns and a focus."""

    model: Model
    starts: Batch
    ends: Batch
    pairs: np.ndarray
    orders: np.ndarray
    focus: np.ndarray
    threads: int

    def steps(self, at_start: np.ndarray, at_end: np.ndarray) -> np.ndarray:
        """For each path and column, given the outcomes at the paths' ends.

        Columns that lie between the same two stops share that stretch equally.
        """
        ranks, paths, count = self._ranks, np.arange(len(self.pairs)), self.orders.shape[1]
        lengths = (ranks < count).sum(axis=1)
        outcomes = np.where(np.arange(count + 1) >= lengths[:, None], at_end[:, None], np.nan)
        outcomes[:, 0] = at_start
        is_wanted = np.isnan(outcomes) & (lengths <= MOST_STOPS)[:, None]
        is_wanted[paths[:, None], lengths[:, None] * np.arange(_FIRST_STOPS) // _FIRST_STOPS] = True
        self._predict(outcomes, is_wanted)
        halvings = math.ceil(math.log2(count / _FIRST_STOPS)) if count > MOST_STOPS else 0
        for _ in range(halvings):
            self._predict(outcomes, _middles_of_the_steepest(outcomes, (MOST_STOPS - _FIRST_STOPS) // halvings))
        if halvings:
            before, after, low, high = _stretches(outcomes)
            outcomes = low + (high - low) * (np.arange(count + 1) - before) / np.maximum(after - before, 1)
        return np.take_along_axis(np.diff(outcomes, append=outcomes[:, -1:]), ranks, axis=1)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """The step at which each column changes. One that is the same at both ends takes none, and ranks last."""
        encoder = self.model.info.encoder
        start, end = self.starts.codes[self.pairs[:, 0]], self.ends.codes[self.pairs[:, 1]]
        are_unlike = (start != end) & ~(np.isnan(start) & np.isnan(end))
        differs = np.logical_or.reduceat(are_unlike, encoder.code_edges[:-1], axis=1)
        differs |= np.array([column.has_more_in_cells for column in encoder.columns])
        differs[~differs.any(axis=1), 0] = True  # Rounding may part the ends even so.
        in_order, ranks = np.take_along_axis(differs, self.orders, axis=1), np.empty(differs.shape, np.int32)
        np.put_along_axis(
            ranks, self.orders, np.where(in_order, in_order.cumsum(axis=1) - 1, len(self.orders.T)), axis=1
        )
        return ranks

    def _predict(self, outcomes: np.ndarray, is_wanted: np.ndarray) -> None:
        stops = np.argwhere(is_wanted & np.isnan(outcomes))
        size = max(_CELLS_AT_ONCE // self.model.info.encoder.width, _FEWEST_ROWS_AT_ONCE)
        for first in range(0, len(stops), size):
            paths, steps = stops[first : first + size].T
            has_changed = self._ranks[paths] < steps[:, None]
            features = mixed(self.starts.features, self.ends.features, self.pairs[paths], has_changed)
            found = self.model.outcomes(features, self.threads)
            outcomes[paths, steps] = found[np.arange(len(paths)), self.focus[paths]]


def _stretches(outcomes: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each place of each path, the nearest stops before and after it, and the outcomes there."""
    places, is_stop = np.arange(outcomes.shape[1]), ~np.isnan(outcomes)
    before = np.maximum.accumulate(np.where(is_stop, places, 0), axis=1)
    after = np.minimum.accumulate(np.where(is_stop, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    return before, after, np.take_along_axis(outcomes, before, axis=1), np.take_along_axis(outcomes, after, axis=1)


def _middles_of_the_steepest(outcomes: np.ndarray, count: int) -> np.ndarray:
    before, after, low, high = _stretches(outcomes)
    moves = np.where(np.arange(outcomes.shape[1]) == (before + after) // 2, np.abs(high - low), 0)
    is_wanted = np.zeros(moves.shape, bool)
    np.put_along_axis(is_wanted, np.argpartition(-moves, count, axis=1)[:, :count], True, axis=1)
    return is_wanted & (moves > 0)
