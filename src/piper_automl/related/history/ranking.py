"""Ranking candidate columns by what they gain in a small boosted model."""

from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from piper_automl.related.history.values import read_categories
from piper_automl.utils.deadline import Deadline

# Each further value of a discrete target is one more tree in every round, so the rarer ones count as one.
_MOST_OUTPUTS = 5
# A category's mean is drawn towards that of all rows as if by so many of them.
_ROWS_OF_THE_PRIOR = 20
_FOLDS = 4
# The first trees see all columns, so that the best of several similar ones gets the credit. The others see a few, which
# lets many small trees reach the columns that each add a little.
_ROUNDS_WITH_ALL_COLUMNS, _ROUNDS = 6, 220
_SHARE_OF_COLUMNS = 0.15
_SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 5,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "max_bin": 31,
    "bin_construct_sample_cnt": 3000,
    "enable_bundle": False,
    "force_col_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Target:
    """Each row's truth and weight. `is_discrete` is the problem's `has_discrete_target`."""

    truth: np.ndarray
    is_discrete: bool
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Target":
        return Target(self.truth[rows], self.is_discrete, None if self.weights is None else self.weights[rows])

    @property
    def outcomes(self) -> np.ndarray:
        """One number for each row: its target, or whether it has the commonest value."""
        labels, _ = _labels(self)
        return (labels == 0).astype(float) if self.is_discrete else labels


def held_out_means(cells: np.ndarray | pd.Series, outcomes: np.ndarray, order: np.ndarray, by_word: bool) -> np.ndarray:
    """Return a number that stands for a column of categories or texts: the mean outcome of like rows in other folds.

    Given the categories themselves, a model would gain most from those that let it learn the rows by heart. A fold
    is a stretch of `order`, which should keep the rows of one key together, since they share their categories.
    """
    codes, labels = read_categories(pd.Series(cells))
    filled = np.flatnonzero(codes >= 0)
    marks = csr_array((np.ones(len(filled)), (filled, codes[filled])), (len(codes), len(labels)))
    marks = marks @ labels.words[0] if by_word else marks
    means = np.full(len(codes), np.nan)
    folds = np.argsort(order) * _FOLDS // len(order)
    for fold in range(_FOLDS):
        is_other = folds != fold
        centred = (outcomes - outcomes.mean(where=is_other)) * is_other
        effects = (marks.T @ centred) / (marks.T @ is_other + _ROWS_OF_THE_PRIOR)
        is_wanted = ~is_other & (codes >= 0)
        means[is_wanted] = (marks @ effects)[is_wanted]
    return means


@dataclass(frozen=True)
class Ranking:
    """Each column's share of the model's gain, and each row's remaining error for each of the model's outputs."""

    gains: np.ndarray
    gradients: np.ndarray


def rank(columns: list[np.ndarray], target: Target, deadline: Deadline, threads: int, seed: int) -> Ranking:
    labels, objective = _labels(target)
    settings = _SETTINGS | objective | {"num_threads": threads, "seed": seed % 2**31}
    matrix = np.stack(columns, dtype=np.float32).T
    data = lgb.Dataset(matrix, labels, weight=target.weights, params=settings)
    booster = lgb.Booster(settings, data)
    for done in range(_ROUNDS):
        if done == _ROUNDS_WITH_ALL_COLUMNS:
            booster.reset_parameter({"feature_fraction": _SHARE_OF_COLUMNS})
        booster.update()
        if deadline.remaining <= 0:
            break
    gains = booster.feature_importance("gain")
    predicted = np.asarray(booster.predict(matrix, num_threads=threads)).reshape(len(labels), -1)
    gradients = (np.eye(predicted.shape[1])[labels] if predicted.shape[1] > 1 else labels[:, None]) - predicted
    if target.weights is not None:
        gradients *= target.weights[:, None]
    return Ranking(gains / (gains.sum() or 1), gradients)


def _labels(target: Target) -> tuple[np.ndarray, dict[str, object]]:
    if not target.is_discrete:
        # A few extreme targets would otherwise choose all of the columns.
        clipped = np.clip(target.truth, *np.quantile(target.truth, [0.002, 0.998]))
        numbers = np.asarray(clipped if np.ptp(clipped) else target.truth, float)
        numbers = (numbers - numbers.mean()) / np.ptp(numbers)
        return numbers / numbers.std(), {"objective": "regression"}
    ranks = np.argsort(np.argsort(-np.bincount(target.truth), kind="stable"))
    labels = np.minimum(ranks, _MOST_OUTPUTS - 1)[target.truth]
    if labels.max() == 1:
        return labels, {"objective": "binary"}
    return labels, {"objective": "multiclass", "num_class": labels.max() + 1}
