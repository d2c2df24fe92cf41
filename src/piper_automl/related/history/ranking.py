"""Ranking candidate columns by what they gain in a small boosted model."""

from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
import pandas as pd

from piper_automl.utils.deadline import Deadline

# Each further class is one more tree in every round, so the rarer ones count as one.
_MOST_CLASSES = 5
# Rarer categories share a code. With more of them, a column would gain most by learning the rows by heart.
_MOST_CATEGORIES = 30
_ROUNDS = 100
_SETTINGS = {
    "learning_rate": 0.1,
    "num_leaves": 12,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "feature_fraction": 0.25,
    "max_bin": 31,
    "bin_construct_sample_cnt": 3000,
    "enable_bundle": False,
    "force_col_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Target:
    """`truth` has each row's class as a number from 0, or its number if `classes` is 0."""

    truth: np.ndarray
    classes: int
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Target":
        return Target(self.truth[rows], self.classes, None if self.weights is None else self.weights[rows])


@dataclass(frozen=True)
class RankedColumn:
    """A column in the form that the ranking reads."""

    values: np.ndarray
    is_category: bool = False

    @classmethod
    def of_numbers(cls, numbers: np.ndarray) -> "RankedColumn":
        return cls(numbers.astype(np.float32))

    @classmethod
    def of_categories(cls, cells: np.ndarray | pd.Series) -> "RankedColumn":
        codes = pd.factorize(cells)[0]
        ranks = np.argsort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"))
        return cls(np.append(np.minimum(ranks, _MOST_CATEGORIES), np.nan)[codes].astype(np.float32), True)

    @property
    def is_constant(self) -> bool:
        return bool((self.values == self.values[0]).all() or np.isnan(self.values).all())


@dataclass(frozen=True)
class Ranking:
    """Each column's share of the model's gain, and each row's remaining error for each of the model's outputs."""

    gains: np.ndarray
    gradients: np.ndarray


def rank(columns: list[RankedColumn], target: Target, deadline: Deadline, threads: int, seed: int) -> Ranking:
    labels, objective = _labels(target)
    settings = _SETTINGS | objective | {"num_threads": threads, "seed": seed % 2**31}
    matrix = np.stack([column.values for column in columns]).T
    categories = [place for place, column in enumerate(columns) if column.is_category]
    data = lgb.Dataset(matrix, labels, weight=target.weights, categorical_feature=categories, params=settings)
    booster = lgb.Booster(settings, data)
    for _ in range(_ROUNDS):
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
    if not target.classes:
        # A few extreme targets would otherwise choose all of the columns.
        clipped = np.clip(target.truth, *np.quantile(target.truth, [0.002, 0.998]))
        numbers = np.asarray(clipped if np.ptp(clipped) else target.truth, float)
        numbers = (numbers - numbers.mean()) / np.ptp(numbers)
        return numbers / numbers.std(), {"objective": "regression"}
    ranks = np.argsort(np.argsort(-np.bincount(target.truth), kind="stable"))
    labels = np.minimum(ranks, _MOST_CLASSES - 1)[target.truth]
    if labels.max() == 1:
        return labels, {"objective": "binary"}
    return labels, {"objective": "multiclass", "num_class": labels.max() + 1}
