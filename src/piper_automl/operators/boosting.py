"""LightGBM on all folds at once, so that they stop early at the same round.

If each fold stopped where its own validation rows looked best, its predictions for them would be flattered.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from piper_automl.operators.categories import Codes, Spans, TargetShares
from piper_automl.operators.examples import Examples

# Left to itself, LightGBM times two ways of building histograms, and a seed would not repeat.
_FIXED = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True, "bagging_freq": 1}
_FOR_CATEGORIES = {"min_data_per_group": 20, "cat_smooth": 20}
_LEAST_PROBABILITY = 1e-15
_MOST_ROUNDS = 1000
_ROUNDS_WITHOUT_VALIDATION = 100
_ROUNDS_BETWEEN_LOOKS = 5
_LEAST_GAIN = 0.002


class BoostedTrees:
    """One fold's model. It is stored as LightGBM's text, which is parsed at the first prediction."""

    # Models of the third format do not say.
    training_rows: int | None = None

    def __init__(self, booster: lightgbm.Booster, rounds: int, recoding: Any, class_count: int) -> None:
        self.training_rows = booster.train_set.num_data()
        self.text = booster.model_to_string(num_iteration=rounds)
        self.rounds = rounds
        self.recoding = recoding
        self.classes_ = np.arange(class_count)
        self.__dict__["_booster"] = booster

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = self.recoding.transform(X) if self.recoding else X
        return _for_each_class(np.asarray(self._booster.predict(X, num_iteration=self.rounds, num_threads=1)))

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_booster"}


@dataclass(frozen=True)
class _Fold:
    booster: lightgbm.Booster
    recoding: Any
    labels: np.ndarray
    weights: np.ndarray
    class_count: int

    def validation_scores(self) -> np.ndarray:
        """LightGBM keeps them up to date, and shows them only to a metric. Predicting anew adds up to a third."""
        shown = []

        def metric(scores: np.ndarray, _: lightgbm.Dataset) -> list[Any]:
            shown.append(_for_each_class(scores.copy()))
            return []

        self.booster.eval_valid(metric)
        return shown[0] if shown else np.empty((0, self.class_count))

    def total_loss(self, scores: np.ndarray) -> float:
        return -float(self.weights @ np.log(scores[np.arange(len(scores)), self.labels].clip(_LEAST_PROBABILITY)))


class Boosting:
    """`categories` is "one-hot", "native" or "target". The other settings are LightGBM's."""

    def __init__(self, categories: str = "one-hot", **settings: Any) -> None:
        self.categories = categories
        self.settings = settings
        self.random_state = 0

    def fit_folds(
        self,
        folds: Iterable[tuple[Examples, Examples]],
        class_count: int,
        spans: Spans,
        seconds: float = math.inf,
        rounds: Callable[[int], int] | None = None,
    ) -> tuple[list[BoostedTrees], list[np.ndarray], bool]:
        """Each fold's model, its class scores for the fold's validation rows, and whether time ran out first.

        It boosts until those gain no more. If there are none, `rounds` says how long for so many training rows.
        """
        stop_at = time.monotonic() + seconds
        started = [self._start(train, valid, class_count, spans) for train, valid in folds]
        if not started:
            return [], [], False
        validation_weight, rows = sum(fold.weights.sum() for fold in started), started[0].booster.train_set.num_data()
        most = _MOST_ROUNDS if validation_weight else rounds(rows) if rounds else _ROUNDS_WITHOUT_VALIDATION
        patience = 10 + 1 / self.settings["learning_rate"]
        done, best, least, gained_at, loss_at_gain = 0, 0, math.inf, 0, math.inf
        best_scores: list[np.ndarray] = []
        is_late = False
        while (may_gain := done < most and done - gained_at < patience + gained_at / 10) and not is_late:
            for fold in started:
                fold.booster.update()
            done += 1
            is_late = time.monotonic() > stop_at
            if not validation_weight:
                best = gained_at = done
            elif is_late or done % _ROUNDS_BETWEEN_LOOKS == 0:
                scores = [fold.validation_scores() for fold in started]
                loss = sum(map(_Fold.total_loss, started, scores)) / validation_weight
                if loss < least:
                    best, least, best_scores = done, loss, scores
                if loss < loss_at_gain * (1 - _LEAST_GAIN) - _LEAST_GAIN / 10:
                    gained_at, loss_at_gain = done, loss
        models = [BoostedTrees(fold.booster, best, fold.recoding, class_count) for fold in started]
        return models, best_scores or list(map(_Fold.validation_scores, started)), may_gain

    def settings_for(self, rows: int, has_native_categories: bool) -> dict[str, Any]:
        settings = {"seed": self.random_state % 2**31, **_FIXED, **self.settings}
        # A leaf must be able to split off on a small table, and a sample of its rows must hold some.
        settings["min_child_samples"] = min(settings["min_child_samples"], 1 + rows // 10)
        settings["subsample"] = settings["subsample"] if rows > 20 else 1
        return settings | _FOR_CATEGORIES if has_native_categories else settings

    def _start(self, train: Examples, valid: Examples, class_count: int, spans: Spans) -> _Fold:
        features, native = train.features, []
        recoding: Any = Codes(spans, features.shape[1]) if spans and self.categories != "one-hot" else None
        if recoding and self.categories == "target" and np.ptp(train.labels):
            recoding = TargetShares(recoding)
            features = recoding.fit_transform(features, train.labels, train.weights, self.random_state)
        elif recoding:
            features, native = recoding.transform(features), list(range(len(spans)))
        objective = (
            {"objective": "multiclass", "num_class": class_count} if class_count > 2 else {"objective": "binary"}
        )
        settings = objective | self.settings_for(len(train.labels), bool(native))
        data = lightgbm.Dataset(
            features, train.labels, weight=train.weights, categorical_feature=native, params=settings
        )
        booster = lightgbm.Booster(settings | {"metric": "None"}, data)
        if len(valid.labels):
            features = recoding.transform(valid.features) if recoding else valid.features
            booster.add_valid(data.create_valid(features, valid.labels, valid.weights), "validation")
        weights = np.ones(len(valid.labels)) if valid.weights is None else valid.weights
        return _Fold(booster, recoding, valid.labels, weights, class_count)


def _for_each_class(scores: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
