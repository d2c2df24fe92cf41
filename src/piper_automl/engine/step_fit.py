"""Fitting one step on folds. It knows no store and no process, so an exported script runs it too."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from piper_automl.engine.graph import Node
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fidelity, Job, Operator
from piper_automl.operators.pipeline import SEED
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored
from piper_automl.validation.folds import FoldPlan

# The best number of rounds grows about as this power of the training rows.
_GROWTH_OF_ROUNDS, _LEAST_MORE_ROUNDS = 0.45, 1.1
_ROWS_FOR_A_USUAL_OUTPUT = 100


@stored("calibrated")
@dataclass(frozen=True)
class Calibrated:
    model: Any
    calibration: Any

    def output(self, features: Features) -> np.ndarray:
        return self.calibration(self.model.output(features))


@dataclass(frozen=True)
class Settled:
    """What validation rows have settled for a step, which a fit without any takes over."""

    rounds: int | None = None
    calibration: Any = None

    @classmethod
    def of(cls, model: Any, training_rows: int | None = None) -> "Settled":
        """From one of an earlier fit's models. With `training_rows`, the rounds suit so many."""
        plain = uncalibrated(model)
        rounds = getattr(plain, "rounds", None)
        if rounds and training_rows:
            rounds = round(rounds * more_rounds(training_rows / (plain.training_rows or training_rows)))
        return cls(rounds, None if plain is model else model.calibration)

    @classmethod
    def for_table(cls, models: Sequence[Any], rows: int | None) -> "Settled":
        """From the models of all folds. With `rows`, the rounds suit the same folds of a table of so many."""
        settled, before = cls.of(models[0]), getattr(uncalibrated(models[0]), "training_rows", None)
        if not (settled.rounds and rows and before):
            return settled
        growth = rows * ((len(models) - 1) / len(models) or 1) / before
        return replace(settled, rounds=max(round(settled.rounds * growth**_GROWTH_OF_ROUNDS), 1))


@dataclass(frozen=True)
class StepInPlan:
    """A step's part in one plan of folds. `read` gives its input for all the plan's rows, which may be large."""

    plan: FoldPlan
    read: Callable[[], Examples]


@dataclass(frozen=True)
class FittedStep:
    """The models that serve new rows, and an output for each row of the plan."""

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
    settled: Settled | None = None,
    earlier: Sequence[Any] = (),
) -> list[FittedStep]:
    """In several plans at once, whose folds then share one calibration and one number of rounds.

    Unless the step is a plain transformer, no row's output comes from a model that was trained on it.
    """
    validated: list[tuple[np.ndarray, np.ndarray | None]] = []
    baselines, is_learner = np.zeros(problem.outputs), node.is_learner

    def folds() -> Iterator[tuple[Examples, Examples]]:
        for part in parts:
            examples = part.read()
            examples = replace(examples, target=np.zeros(len(examples))) if node.role == "transformer" else examples
            for train_rows, other_rows in part.plan.folds_for(node.role):
                train, others = examples.to_train_on(train_rows), examples.take(other_rows)
                if not len(train):
                    raise ValueError("every training row of a fold has weight 0")
                if is_learner and len(others):
                    baselines[:] += len(others) * problem.baseline(train.target, train.weights)
                    validated.append((others.target, others.weights))
                yield train, others

    def all_training() -> Features:
        return parts[0].read().features.take(parts[0].plan.fitted)

    seed, fidelity = (seed + node.step.count(SEED, 0)) % 2**32, Fidelity(seconds, settled.rounds if settled else None)
    earlier = [*map(uncalibrated, earlier)]
    fits = operator.fit(Job(node.step.own_parameters, folds(), problem, seed, fidelity, earlier, all_training))
    if not all(np.isfinite(output.data if issparse(output) else output).all() for output in fits.outputs):
        raise NotFinite(f"{operator.name} emitted NaN or infinity")
    calibration = settled.calibration if settled else None
    if not settled and validated and (operator.is_calibrated or problem.calibrates_every_learner):
        targets, weights = zip(*validated, strict=True)
        truth = np.concatenate(targets), None if weights[0] is None else np.concatenate(weights)
        calibration = problem.learn_calibration(np.vstack(fits.outputs), *truth, baselines, parts[0].plan.in_time)
    if calibration:
        fits = replace(
            fits,
            models=[Calibrated(each, calibration) for each in fits.models],
            outputs=list(map(calibration, fits.outputs)),
        )
    by_fold = zip(fits.models, fits.outputs, strict=True)
    gathered = [_gathered(node, part, [next(by_fold) for _ in part.plan.folds_for(node.role)]) for part in parts]
    return [
        FittedStep(models, problem.bounded(output) if is_learner else output, fits.was_cut_short)
        for models, output in gathered
    ]


class NotFinite(ValueError):
    pass


def _gathered(node: Node, part: StepInPlan, by_fold: list[tuple[Any, np.ndarray]]) -> tuple[list[Any], np.ndarray]:
    """One plan's models and output. Nothing reads a last step's output for rows that it does not validate."""
    if node.role == "transformer":
        return [by_fold[0][0]], by_fold[0][1]
    plan, models = part.plan, list[Any]()
    output, is_done = np.zeros((len(plan.rows), by_fold[0][1].shape[1])), np.zeros(len(plan.rows), bool)
    for (_, rows), (model, own) in zip(plan.folds_for(node.role), by_fold, strict=True):
        # A maker that only screens has one model for all folds.
        models = [*(each for each in models if each is not model), model] if len(rows) else [model]
        output[rows], is_done[rows] = own, True
    if node.role != "final" and not is_done.all():
        features = part.read().features
        if len(plan.new):
            output[plan.new], is_done[plan.new] = mean_output(models, features.take(plan.new)), True
        # The earliest rows of a table in time have no earlier ones to learn from.
        if not is_done.all():
            some = plan.fitted[:: 1 + len(plan.fitted) // _ROWS_FOR_A_USUAL_OUTPUT]
            output[~is_done] = mean_output(models, features.take(some)).mean(axis=0)
        if not np.isfinite(output).all():
            raise NotFinite(f"{node.step.operator} emitted NaN or infinity")
    return models, output


def mean_output(models: Sequence[Any], features: Features) -> np.ndarray:
    """What the fold models say together."""
    return (
        models[0].output(features) if len(models) == 1 else np.mean([each.output(features) for each in models], axis=0)
    )


def uncalibrated(model: Any) -> Any:
    return model.model if isinstance(model, Calibrated) else model


def more_rounds(growth_of_rows: float) -> float:
    """The rounds of a refit, as a multiple of those that were best in validation."""
    return max(growth_of_rows**_GROWTH_OF_ROUNDS, _LEAST_MORE_ROUNDS)
