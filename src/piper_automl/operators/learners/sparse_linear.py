"""A linear model that takes sparse columns as they are, such as those of words and of all levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from piper_automl.operators.design_matrix import DesignMatrix, entries_a_row
from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, CostEstimate, Fits, Fitted, Job, Operator
from piper_automl.operators.ranges import Range, Real
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

_MOST_NEWTON_STEPS, _TOLERANCE = 8, 1e-4
_LOGIT_OF_AN_UNSEEN_CLASS = -1e4
_MOST_WEIGHTS = 2_000_000
# With errors of about half the target's spread, the same `freedom` then suits numbers and classes.
_RIDGE = 3


@stored("sparse linear")
@dataclass(frozen=True)
class SparseLinear:
    """`weights` has a row for each of the design's `columns`, or for all. Only a number has a `reshaping`."""

    design: DesignMatrix
    columns: np.ndarray | None
    weights: np.ndarray
    intercepts: np.ndarray
    reshaping: Reshaping | None = None

    def output(self, features: Features) -> np.ndarray:
        weights, width = self._precise_weights, len(self.design.centres)
        if self.columns is not None:
            scores = self.design(features)[:, self.columns] @ weights
        else:
            scores = self.design.scaled(features.unsketched) @ weights[:width] if width else 0
            scores = scores if features.sparse is None else scores + features.sparse @ weights[width:]
        scores = scores + self.intercepts
        return self.reshaping.backward(scores) if self.reshaping else softmax(scores, axis=1)

    @cached_property
    def _precise_weights(self) -> np.ndarray:
        """In double precision, a row's result does not depend on the order in which its terms are summed."""
        return self.weights.astype(float)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_precise_weights"}


def fit_to_classes(job: Job) -> Fits:
    def fit(train: Examples) -> Fitted:
        if not np.ptp(train.target):
            return Constant.of(job.problem, train)
        matrix = (design := DesignMatrix.of(train.features))(train.features)
        columns, most = None, _MOST_WEIGHTS // job.problem.outputs
        if matrix.shape[1] > most:
            columns = np.sort(np.argsort(-np.bincount(matrix.indices), kind="stable")[:most])
            matrix = matrix[:, columns]
        model = LogisticRegression(
            C=job.parameters["freedom"], solver="newton-cg", max_iter=_MOST_NEWTON_STEPS, tol=_TOLERANCE
        ).fit(matrix, train.target, train.weights)
        weights = np.zeros((matrix.shape[1], job.problem.outputs), np.float32)
        intercepts = np.full(job.problem.outputs, float(_LOGIT_OF_AN_UNSEEN_CLASS))
        intercepts[model.classes_] = 0
        # Of two classes, only the second has weights.
        scored = model.classes_[-len(model.coef_) :]
        weights[:, scored], intercepts[scored] = model.coef_.T, model.intercept_
        return SparseLinear(design, columns, weights, intercepts)

    return job.fit_each(fit)


def fit_to_numbers(job: Job) -> Fits:
    def fit(train: Examples) -> Fitted:
        matrix = (design := DesignMatrix.of(train.features))(train.features)
        reshaping = Reshaping.of(str(job.parameters["target"]), train.target, job.problem)
        model = Ridge(_RIDGE / float(job.parameters["freedom"]), solver="sparse_cg", max_iter=200, tol=_TOLERANCE)
        model.fit(matrix, reshaping.forward(train.target), train.weights)
        return SparseLinear(design, None, model.coef_[:, None], np.array([float(model.intercept_)]), reshaping)

    return job.fit_each(fit)


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate((3e-6 + 1.5e-7 * entries_a_row(blocks)) * (outputs if outputs > 2 else 1))


_RANGES: dict[str, Range] = {"freedom": Real(0.05, 30, 1.5, log=True)}
SPARSE_LINEAR = (
    Operator("SparseLinear", "e", fit_to_classes, _RANGES, CLASSIFICATION, forecast=_forecast, family="linear"),
    Operator("SparseLinear", "e", fit_to_numbers, _RANGES | RESHAPED, REGRESSION, forecast=_forecast, family="linear"),
)
