"""Fitting one step on the folds of a plan, and calibrating it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from piper_automl.engine.graph import Node, Role
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fidelity, Job, Operator
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored
from piper_automl.validation.folds import FoldPlan

# The best number of rounds grows about as this power of the training rows.
GROWTH_OF_ROUNDS = 0.45
# A final fit has the validation rows too, so it takes a few more rounds even where they add little.
_LEAST_MORE_ROUNDS = 1.1
# The mean output only fills in for rows that no model can predict, so a small sample is enough for it.
_ROWS_FOR_A_MEAN_OUTPUT = 100
# With more outputs than this, predictions take more memory than most tables, so they are kept in single precision.
# The tables of the paper's labels have fewer, and must keep their results.
_MOST_OUTPUTS_IN_DOUBLE_PRECISION = 32


class NotFinite(ValueError):
    def __init__(self, operator: str) -> None:
        super().__init__(f"{operator} emitted NaN or infinity")


@stored("calibrated")
@dataclass(frozen=True)
class Calibrated:
    """A fitted learner whose predictions are corrected."""

    model: Any
    calibration: Any

    def output(self, features: Features) -> np.ndarray:
        return self.calibration(self.model.output(features))


@dataclass(frozen=True)
class ValidatedSettings:
    """What validation rows have decided for a step. A fit that has no such rows takes these values over."""

    rounds: int | None = None
    calibration: Any = None

    @classmethod
    def of(cls, model: Any) -> "ValidatedSettings":
        """Take the values from one of an earlier fit's models."""
        calibration = model.calibration if isinstance(model, Calibrated) else None
        return cls(getattr(uncalibrated(model), "rounds", None), calibration)

    @classmethod
    def for_final_fit(cls, model: Any, training_rows: int) -> "ValidatedSettings":
        """Take the values from a validated model, with as many more rounds as suit so many training rows."""
        settled = cls.of(model)
        if not settled.rounds:
            return settled
        growth = training_rows / (uncalibrated(model).training_rows or training_rows)
        return replace(settled, rounds=round(settled.rounds * more_rounds(growth)))


@dataclass(frozen=True)
class StepInPlan:
    """A step's work in one plan of folds. Its input may be large, so `read` gives it only when it is needed."""

    plan: FoldPlan
    read: Callable[[], Examples]


@dataclass(frozen=True)
class FittedStep:
    """The models that serve new rows, and an output for each row of the plan.

    A last step in a plan that scores only some rows has an output for those alone, in the order of `plan.scored`.
    """

    models: list[Any]
    output: np.ndarray
    was_cut_short: bool


def fit_step(
    operator: Operator,
    node: Node,
    parts: Sequence[StepInPlan],
    problem: Problem,
    seed: int,
    seconds: float = math.inf,
    settled: ValidatedSettings | None = None,
    earlier: Sequence[Any] = (),
) -> list[FittedStep]:
    """Fit a step in several plans at once, whose folds then share one calibration and one number of rounds.

    If the step reads the target, no row's output comes from a model that was trained on that row.
    """
    held_out = _HeldOutRows(problem)

    def folds() -> Iterator[tuple[Examples, Examples]]:
        for part in parts:
            examples = part.read()
            if node.role is Role.TRANSFORMER:
                examples = replace(examples, target=np.zeros(len(examples)))
            for train_rows, other_rows in node.role.folds_in(part.plan):
                train = examples.to_train_on(train_rows)
                others = examples.take(other_rows)
                if not len(train):
                    raise ValueError("every training row of a fold has weight 0")
                if node.is_learner and len(others):
                    held_out.add(train, others)
                yield train, others

    def all_training() -> Features:
        return parts[0].read().features.take(parts[0].plan.fitted)

    job = Job(
        parameters=node.step.arguments,
        folds=folds(),
        problem=problem,
        seed=(seed + node.step.seed_offset) % 2**32,
        fidelity=Fidelity(seconds, settled.rounds if settled else None),
        earlier=[uncalibrated(model) for model in earlier],
        all_training=all_training,
    )
    fits = operator.fit(job)
    if not all(np.isfinite(output.data if issparse(output) else output).all() for output in fits.outputs):
        raise NotFinite(operator.name)
    calibration = None
    if settled:
        calibration = settled.calibration
    elif held_out.targets and (operator.is_calibrated or problem.calibrates_every_learner):
        calibration = held_out.calibration_for(fits.outputs, parts[0].plan.in_time)

    # Each fold's output is calibrated, copied into place and let go of in turn, which matters with many outputs.
    def finished() -> Iterator[tuple[Any, np.ndarray]]:
        for model in fits.models:
            output = fits.outputs.pop(0)
            if calibration:
                model = Calibrated(model, calibration)
                output = calibration(output)
            yield model, output

    by_fold = finished()
    gathered = (_gathered(node, part, by_fold, problem) for part in parts)
    return [FittedStep(models, output, fits.was_cut_short) for models, output in gathered]


class _HeldOutRows:
    """The rows that a learner's folds predict, from which its calibration is learned."""

    def __init__(self, problem: Problem) -> None:
        self.targets: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._problem = problem
        self._sum_of_baselines = np.zeros(problem.outputs)

    def add(self, train: Examples, held_out: Examples) -> None:
        self.targets.append(held_out.target)
        if held_out.weights is not None:
            self._weights.append(held_out.weights)
        self._sum_of_baselines += len(held_out) * self._problem.baseline(train.target, train.weights)

    def calibration_for(self, by_fold: list[np.ndarray], in_time: bool) -> Any:
        predictions = np.vstack(by_fold, dtype=_type_of_predictions(self._problem))
        target = np.concatenate(self.targets)
        weights = np.concatenate(self._weights) if self._weights else None
        return self._problem.learn_calibration(predictions, target, weights, self._sum_of_baselines, in_time)


def _gathered(
    node: Node, part: StepInPlan, by_fold: Iterator[tuple[Any, np.ndarray]], problem: Problem
) -> tuple[list[Any], np.ndarray]:
    """Take one plan's folds from `by_fold`, and return the plan's models and its output."""
    if node.role is Role.TRANSFORMER:
        model, output = next(by_fold)
        return [model], output
    plan = part.plan
    is_final = node.role is Role.FINAL_LEARNER
    keeps_scored_rows_only = is_final and 0 < len(plan.scored) < len(plan.rows)
    bounded = problem.bounded if node.is_learner else np.asarray
    models: list[Any] = []
    output = np.empty(0)
    has_output = np.zeros(len(plan.scored if keeps_scored_rows_only else plan.rows), bool)
    for _, rows in node.role.folds_in(plan):
        model, fold_output = next(by_fold)
        if not models:
            dtype = _type_of_predictions(problem) if node.is_learner else np.result_type(fold_output, np.float32)
            output = np.zeros((len(has_output), fold_output.shape[1]), dtype)
        if not len(rows):  # This model was trained on all rows, so it serves new rows alone.
            models = [model]
            continue
        if not any(model is each for each in models):  # A step that only selects columns has one model for all folds.
            models.append(model)
        places = has_output.sum() + np.arange(len(rows)) if keeps_scored_rows_only else rows
        output[places] = bounded(fold_output)
        has_output[places] = True
    # Nothing reads a last step's output for the rows that it does not validate.
    if not is_final and not has_output.all():
        _fill_in(output, has_output, models, part, bounded)
        if not np.isfinite(output).all():
            raise NotFinite(node.step.operator)
    return models, output


def _type_of_predictions(problem: Problem) -> np.dtype:
    return np.dtype(np.float32 if problem.outputs > _MOST_OUTPUTS_IN_DOUBLE_PRECISION else np.float64)


def _fill_in(
    output: np.ndarray,
    has_output: np.ndarray,
    models: list[Any],
    part: StepInPlan,
    bounded: Callable[[np.ndarray], np.ndarray],
) -> None:
    """Give an output to the rows that are in no inner fold."""
    plan = part.plan
    features = part.read().features
    if len(plan.new):
        output[plan.new] = bounded(mean_output(models, features.take(plan.new)))
        has_output[plan.new] = True
    # The earliest rows of a table in time have no earlier ones to learn from.
    if not has_output.all():
        sample = plan.fitted[:: 1 + len(plan.fitted) // _ROWS_FOR_A_MEAN_OUTPUT]
        output[~has_output] = bounded(mean_output(models, features.take(sample)).mean(axis=0, keepdims=True))


def mean_output(models: Sequence[Any], features: Features) -> np.ndarray:
    """Return the mean of the fold models' outputs."""
    if len(models) == 1:
        return models[0].output(features)
    return np.mean([each.output(features) for each in models], axis=0, dtype=float)


def uncalibrated(model: Any) -> Any:
    return model.model if isinstance(model, Calibrated) else model


def more_rounds(growth_of_rows: float) -> float:
    """Return the rounds of a final fit, as a multiple of those that were best in validation."""
    return max(growth_of_rows**GROWTH_OF_ROUNDS, _LEAST_MORE_ROUNDS)
