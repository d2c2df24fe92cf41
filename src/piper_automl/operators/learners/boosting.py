"""LightGBM on all folds at once, so that they stop early at the same round.

If each fold stopped where its own validation rows looked best, its predictions for them would be flattered.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Fits, Job, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features, Spans
from piper_automl.tags import stored

# Left to itself, LightGBM times two ways of building histograms, and a seed would not repeat.
_FIXED = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True, "bagging_freq": 1}
_FOR_CATEGORIES = {"min_data_per_group": 20, "cat_smooth": 20}
_OUR_PARAMETERS = ("categories", "target", "loss")
_MOST_ROUNDS = 1000
_ROUNDS_WITHOUT_VALIDATION = 100
_ROUNDS_BETWEEN_LOOKS = 5
# A gain counts if it is this share of the loss, and of the problem's small loss.
_LEAST_GAIN, _SHARE_OF_A_SMALL_LOSS = 0.002, 1 / 150
_LEAST_HUBER_WIDTH = 0.05


@stored("codes")
class Codes:
    """Puts one column for each category first, and the other columns after them. An unknown level is 0."""

    def __init__(self, spans: Spans, width: int) -> None:
        self.spans = np.array(spans, dtype=int).reshape(-1, 2)
        self.others = np.setdiff1d(np.arange(width), [column for span in spans for column in range(*span)])

    def transform(self, X: np.ndarray) -> np.ndarray:
        codes = [X[:, start:stop] @ np.arange(1, stop - start + 1) for start, stop in self.spans]
        return np.column_stack([*codes, X[:, self.others]])


@stored("boosted trees")
class BoostedTrees:
    """One fold's model. It is stored as LightGBM's text, which is parsed at the first prediction."""

    def __init__(self, booster: lightgbm.Booster, rounds: int, recoding: Any, reshaping: Reshaping | None) -> None:
        self.training_rows = booster.train_set.num_data()
        self.text = booster.model_to_string(num_iteration=rounds)
        self.rounds = rounds
        self.recoding = recoding
        self.reshaping = reshaping
        self.__dict__["_booster"] = booster

    def output(self, features: Features) -> np.ndarray:
        dense = self.recoding.transform(features.dense) if self.recoding else features.dense
        raw = np.asarray(self._booster.predict(dense, num_iteration=self.rounds, num_threads=1))
        return _as_predictions(raw, self.reshaping)

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_booster"}


@dataclass(frozen=True)
class _FoldInProgress:
    """`target` and `weights` are the validation rows'. Only a number has a `reshaping`."""

    booster: lightgbm.Booster
    recoding: Codes | None
    reshaping: Reshaping | None
    target: np.ndarray
    weights: np.ndarray

    def raw_predictions(self) -> np.ndarray:
        """LightGBM keeps them up to date, and shows them only to a metric. Predicting anew adds up to a third."""
        shown = []

        def metric(raw: np.ndarray, _: lightgbm.Dataset) -> list[Any]:
            shown.append(raw.copy())
            return []

        self.booster.eval_valid(metric)
        return shown[0] if shown else np.empty(0)

    def total_loss(self, problem: Problem, raw: np.ndarray) -> float:
        """Of a number, in the shape in which it is learned."""
        if not self.weights.any():
            return 0
        predictions = _as_predictions(raw, self.reshaping and Reshaping())
        return problem.loss(predictions, self.target, self.weights) * self.weights.sum()


# From a job and a fold's training rows: LightGBM's settings of the objective, and how the target is reshaped.
_Objective = Callable[[Job, Examples], tuple[dict[str, Any], Reshaping | None]]


def boost_classes(job: Job) -> Fits:
    count = job.problem.outputs
    objective = {"objective": "multiclass", "num_class": count} if count > 2 else {"objective": "binary"}
    return _boost(job, lambda *_: (objective, None))


def boost_numbers(job: Job) -> Fits:
    return _boost(job, _objective_for_numbers)


def _objective_for_numbers(job: Job, train: Examples) -> tuple[dict[str, Any], Reshaping]:
    loss, quantile = job.parameters["loss"], job.problem.quantile
    if loss in ("poisson", "tweedie") and np.ptp(train.target):
        return {"objective": loss}, Reshaping.of("counts", train.target, job.problem)
    reshaping = Reshaping.of(str(job.parameters["target"]), train.target, job.problem)
    if loss == "huber":
        reshaped = reshaping.forward(train.target)
        width = max(float(np.median(np.abs(reshaped - np.median(reshaped)))), _LEAST_HUBER_WIDTH)
        return {"objective": "huber", "alpha": width}, reshaping
    return {"objective": "regression"} if quantile is None else {"objective": "quantile", "alpha": quantile}, reshaping


def _boost(job: Job, objective: _Objective) -> Fits:
    stop_at, problem = time.monotonic() + job.fidelity.seconds, job.problem
    folds = [_start(job, train, valid, objective) for train, valid in job.folds]
    validation_weight = 0 if job.fidelity.rounds else sum(fold.weights.sum() for fold in folds)
    most = _MOST_ROUNDS if validation_weight else job.fidelity.rounds or _ROUNDS_WITHOUT_VALIDATION
    patience = 10 + 1 / float(job.parameters["learning_rate"])
    done, best, least, gained_at, loss_at_gain, is_late = 0, 0, math.inf, 0, math.inf, False
    best_raws: list[np.ndarray] = []
    while (may_gain := done < most and done - gained_at < patience + gained_at / 10) and not is_late:
        for fold in folds:
            fold.booster.update()
        done += 1
        is_late = time.monotonic() > stop_at
        if not validation_weight:
            best = gained_at = done
        elif is_late or done % _ROUNDS_BETWEEN_LOOKS == 0:
            raws = [fold.raw_predictions() for fold in folds]
            loss = sum(fold.total_loss(problem, raw) for fold, raw in zip(folds, raws, strict=True)) / validation_weight
            if loss < least:
                best, least, best_raws = done, loss, raws
            if loss < loss_at_gain * (1 - _LEAST_GAIN) - _SHARE_OF_A_SMALL_LOSS * problem.small_loss:
                gained_at, loss_at_gain = done, loss
    pairs = zip(folds, best_raws or [fold.raw_predictions() for fold in folds], strict=True)
    outputs = [
        _as_predictions(raw, fold.reshaping) if len(raw) else np.empty((0, problem.outputs)) for fold, raw in pairs
    ]
    return Fits([BoostedTrees(fold.booster, best, fold.recoding, fold.reshaping) for fold in folds], outputs, may_gain)


def _start(job: Job, train: Examples, valid: Examples, objective: _Objective) -> _FoldInProgress:
    settings, reshaping = objective(job, train)
    settings = settings | {"seed": job.seed % 2**31, **_FIXED}
    settings |= {name: value for name, value in job.parameters.items() if name not in _OUR_PARAMETERS}
    # A leaf must be able to split off on a small table, and a sample of its rows must hold some.
    settings["min_child_samples"] = min(settings["min_child_samples"], 1 + len(train) // 10)
    settings["subsample"] = settings["subsample"] if len(train) > 20 else 1
    spans = train.features.category_spans if job.parameters["categories"] == "native" else ()
    recoding = Codes(spans, train.features.dense.shape[1]) if spans else None
    settings |= _FOR_CATEGORIES if spans else {}

    def arrays(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        dense, target = examples.features.dense, examples.target
        return recoding.transform(dense) if recoding else dense, reshaping.forward(target) if reshaping else target

    data = lightgbm.Dataset(
        *arrays(train), weight=train.weights, categorical_feature=list(range(len(spans))), params=settings
    )
    booster, (dense, target) = lightgbm.Booster(settings | {"metric": "None"}, data), arrays(valid)
    if len(valid):
        booster.add_valid(data.create_valid(dense, target, valid.weights), "validation")
    return _FoldInProgress(
        booster, recoding, reshaping, target, np.ones(len(valid)) if valid.weights is None else valid.weights
    )


def _as_predictions(raw: np.ndarray, reshaping: Reshaping | None) -> np.ndarray:
    if reshaping:
        return reshaping.backward(raw[:, None])
    return np.column_stack([1 - raw, raw]) if raw.ndim == 1 else raw


_RANGES: dict[str, Range] = {
    "learning_rate": Real(0.025, 0.2, 0.1, log=True),
    "num_leaves": Integer(3, 160, 24, log=True),
    "min_child_samples": Integer(2, 50, 10, log=True),
    "colsample_bytree": Real(0.15, 1, 0.6),
    "subsample": Real(0.6, 1, 1),
    "reg_lambda": Real(0.01, 20, 1, log=True),
    "max_bin": Choice((255, 63)),
    "extra_trees": Choice((False, True)),
    "categories": Choice(("native", "one-hot")),
}
# The loss "own" is the problem's. "huber" suits outliers, "poisson" counts, and "tweedie" amounts that are often 0.
_RANGES_FOR_NUMBERS = _RANGES | RESHAPED | {"loss": Choice(("own", "huber", "poisson", "tweedie"))}
LIGHTGBM = (
    Operator("LightGBM", "e", boost_classes, _RANGES, CLASSIFICATION, has_rounds=True),
    Operator("LightGBM", "e", boost_numbers, _RANGES_FOR_NUMBERS, REGRESSION, has_rounds=True),
)
