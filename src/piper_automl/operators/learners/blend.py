"""The last step of an ensemble: a weighted mean of its members' predictions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import Fits, Job, Operator
from piper_automl.operators.pipeline import Step
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored

# So many rows show what a change of weights costs, and add little to the model's file.
_MOST_ROWS_OF_ERRORS = 4000
# People read the weights in a step, on the leaderboard and in an exported script.
_DECIMALS = 4


@stored("blend")
@dataclass(frozen=True)
class Blend(FittedOperator):
    """`errors` has each member's loss inputs for some validation rows, from which any other blend's loss follows.

    `rows_of_errors` are the positions of those rows in the table, and `first_fold` those that the first fold held out.
    """

    weights: np.ndarray
    errors: np.ndarray | None = None
    weights_of_errors: np.ndarray | None = None
    rows_of_errors: np.ndarray | None = None
    first_fold: np.ndarray | None = None

    def validated(
        self,
        predictions: Iterable[np.ndarray],
        problem: Problem,
        target: np.ndarray,
        weights: np.ndarray | None,
        positions: np.ndarray,
    ) -> "Blend":
        """Add the errors of the members' predictions. The validation rows have those `positions` in the table."""
        if problem.exposure is not None:  # A deviance does not follow from one number a row, as these errors must.
            return self
        rows = np.arange(len(target)) if weights is None else np.flatnonzero(weights)
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS_OF_ERRORS]
        errors = np.array([problem.loss_inputs(each[rows], target[rows]) for each in predictions], np.float32)
        # The folds follow one another, each in the table's order.
        first_fold = np.split(positions, np.flatnonzero(np.diff(positions) < 0)[:1] + 1)[0]
        return replace(
            self,
            errors=errors,
            weights_of_errors=None if weights is None else weights[rows],
            rows_of_errors=positions[rows],
            first_fold=first_fold if len(first_fold) <= _MOST_ROWS_OF_ERRORS else None,
        )

    def rows_trained_on(self, count: int, table_rows: int) -> np.ndarray | None:
        """The positions of the `count` rows that a member's first model was trained on, or None if they are unknown."""
        if count == table_rows:
            return np.arange(table_rows)
        if self.first_fold is not None and count == table_rows - len(self.first_fold):
            return np.setdiff1d(np.arange(table_rows), self.first_fold)
        return None

    @property
    def step(self) -> Step:
        return Step.of("Blend", {"weights": tuple(round(float(weight), _DECIMALS) for weight in self.weights)})

    def output(self, features: Features) -> np.ndarray:
        """The features are the members' predictions side by side."""
        by_member = features.dense.reshape(len(features), len(self.weights), features.width // len(self.weights))
        return np.einsum("m,rmo->ro", self.weights, by_member)

    def onnx(self, features: GraphFeatures) -> Any:
        return features.dense @ np.kron(self.weights[:, None], np.eye(features.width // len(self.weights)))

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(5, 0.004 * features.width)

    def without_traces(self) -> Self:
        return type(self)(self.weights)


def weights_of(step: Step) -> tuple[float, ...]:
    """The weights of a blend's step. Any other step has none."""
    return tuple(step.arguments.get("weights", ())) if step.operator == BLEND.name else ()


def fit_blend(job: Job) -> Fits:
    weights = np.array(job.parameters["weights"], float)
    return job.fit_each(lambda _: Blend(weights / weights.sum()))


BLEND = Operator("Blend", "e", fit_blend, family="blend", obeys_monotone=True, fits_deviance=True)
