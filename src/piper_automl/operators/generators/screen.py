"""Judging candidate features by how much they explain of a quick model's out-of-fold errors.

A candidate is given as a grouping: an array with a code for each row, which is the same for rows that are alike.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fits, Job
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features

# Gains are squares of a normal deviate, so few of a thousand useless candidates pass this.
LEAST_GAIN = 9
# A screen has to take less time than the learner that follows it. These bound its time on a table of any size.
_MOST_ROWS_TO_TRAIN = 10_000
_MOST_ROWS_TO_JUDGE = 12_000
_MOST_COLUMNS = 200
MOST_STATISTICS = 3
_MOST_COLUMNS_TO_PROBE = 60
# The quick model only has to learn what any learner would. The last three settings make it repeat exactly.
_QUICK_MODEL = {
    "num_iterations": 30,
    "learning_rate": 0.25,
    "num_leaves": 20,
    "max_bin": 63,
    "min_data_in_leaf": 10,
    "verbose": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
}
# A number is judged in so many bins: enough to follow a curve, while each keeps many rows.
_BINS = 16
# A group's mean error is shrunk as if it had so many more rows without error, so that tiny groups count for little.
_ROWS_OF_PRIOR = 10
# For each feature that is wanted, so many of the best candidates are tried, since they often say the same.
CANDIDATES_PER_FEATURE = 8


def binned(values: np.ndarray) -> np.ndarray:
    """Group the rows by a number, into bins of about equal size."""
    ordered = np.sort(values[:: 1 + len(values) // 1000])
    edges = ordered[np.arange(1, _BINS) * len(ordered) // _BINS]
    # With so few edges, comparing with each is several times as quick as a binary search.
    return (values > edges[:, None]).sum(axis=0, dtype=np.int8)


class Screen:
    """The folds are those within the training rows, so it never sees a row that a pipeline is scored on.

    `parts` are the features of the rows that it judges on. `errors` has a column for each of those rows, and a row for
    each statistic of the target. `importance` has the quick model's use of each dense column.
    """

    def __init__(self, folds: Sequence[tuple[Examples, Examples]], problem: Problem) -> None:
        judged = [(train, _sample(held_out, _MOST_ROWS_TO_JUDGE)) for train, held_out in folds if len(held_out)]
        self.parts = [held_out.features for _, held_out in judged]
        self.importance = np.zeros(self.parts[0].width)
        self._weights = np.concatenate([held_out.weights_or_ones for _, held_out in judged])
        # A table in time may have only one such fold. It is halved, since errors are predicted from other rows.
        sizes = [len(part) for part in self.parts]
        self._fold = np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else np.arange(sizes[0]) % 2
        self._fold_count = max(len(sizes), 2)
        errors = [self._errors(_sample(train, _MOST_ROWS_TO_TRAIN), held_out, problem) for train, held_out in judged]
        self.errors = np.ascontiguousarray(np.vstack(errors).T)
        self.errors -= (self.errors @ self._weights / (self._weights.sum() or 1))[:, None]

    @staticmethod
    def can_judge(folds: Sequence[tuple[Examples, Examples]]) -> bool:
        return any(len(held_out) for _, held_out in folds)

    def gain(self, grouping: np.ndarray) -> float:
        """Measure how well a row's error is predicted by those of the other folds' rows in its group."""
        weighted = self.errors * self._weights
        agreement = np.einsum("ij,ij->j", self._predicted_by(grouping, weighted), weighted)
        return float(max(agreement.sum(), 0) ** 2 / (agreement @ agreement or 1))

    def take(self, grouping: np.ndarray) -> None:
        """Leave only the errors that this grouping does not explain."""
        weighted = self.errors * self._weights
        predicted = self._predicted_by(grouping, weighted)
        slope = (predicted * weighted).sum() / ((predicted**2 * self._weights).sum() or 1)
        self.errors -= max(slope, 0) * predicted

    def best(self, groupings: Sequence[np.ndarray], gains: Sequence[float], most: int) -> list[int]:
        """Return the places of those that each add to the ones before them. The first is taken whatever it gains."""
        chosen: list[int] = []
        for place in np.argsort(-np.array(gains), kind="stable")[: CANDIDATES_PER_FEATURE * most].tolist():
            if len(chosen) < most and (not chosen or self.gain(groupings[place]) > LEAST_GAIN):
                chosen.append(place)
                self.take(groupings[place])
        return chosen

    def probe_of_groupings(self, groupings: Iterable[np.ndarray]) -> float:
        """Return the root of the share of the errors that the best of them explains, or NaN if there are none."""
        gain = max(map(self.gain, groupings), default=np.nan)
        return np.sqrt(max(gain - LEAST_GAIN, 0) / len(self._weights))

    def probe_of_columns(self, columns: Any) -> float:
        """The same for a generator's output. Sparse columns are judged together, by the errors of similar rows."""
        if not sparse.issparse(columns):
            return self.probe_of_groupings(map(binned, columns.T[:_MOST_COLUMNS_TO_PROBE]))
        columns = sparse.csr_array(columns)
        errors = self.errors.T
        mean = columns.mean(axis=0)
        slopes = columns.T @ errors
        # For each row, this sums the others' errors, by how much more they share with it than rows do as a rule.
        with_itself = columns.multiply(columns).sum(axis=1) - 2 * (columns @ mean) + mean @ mean
        predicted = columns @ slopes - mean @ slopes - with_itself[:, None] * errors
        return max(np.corrcoef(errors.ravel(), predicted.ravel())[0, 1], 0)

    def _predicted_by(self, grouping: np.ndarray, weighted_errors: np.ndarray) -> np.ndarray:
        codes = grouping.astype(np.intp) if grouping.dtype == np.int8 else pd.factorize(grouping)[0]
        groups = codes.max() + 1
        cells = self._fold * groups + codes

        def in_other_folds(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(cells, values, self._fold_count * groups).reshape(self._fold_count, groups)
            return (sums.sum(axis=0) - sums).ravel()

        counts = in_other_folds(self._weights) + _ROWS_OF_PRIOR
        return np.array([(in_other_folds(each) / counts).take(cells) for each in weighted_errors])

    def _errors(self, train: Examples, held_out: Examples, problem: Problem) -> np.ndarray:
        import lightgbm  # A saved model or a script that has no boosting does without it.

        columns = _plain_columns(train.features)
        held_out_columns = held_out.features.dense[:, columns]
        errors = problem.statistics(held_out.target)[:, :MOST_STATISTICS].copy()
        targets = problem.statistics(train.target).T
        data = lightgbm.Dataset(train.features.dense[:, columns], targets[0], weight=train.weights, params=_QUICK_MODEL)
        for error, target in zip(errors.T, targets, strict=False):
            booster = lightgbm.train(_QUICK_MODEL, data.set_label(target), keep_training_booster=True)
            error -= booster.predict(held_out_columns, num_threads=1)
            self.importance[columns] += booster.feature_importance("gain")
        return errors


def probe_of_output(fit: Callable[[Job], Fits]) -> Callable[[Job, Screen], float]:
    """Return the probe of a generator that reads no target: it is fitted on the judged rows, and judged there."""
    return lambda job, screen: screen.probe_of_columns(fit(job).outputs[0])


def _sample(examples: Examples, most: int) -> Examples:
    return examples if len(examples) <= most else examples.take(np.linspace(0, len(examples) - 1, most).astype(int))


def _plain_columns(features: Features) -> np.ndarray:
    """Every block's first column comes before any block's second, so that words and categories are the first to go."""
    ranks = np.concatenate([np.arange(block.width) for block in features.blocks])
    return np.sort(np.argsort(ranks, kind="stable")[:_MOST_COLUMNS])
