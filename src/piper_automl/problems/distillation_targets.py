"""The targets on which one model learns to predict what another does, as in distillation."""

from dataclasses import dataclass, replace

import numpy as np

from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression

# A row is repeated for each of its classes, so only the likeliest few count, and none that is all but impossible.
_MOST_CLASSES_OF_A_ROW = 3
_LEAST_PROBABILITY = 0.005


@dataclass(frozen=True)
class DistillationTargets:
    """A target and a weight for each of the `rows`, which may repeat, and the `problem` of learning them."""

    problem: Problem
    rows: np.ndarray
    target: np.ndarray
    weights: np.ndarray | None


def distillation_targets(problem: Problem, predictions: np.ndarray) -> DistillationTargets:
    """A number is learned as it is. A row is learned once for each likely class, weighted by its probability."""
    if isinstance(problem, Regression):
        return DistillationTargets(
            replace(problem, quantile=None), np.arange(len(predictions)), predictions[:, 0], None
        )
    least = np.sort(predictions, axis=1)[:, -min(_MOST_CLASSES_OF_A_ROW, problem.outputs), None]
    rows, classes = np.nonzero(
        predictions >= np.minimum(least.clip(_LEAST_PROBABILITY), predictions.max(axis=1)[:, None])
    )
    return DistillationTargets(problem, rows, classes, predictions[rows, classes] / predictions[rows, classes].mean())


def target_behind(problem: Problem, predictions: np.ndarray) -> np.ndarray:
    """Return the target of the rows, given predictions that are right."""
    return predictions[:, 0] if isinstance(problem, Regression) else predictions.argmax(axis=1)


def expected_squared_error(problem: Problem, predictions: np.ndarray, loss: float) -> float:
    """Estimate it, summed over the outputs, for a model with these predictions and that validation loss."""
    if isinstance(problem, Regression):
        return loss if problem.quantile is None else 2 * loss**2
    return float(1 - (predictions**2).sum(axis=1).mean())


def loss_per_squared_error(problem: Problem) -> float:
    """Say by how many percent the loss rises with each percent of the squared error.

    A root rises half as fast. On the panel, the log loss and 1 - AUC rise two or three times as fast.
    """
    return 0.5 if isinstance(problem, Regression) else 2.5
