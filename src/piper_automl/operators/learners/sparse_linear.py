"""A linear model that takes sparse columns as they are, such as those of words and of all categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from piper_automl.operators.design_matrix import DesignMatrix, entries_per_row
from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.generalized_linear import fit_linear
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Range, Real
from piper_automl.problems.exposure import Deviance
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import softmax
from piper_automl.utils.stored_types import stored

# The solvers stop early. Their last steps take as long as the first, and hardly change a regularized model.
_MOST_NEWTON_STEPS = 8
_TOLERANCE = 1e-4
# Its probability is 0 in double precision.
_LOGIT_OF_AN_UNSEEN_CLASS = -1e4
# The solver holds several copies of the weights. With many classes, only the fullest columns get any.
_MOST_WEIGHTS = 2_000_000
# With errors of about half the target's spread, the same `freedom` then suits regression and classification.
_RIDGE = 3


@stored("sparse linear")
@dataclass(frozen=True)
class SparseLinear(FittedOperator):
    """`weights` has a row for each of the design's `columns`, or for all. It has a `reshaping` only in regression."""

    design: DesignMatrix
    columns: np.ndarray | None
    weights: np.ndarray
    intercepts: np.ndarray
    reshaping: Reshaping | None = None

    def output(self, features: Features) -> np.ndarray:
        weights = self._precise_weights
        if self.columns is not None:
            return self._predictions([self.design(features)[:, self.columns] @ weights])
        dense_width = len(self.design.centres)
        terms = [self.design.scaled(features.unsketched) @ weights[:dense_width]] if dense_width else []
        if features.sparse is not None:
            terms.append(features.sparse @ weights[dense_width:])
        return self._predictions(terms)

    def onnx(self, features: GraphFeatures) -> Any:
        return self._predictions([self.design.times_in_onnx(features, self.weights, self.columns)])

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(50, 0.3 + 0.005 * features.width)

    def rounded(self) -> Self:
        return replace(self, reshaping=self.reshaping and self.reshaping.rounded())

    def _predictions(self, terms: list[Any]) -> Any:
        scores = sum(terms, self.intercepts)
        return self.reshaping.backward(scores) if self.reshaping else softmax(scores)

    @cached_property
    def _precise_weights(self) -> np.ndarray:
        """In double precision, a row's result does not depend on the order in which its terms are summed."""
        return self.weights.astype(float)


def _fit_classifier(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        if not np.ptp(train.target):
            return Constant.of(job.problem, train)
        if train.features.directions.any():
            return _constrained(job, train)
        design = DesignMatrix.of(train.features)
        matrix = design(train.features)
        columns = None
        most = _MOST_WEIGHTS // job.problem.outputs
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
        weights[:, scored] = model.coef_.T
        intercepts[scored] = model.intercept_
        return SparseLinear(design, columns, weights, intercepts)

    return job.fit_each(fit)


def _fit_regressor(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        if train.features.directions.any() or isinstance(job.problem, Deviance):
            return _constrained(job, train) if np.ptp(train.target) else Constant.of(job.problem, train)
        design = DesignMatrix.of(train.features)
        matrix = design(train.features)
        reshaping = Reshaping.of(job.parameters["target"], train.target, job.problem)
        model = Ridge(_RIDGE / job.parameters["freedom"], solver="sparse_cg", max_iter=200, tol=_TOLERANCE)
        model.fit(matrix, reshaping.forward(train.target), train.weights)
        return SparseLinear(design, None, model.coef_[:, None], np.array([float(model.intercept_)]), reshaping)

    return job.fit_each(fit)


def _constrained(job: Job, train: Examples) -> SparseLinear:
    """Fit what scikit-learn's solvers cannot: weights of a given sign, and rates with a penalty that suits them."""
    design = DesignMatrix.of(train.features)
    matrix = design(train.features)
    of_dense = [each for block in train.features.blocks if block.kind != Kind.SKETCH for each in block.directions]
    directions = np.pad(np.array(of_dense, int), (0, matrix.shape[1] - len(of_dense)))
    found = fit_linear(job, train, matrix, sparse.eye_array(matrix.shape[1]) / job.parameters["freedom"], directions)
    return SparseLinear(design, None, found.weights.astype(np.float32), found.intercepts, found.reshaping)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate((3e-6 + 1.5e-7 * entries_per_row(blocks)) * (outputs if outputs > 2 else 1))


_RANGES: dict[str, Range] = {"freedom": Real(0.05, 30, 1.5, log=True)}
_TRAITS: dict[str, Any] = {"family": "linear", "cost": _cost, "obeys_monotone": True, "fits_deviance": True}
SPARSE_LINEAR = (
    Operator("SparseLinear", "e", _fit_classifier, _RANGES, CLASSIFICATION, **_TRAITS),
    Operator(
        "SparseLinear", "e", _fit_regressor, _RANGES | RESHAPED, REGRESSION, loss_parameters=(*RESHAPED,), **_TRAITS
    ),
)
