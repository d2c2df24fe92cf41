"""LightGBM, on all folds at once."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.bins import BinnedFold
from piper_automl.operators.learners.boosted_trees import (
    OBJECTIVES_OF_COUNTS,
    BoostedTrees,
    as_predictions,
    with_earlier_trees,
)
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.learners.rounds import Schedule, train_together
from piper_automl.operators.learners.tree_inputs import TreeInputs
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Fits, Job, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.problems.exposure import Deviance

# Left to itself, LightGBM times two ways of building histograms, and a seed would not repeat.
_FIXED = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}
# A split that may choose many of hundreds of categories learns their noise, so it gets few, and a strong penalty.
_FOR_SETS_OF_CATEGORIES = {"min_data_per_group": 20, "cat_smooth": 20, "max_cat_threshold": 8, "cat_l2": 30}
# Each split sets one category apart, as it would on one-hot columns, however many categories there are.
_FOR_SINGLE_CATEGORIES = {"max_cat_to_onehot": 2**30}
_OUR_PARAMETERS = ("categories", "target", "loss")
# This is LightGBM's own default.
_ROUNDS_WITHOUT_VALIDATION = 100
# Scoring the validation rows costs a good part of a round, and the best round is never that sharply defined.
_ROUNDS_BETWEEN_LOOKS = 5
# A round grows a tree for each class, and a tree takes a few kilobytes, so hundreds of classes would fill the memory.
_MOST_TREES = 30_000
# If most rows have one target, its median deviation is 0, and Huber's loss would have no slope to learn from.
_LEAST_HUBER_WIDTH = 0.05
# A leaf must be able to split off on a small table, and a sample of its rows must hold some.
_FEWEST_POSSIBLE_LEAVES, _FEWEST_ROWS_TO_SAMPLE = 10, 21

# From a job and a fold's training rows, it gives LightGBM's settings of the objective and how the target is reshaped.
_Objective = Callable[[Job, Examples], tuple[dict[str, Any], Reshaping | None]]


class _BoostingFold:
    """One fold's booster while it trains. It adds trees to those of an `earlier` model, if there is one."""

    def __init__(
        self, job: Job, train: Examples, valid: Examples, objective: _Objective, earlier: BoostedTrees | None
    ) -> None:
        import lightgbm

        settings, reshaping = objective(job, train)
        self.reshaping = earlier.reshaping if earlier else reshaping
        self.weights = valid.weights_or_ones
        self.earlier = earlier
        self._problem = job.problem
        self._target = self._reshaped(valid.target)
        self._training_rows = len(train)

        max_bin = int(job.parameters["max_bin"])
        if earlier:  # The earlier trees' scores go into the datasets, so no other trial can use those.
            bins = BinnedFold.of(train, valid, max_bin, earlier.inputs)
            for dataset, rows in ((bins.training, train), (bins.validation, valid)):
                if dataset:
                    dataset.set_init_score(earlier.scores(rows.features, are_raw=True))
        else:
            bins = BinnedFold.shared(train, valid, max_bin)
        self._inputs = bins.inputs
        target = self._reshaped(train.target)
        # An earlier model's reshaping knew fewer rows, and may make some counts negative.
        bins.training.set_label(target.clip(0) if settings["objective"] in OBJECTIVES_OF_COUNTS else target)
        settings = _settings(job, len(train)) | settings | _monotone_settings(bins.inputs, train)
        self._booster = lightgbm.Booster(settings, bins.training)
        if bins.validation:
            self._booster.add_valid(bins.validation, "validation")
        # LightGBM does not count a round that finds no split, so its iterations can fall behind our rounds.
        self._iterations_by_round = [0]

    def advance(self) -> None:
        self._booster.update()
        self._iterations_by_round.append(self._booster.current_iteration())

    def look(self) -> tuple[float, np.ndarray]:
        """A regressor's loss is that of the target in the shape in which it is learned."""
        scores = self._validation_scores()
        if not self.weights.any():
            return 0, scores
        unchanged = Reshaping() if self.reshaping else None
        predictions = as_predictions(scores, unchanged)
        return self._problem.loss(predictions, self._target, self.weights) * self.weights.sum(), scores

    def finish(self, rounds: int) -> BoostedTrees:
        """Return the model of so many rounds, and free the booster, which holds several numbers a row and class."""
        own_rounds = max(rounds - (self.earlier.rounds if self.earlier else 0), 0)
        text = self._booster.model_to_string(num_iteration=self._iterations_by_round[own_rounds])
        del self._booster
        text = with_earlier_trees(self.earlier.text, text) if self.earlier else text
        return BoostedTrees(text, rounds, self._training_rows, self._inputs, self.reshaping)

    def _reshaped(self, target: np.ndarray) -> np.ndarray:
        return self.reshaping.forward(target) if self.reshaping else target

    def _validation_scores(self) -> np.ndarray:
        """LightGBM keeps them up to date, and shows them only to a metric. Predicting anew adds up to a third."""
        shown = []

        def metric(scores: np.ndarray, _: object) -> list[Any]:
            shown.append(scores.copy())
            return []

        self._booster.eval_valid(metric)
        return shown[0] if shown else np.empty(0)


def fit_classifier(job: Job) -> Fits:
    count = job.problem.outputs
    objective = {"objective": "multiclass", "num_class": count} if count > 2 else {"objective": "binary"}
    return _boost(job, lambda *_: (objective, None))


def fit_regressor(job: Job) -> Fits:
    return _boost(job, _objective_of_regressor)


def _objective_of_regressor(job: Job, train: Examples) -> tuple[dict[str, Any], Reshaping]:
    if isinstance(job.problem, Deviance):
        # LightGBM refuses the deviance of a fold without any event.
        return _settings_for_rates(job, job.problem) if train.target.any() else {"objective": "regression"}, Reshaping()
    loss = job.parameters["loss"]
    quantile = job.problem.quantile
    # LightGBM cannot constrain a quantile. Huber's loss is near the median's, and calibration moves it to the quantile.
    if quantile is not None and loss == "own" and train.features.directions.any():
        loss = "huber"
    if loss in OBJECTIVES_OF_COUNTS and np.ptp(train.target):
        return {"objective": loss}, Reshaping.of("counts", train.target, job.problem)
    reshaping = Reshaping.of(str(job.parameters["target"]), train.target, job.problem)
    if loss == "huber":
        reshaped = reshaping.forward(train.target)
        width = max(float(np.median(np.abs(reshaped - np.median(reshaped)))), _LEAST_HUBER_WIDTH)
        return {"objective": "huber", "alpha": width}, reshaping
    return {"objective": "regression"} if quantile is None else {"objective": "quantile", "alpha": quantile}, reshaping


def _settings_for_rates(job: Job, problem: Deviance) -> dict[str, Any]:
    """Where events are rare, a row tells little. So a leaf's penalty and its least size grow with the dispersion."""
    objective = {1.0: "poisson", 2.0: "gamma"}.get(problem.power, "tweedie")
    rows_to_tell = max(problem.dispersion, 1)
    return {
        "objective": objective,
        "reg_lambda": job.parameters["reg_lambda"] * rows_to_tell,
        "min_sum_hessian_in_leaf": rows_to_tell * job.parameters["min_child_samples"] / 10,
    } | ({"tweedie_variance_power": problem.power} if objective == "tweedie" else {})


def _monotone_settings(inputs: TreeInputs, train: Examples) -> dict[str, Any]:
    directions = inputs.directions(train.features)
    if not directions.any():
        return {}
    return {"monotone_constraints": directions.tolist(), "monotone_constraints_method": "basic", "linear_tree": False}


def _settings(job: Job, rows: int) -> dict[str, Any]:
    settings: dict[str, Any] = _FIXED | {"seed": job.seed % 2**31, "metric": "None", "bagging_freq": 1}
    settings |= {name: value for name, value in job.parameters.items() if name not in _OUR_PARAMETERS}
    settings["min_child_samples"] = min(settings["min_child_samples"], 1 + rows // _FEWEST_POSSIBLE_LEAVES)
    if rows < _FEWEST_ROWS_TO_SAMPLE:
        settings["subsample"] = 1
    # Extra trees try one random split of a column, and one random category among many would hardly ever gain.
    splits_single_categories = job.parameters["categories"] == "one-hot" and not job.parameters["extra_trees"]
    return settings | (_FOR_SINGLE_CATEGORIES if splits_single_categories else _FOR_SETS_OF_CATEGORIES)


def _boost(job: Job, objective: _Objective) -> Fits:
    stop_at = time.monotonic() + job.fidelity.seconds
    # Trees from a run folder of format 2 read other columns, so training starts afresh after them.
    earlier = iter(model for model in job.earlier if model.inputs)
    folds = [_BoostingFold(job, train, valid, objective, next(earlier, None)) for train, valid in job.folds]
    # A lower learning rate needs more rounds to show a gain.
    patience = 10 + 1 / float(job.parameters["learning_rate"])
    done = folds[0].earlier.rounds if folds[0].earlier else 0
    most = max(_MOST_TREES // job.problem.outputs, done + _ROUNDS_WITHOUT_VALIDATION)
    schedule = Schedule(patience, _ROUNDS_BETWEEN_LOOKS, _ROUNDS_WITHOUT_VALIDATION, done, most)
    stop = train_together(folds, schedule, job, stop_at)
    models = [fold.finish(stop.rounds) for fold in folds]
    outputs = [
        as_predictions(scores, fold.reshaping) if len(scores) else np.empty((0, job.problem.outputs))
        for fold, scores in zip(folds, stop.states, strict=True)
    ]
    return Fits(models, outputs, stop.was_cut_short)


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
_REGRESSION_RANGES = _RANGES | RESHAPED | {"loss": Choice(("own", "huber", "poisson", "tweedie"))}
_TRAITS: dict[str, Any] = {"family": "boosting", "has_rounds": True, "obeys_monotone": True, "fits_deviance": True}
LIGHTGBM = (
    Operator("LightGBM", "e", fit_classifier, _RANGES, CLASSIFICATION, **_TRAITS),
    Operator(
        "LightGBM", "e", fit_regressor, _REGRESSION_RANGES, REGRESSION, loss_parameters=(*RESHAPED, "loss"), **_TRAITS
    ),
)
