"""Judging made columns by how much they explain of a quick model's out-of-fold errors."""

from collections.abc import Sequence

import lightgbm
import numpy as np
import pandas as pd

from piper_automl.operators.examples import Examples
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features

# Gains are squares of a normal deviate, so few of a thousand useless candidates pass this.
LEAST_GAIN = 9
_MOST_ROWS_TO_TRAIN, _MOST_ROWS_TO_JUDGE, _MOST_COLUMNS, _MOST_STATISTICS = 10_000, 12_000, 200, 3
_QUICK = {"learning_rate": 0.25, "num_leaves": 20, "max_bin": 63, "min_data_in_leaf": 10, "verbose": -1}
_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True}
_ROUNDS, _BINS = 30, 16
_ROWS_OF_PRIOR = 10


def binned(values: np.ndarray) -> np.ndarray:
    """Cells of like size, for a screen to judge a number by."""
    ordered = np.sort(values[:: 1 + len(values) // 1000])
    return np.searchsorted(ordered[np.arange(1, _BINS) * len(ordered) // _BINS], values).astype(np.int8)


class Screen:
    """The folds are those within the training rows, so it never sees a row that a pipeline is scored on.

    `parts` are the features of the rows that it judges on, and `errors` has a row of theirs for each statistic of the
    target. `importance` has the model's use of each dense column.
    """

    def __init__(self, folds: Sequence[tuple[Examples, Examples]], problem: Problem) -> None:
        judged = [(train, _some_of(others, _MOST_ROWS_TO_JUDGE)) for train, others in folds if len(others)]
        # In time there may be one such fold, and a group's error has to be told from other rows than its own.
        self._count = max(len(judged), 2)
        self.parts = [others.features for _, others in judged]
        self.importance, errors = np.zeros(self.parts[0].dense.shape[1]), []
        for train, others in judged:
            errors.append(self._errors_of(_some_of(train, _MOST_ROWS_TO_TRAIN), others, problem))
        sizes = [len(others) for _, others in judged]
        self._fold = np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else np.arange(sizes[0]) % 2
        self._weights = np.concatenate([others.weights_or_ones for _, others in judged])
        self.errors = np.vstack(errors).T
        self.errors -= (self.errors @ self._weights / (self._weights.sum() or 1))[:, None]

    @staticmethod
    def can_judge(folds: Sequence[tuple[Examples, Examples]]) -> bool:
        return any(len(others) for _, others in folds)

    def gain(self, cells: np.ndarray) -> float:
        """How well a row's error is told by those of the other folds' rows in its cell."""
        told, weights = self._told_by(cells), self._weights
        agreement = (told * self.errors * weights).sum(axis=0)
        return float(max(agreement.sum(), 0) ** 2 / (agreement @ agreement or 1))

    def take(self, cells: np.ndarray) -> None:
        """Leave only the errors that these cells do not explain."""
        told = self._told_by(cells)
        slope = (told * self.errors * self._weights).sum() / ((told**2 * self._weights).sum() or 1)
        self.errors -= max(slope, 0) * told

    def best(self, candidates: Sequence[np.ndarray], gains: Sequence[float], most: int) -> list[int]:
        """The places of those that each add to the ones before them. The first is taken whatever it gains."""
        chosen: list[int] = []
        for place in np.argsort(-np.array(gains), kind="stable")[: 8 * most].tolist():
            if len(chosen) < most and (not chosen or self.gain(candidates[place]) > LEAST_GAIN):
                chosen.append(place)
                self.take(candidates[place])
        return chosen

    def _told_by(self, cells: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(cells)
        own = codes * self._count + self._fold

        def in_other_folds(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(own, values, len(distinct) * self._count).reshape(-1, self._count)
            return (sums.sum(axis=1, keepdims=True) - sums).ravel()

        counts = in_other_folds(self._weights) + _ROWS_OF_PRIOR
        return np.array([(in_other_folds(each * self._weights) / counts)[own] for each in self.errors])

    def _errors_of(self, train: Examples, others: Examples, problem: Problem) -> np.ndarray:
        columns = _plain_columns(train.features)
        errors, dense = problem.statistics(others.target)[:, :_MOST_STATISTICS].copy(), train.features.dense
        for error, target in zip(errors.T, problem.statistics(train.target).T, strict=False):
            data = lightgbm.Dataset(dense[:, columns], target, weight=train.weights)
            booster = lightgbm.train(_QUICK | _REPEATABLE, data, _ROUNDS)
            error -= booster.predict(others.features.dense[:, columns], num_threads=1)
            self.importance[columns] += booster.feature_importance("gain")
        return errors


def _some_of(examples: Examples, most: int) -> Examples:
    return examples if len(examples) <= most else examples.take(np.linspace(0, len(examples) - 1, most).astype(int))


def _plain_columns(features: Features) -> np.ndarray:
    """Every block's first column comes before any block's second, so that words and levels are the first to go."""
    ranks = np.concatenate([np.arange(block.width) for block in features.blocks])
    return np.sort(np.argsort(ranks, kind="stable")[:_MOST_COLUMNS])
