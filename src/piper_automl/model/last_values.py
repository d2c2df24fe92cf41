"""The baseline that any model of rows in time has to beat: repeating the last known value of each series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.problems.decision import PLAIN_DECISION
from piper_automl.problems.problem import Problem
from piper_automl.problems.scorer import Assessment, Scorer
from piper_automl.tables import cells
from piper_automl.tables.frames import same_name
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.stored_types import stored

# With fewer of the scored rows having an earlier value, the baseline would be mostly a constant.
_LEAST_SHARE_KNOWN = 0.5


class KnownValues:
    """The targets of some rows, by series and time. `series` has an integer for each row, or is None for one series.

    A target becomes known only `gap` after its row's time.
    """

    def __init__(
        self, problem: Problem, truth: np.ndarray, times: np.ndarray, series: np.ndarray | None, gap: float = 0
    ) -> None:
        self._gap = gap
        self._problem = problem
        self._truth = truth
        self._times, ranks = np.unique(times, return_inverse=True)
        # A key orders the rows by series and then by time, so one binary search finds the value before any row.
        self._first_keys = (np.zeros(len(times), int) if series is None else pd.factorize(series)[0]) * len(self._times)
        self._keys, self._key_of_row = np.unique(self._first_keys + ranks, return_inverse=True)

    def before(self, rows: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
        """Return the last value of each row's series before its cutoff, as a prediction, or NaN if there is none.

        Where a series has several rows at that time, it is their mean.
        """
        known_times = self._times.searchsorted(cutoffs - self._gap, side="right" if self._gap else "left")
        places = self._keys.searchsorted(self._first_keys[rows] + known_times) - 1
        places[self._keys[places] < self._first_keys[rows]] = -1
        is_needed = np.isin(self._key_of_row, places)
        values = pd.DataFrame(self._problem.perfect(self._problem.target_of(self._truth[is_needed])))
        return values.groupby(self._key_of_row[is_needed]).mean().reindex(places).to_numpy(float, copy=True)


@stored("last values")
@dataclass(frozen=True)
class LastValues:
    """The last training value of each series, as a prediction. `series` has their `hash_series`."""

    series: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, problem: Problem, truth: np.ndarray, times: np.ndarray, series: np.ndarray) -> "LastValues":
        is_last = times == pd.Series(times).groupby(series).transform("max").to_numpy()
        means = pd.DataFrame(problem.perfect(problem.target_of(truth[is_last]))).groupby(series[is_last]).mean()
        return cls(means.index.to_numpy(), means.to_numpy(float))

    def of_rows(self, series: np.ndarray) -> np.ndarray:
        """Return each row's last value, or NaN for a series that the training rows lack."""
        return pd.DataFrame(self.values, self.series).reindex(series).to_numpy(float, copy=True)


def find_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame | None:
    """Return those columns of the table, or None if it lacks any of them."""
    found = [name if name in frame.columns else same_name(name, frame.columns) for name in names]
    return None if None in found else frame[found]


def hash_series(columns: pd.DataFrame) -> np.ndarray:
    """Number each row's series in a way that is the same in any table, whether it spells a store 7 or 7.0."""
    hashes = np.zeros(len(columns), np.uint64)
    for _, column in columns.items():
        positions, texts = cells.stripped(column)
        meanings = np.array([str(cells.category_key(text)) for text in texts], object)
        hashes = pd.util.hash_array(hashes) + pd.util.hash_array(meanings)[positions]
    return hashes


@dataclass(frozen=True)
class LastValuePredictions:
    """What repeating a value predicts for some rows: the previous one of the series, or its last one in training."""

    last_known: np.ndarray
    last_trained: np.ndarray

    def take(self, places: np.ndarray) -> "LastValuePredictions":
        return LastValuePredictions(self.last_known[places], self.last_trained[places])

    def added_to(self, assessment: Assessment, scorer: Scorer, rows: np.ndarray) -> Assessment:
        """Add the scores of these predictions, which are for those `rows` of the scorer's."""
        known, trained = (_scores(each, scorer, rows) for each in (self.last_known, self.last_trained))
        return replace(assessment, last_known=known, last_trained=trained)


def _scores(predictions: np.ndarray, scorer: Scorer, rows: np.ndarray) -> dict[str, float]:
    """A row with no earlier value gets the best constant."""
    if (is_known := ~np.isnan(predictions[:, 0])).mean() < _LEAST_SHARE_KNOWN:
        return {}
    problem = scorer.problem
    constant = problem.baseline(problem.target_of(scorer.truth[rows]), None)[: problem.outputs]
    with unchecked_and_quiet():
        return scorer.usual_scores(np.where(is_known[:, None], predictions, constant), rows, PLAIN_DECISION)
