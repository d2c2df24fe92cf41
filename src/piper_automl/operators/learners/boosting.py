"""LightGBM, on all folds at once."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.boosted_trees import BoostedTrees, Codes, as_predictions
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.learners.rounds import Schedule, train_together
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Fits, Job, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Kind

# Left to itself, LightGBM times two ways of building histograms, and a seed would not repeat.
_FIXED = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True, "bagging_freq": 1}
_FOR_CATEGORIES = {"min_data_per_group": 20, "cat_smooth": 20}
_OUR_PARAMETERS = ("categories", "target", "loss")
_ROUNDS_WITHOUT_VALIDATION = 100
_ROUNDS_BETWEEN_LOOKS = 5
_LEAST_HUBER_WIDTH = 0.05


@dataclass(frozen=True)
class _FoldInProgress:
    """`target` and `weights` are the validation rows'. Only a number has a `reshaping`."""

    booster: lightgbm.Booster
    recoding: Codes | None
    reshaping: Reshaping | None
    target: np.ndarray
    weights: np.ndarray
    problem: Problem

    def advance(self) -> None:
        self.booster.update()

    def look(self) -> tuple[float, np.ndarray]:
        raw = self._raw_predictions()
        return self._total_loss(raw), raw

    def _raw_predictions(self) -> np.ndarray:
        """LightGBM keeps them up to date, and shows them only to a metric. Predicting anew adds up to a third."""
        shown = []

        def metric(raw: np.ndarray, _: lightgbm.Dataset) -> list[Any]:
            shown.append(raw.copy())
            return []

        self.booster.eval_valid(metric)
        return shown[0] if shown else np.empty(0)

    def _total_loss(self, raw: np.ndarray) -> float:
        """Of a number, in the shape in which it is learned."""
        if not self.weights.any():
            return 0
        predictions = as_predictions(raw, self.reshaping and Reshaping())
        return self.problem.loss(predictions, self.target, self.weights) * self.weights.sum()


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
    stop_at, earlier = time.monotonic() + job.fidelity.seconds, iter(job.earlier)
    folds = [_start(job, train, valid, objective, next(earlier, None)) for train, valid in job.folds]
    patience, done = 10 + 1 / float(job.parameters["learning_rate"]), folds[0].booster.current_iteration()
    schedule = Schedule(patience, _ROUNDS_BETWEEN_LOOKS, _ROUNDS_WITHOUT_VALIDATION, done)
    stop = train_together(folds, schedule, job, stop_at)
    outputs = [
        as_predictions(raw, fold.reshaping) if len(raw) else np.empty((0, job.problem.outputs))
        for fold, raw in zip(folds, stop.states, strict=True)
    ]
    models = [BoostedTrees(fold.booster, stop.rounds, fold.recoding, fold.reshaping) for fold in folds]
    return Fits(models, outputs, stop.was_cut_short)


def _start(
    job: Job, train: Examples, valid: Examples, objective: _Objective, earlier: BoostedTrees | None
) -> _FoldInProgress:
    settings, reshaping = objective(job, train)
    reshaping = earlier.reshaping if earlier else reshaping
    settings = settings | {"seed": job.seed % 2**31, **_FIXED}
    settings |= {name: value for name, value in job.parameters.items() if name not in _OUR_PARAMETERS}
    # A leaf must be able to split off on a small table, and a sample of its rows must hold some.
    settings["min_child_samples"] = min(settings["min_child_samples"], 1 + len(train) // 10)
    settings["subsample"] = settings["subsample"] if len(train) > 20 else 1
    placed = zip(train.features.blocks, train.features.starts, strict=True)
    spans = [(start, start + block.indicators) for block, start in placed if block.kind == Kind.CATEGORY]
    spans = spans if job.parameters["categories"] == "native" else []
    recoding = Codes(spans, train.features.dense.shape[1]) if spans else None
    settings |= _FOR_CATEGORIES if spans else {}

    def arrays(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        dense, target = examples.features.dense, examples.target
        target = reshaping.forward(target) if reshaping else target
        # An earlier fit's reshaping knew fewer rows.
        target = target.clip(0) if examples is train and settings["objective"] in ("poisson", "tweedie") else target
        return recoding.transform(dense) if recoding else dense, target

    data = lightgbm.Dataset(
        *arrays(train), weight=train.weights, categorical_feature=list(range(len(spans))), params=settings
    )
    settings, (dense, target) = settings | {"metric": "None"}, arrays(valid)
    if earlier:  # Only this way of making a booster takes over another's trees. It has to add a round.
        booster = lightgbm.train(settings, data, 1, init_model=earlier.booster, keep_training_booster=True)
    else:
        booster = lightgbm.Booster(settings, data)
    if len(valid):
        booster.add_valid(data.create_valid(dense, target, valid.weights), "validation")
    return _FoldInProgress(booster, recoding, reshaping, target, valid.weights_or_ones, job.problem)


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
    Operator("LightGBM", "e", boost_classes, _RANGES, CLASSIFICATION, has_rounds=True, family="boosting"),
    Operator("LightGBM", "e", boost_numbers, _RANGES_FOR_NUMBERS, REGRESSION, has_rounds=True, family="boosting"),
)
