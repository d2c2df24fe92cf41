"""Turning one row into another a column at a time, and how far each step moves the prediction.

The steps of such a path sum to the difference between its ends. Their mean over random orders is the Shapley value.

shap's permutation explainer works in the same way, but it needs numba, and would encode every mixed row again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from piper_automl.model.batch import Batch, mixed
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features

# A path is predicted at no more stops than this. A longer one is first predicted at a few evenly spaced stops, and
# then in the middle of the stretches on which the prediction moves the most.
MOST_STOPS = 64
_FIRST_STOPS = 16
# These bound the memory of the mixed rows that one call predicts, and the share of the time that calls cost.
_CELLS_AT_ONCE = 1_000_000
_FEWEST_ROWS_AT_ONCE = 300


@dataclass(frozen=True)
class Paths:
    """Each path has one of the `pairs` of a row of `starts` and a row of `ends`, and one of the columns' `orders`.

    `predict` gives the outcomes of some rows. For each path, `outputs` has those of their columns that it follows.
    """

    predict: Callable[[Features], np.ndarray]
    encoder: Encoder
    starts: Batch
    ends: Batch
    pairs: np.ndarray
    orders: np.ndarray
    outputs: np.ndarray

    def steps(self, at_starts: np.ndarray, at_ends: np.ndarray) -> np.ndarray:
        """Return the step for each path, column and followed output, given the outcomes of `starts` and of `ends`.

        Columns that lie between the same two stops share that stretch equally.
        """
        count = self.orders.shape[1]
        places = np.arange(count + 1)
        lengths = (self._ranks < count).sum(axis=1)
        outcomes = np.repeat(at_ends[self.pairs[:, 1:], self.outputs][:, None], count + 1, axis=1)
        outcomes[:, 0] = at_starts[self.pairs[:, :1], self.outputs]
        is_known = (places == 0) | (places >= lengths[:, None])

        is_wanted = np.repeat(lengths[:, None] <= MOST_STOPS, count + 1, axis=1)
        np.put_along_axis(is_wanted, lengths[:, None] * np.arange(_FIRST_STOPS) // _FIRST_STOPS, True, axis=1)
        self._predict_stops(outcomes, is_known, is_wanted)
        if count > MOST_STOPS:
            halvings = math.ceil(math.log2(count / _FIRST_STOPS))
            for _ in range(halvings):
                is_wanted = _middles_of_the_steepest(outcomes, is_known, (MOST_STOPS - _FIRST_STOPS) // halvings)
                self._predict_stops(outcomes, is_known, is_wanted)
            outcomes = _interpolated(outcomes, is_known)
        return _at(np.diff(outcomes, axis=1, append=outcomes[:, -1:]), self._ranks)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """The step at which each column changes. One that is the same at both ends takes no step, and ranks last."""
        start = self.starts.codes[self.pairs[:, 0]]
        end = self.ends.codes[self.pairs[:, 1]]
        are_unlike = (start != end) & ~(np.isnan(start) & np.isnan(end))
        differs = np.logical_or.reduceat(are_unlike, self.encoder.code_edges[:-1], axis=1)
        differs |= np.array([column.has_more_in_cells for column in self.encoder.columns])
        differs[~differs.any(axis=1), 0] = True  # Rounding may give equal rows different outcomes.
        in_order = np.take_along_axis(differs, self.orders, axis=1)
        ranks = np.empty(differs.shape, np.int32)
        ranks_in_order = np.where(in_order, in_order.cumsum(axis=1) - 1, self.orders.shape[1])
        np.put_along_axis(ranks, self.orders, ranks_in_order, axis=1)
        return ranks

    def _predict_stops(self, outcomes: np.ndarray, is_known: np.ndarray, is_wanted: np.ndarray) -> None:
        stops = np.argwhere(is_wanted & ~is_known)
        size = max(_CELLS_AT_ONCE // self.encoder.width, _FEWEST_ROWS_AT_ONCE)
        for first in range(0, len(stops), size):
            paths, steps = stops[first : first + size].T
            has_changed = self._ranks[paths] < steps[:, None]
            found = self.predict(mixed(self.starts.features, self.ends.features, self.pairs[paths], has_changed))
            outcomes[paths, steps] = np.take_along_axis(found, self.outputs[paths], axis=1)
        is_known |= is_wanted


def _at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Take each path's values at its own places."""
    return values[np.arange(len(values))[:, None], places]


def _nearest_stops(is_known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place of each path, return the nearest stops before and after it."""
    places = np.arange(is_known.shape[1])
    before = np.maximum.accumulate(np.where(is_known, places, 0), axis=1)
    after = np.minimum.accumulate(np.where(is_known, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    return before, after


def _interpolated(outcomes: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    before, after = _nearest_stops(is_known)
    shares = (np.arange(is_known.shape[1]) - before) / np.maximum(after - before, 1)
    low = _at(outcomes, before)
    return low + (_at(outcomes, after) - low) * shares[:, :, None]


def _middles_of_the_steepest(outcomes: np.ndarray, is_known: np.ndarray, count: int) -> np.ndarray:
    before, after = _nearest_stops(is_known)
    is_middle = np.arange(is_known.shape[1]) == (before + after) // 2
    moves = is_middle * np.abs(_at(outcomes, after) - _at(outcomes, before)).sum(axis=2)
    is_wanted = np.zeros(moves.shape, bool)
    np.put_along_axis(is_wanted, np.argpartition(-moves, count, axis=1)[:, :count], True, axis=1)
    return is_wanted & (moves > 0)
