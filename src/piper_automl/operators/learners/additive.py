"""A generalized additive model: a smooth curve for each number, and a weight for each category.

A curve is a sum of ramps, each of which rises from 0 to 1 between two knots. So it is monotone if their weights have
one sign, and it is flat outside the training range.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from piper_automl.operators.batches import in_batches
from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.graph_features import AnyFeatures
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.generalized_linear import fit_linear
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer, Range, Real
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.tables.rounding import rounded
from piper_automl.utils.onnx_graph.tensor import softmax
from piper_automl.utils.stored_types import stored

# More rows than these would hardly move a knot.
_ROWS_FOR_KNOTS = 10_000
# A wide table gets fewer ramps for each column, which bounds the memory and the time.
_MOST_RAMPS = 1000
# A knot is rounded to this fraction of the way to its nearer neighbour, so that it is no row's exact value.
_STEPS_BETWEEN_KNOTS = 8
# From one end of its range to the other, a number tends to have twice the effect of a category.
_PENALTY_OF_A_CURVE = 0.25


@stored("ramps")
@dataclass(frozen=True)
class Ramps:
    """Each ramp reads one of the dense `columns`, and rises from one of the `starts` over one of the `widths`."""

    columns: np.ndarray
    starts: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, features: Features, most: int) -> Self:
        sample = features.thinned_to(_ROWS_FOR_KNOTS).dense
        are_measured = ((sample != 0) & (sample != 1)).any(axis=0)
        count = int(np.clip(_MOST_RAMPS // max(are_measured.sum(), 1), 1, most))
        knots = [
            _knots(values, count) if is_measured else np.arange(2.0)
            for values, is_measured in zip(sample.T, are_measured, strict=True)
        ]
        columns = np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots])
        return cls(columns, np.concatenate([each[:-1] for each in knots]), np.concatenate(list(map(np.diff, knots))))

    def __call__(self, features: AnyFeatures) -> Any:
        return ((features.dense[:, self.columns] - self.starts) / self.widths).clip(0, 1)

    def penalty(self, smoothness: float) -> Any:
        """Return the matrix that gives the integrals of each curve's squared slope and squared curvature."""
        counts = np.bincount(self.columns)[self.columns].astype(float)
        strengths = np.where(counts > 1, _PENALTY_OF_A_CURVE, 1)
        firsts = np.flatnonzero(np.diff(self.columns) == 0)
        identity = sparse.eye_array(len(counts), format="csr")
        bends = identity[firsts + 1] - identity[firsts]
        of_bends = sparse.diags_array(smoothness * strengths * counts**3) @ bends.T @ bends
        return sparse.csr_array(sparse.diags_array(strengths * counts) + of_bends)


@stored("additive")
@dataclass(frozen=True)
class Additive(FittedOperator):
    """`weights` has a row for each of the ramps. It has a `reshaping` only in regression."""

    ramps: Ramps
    weights: np.ndarray
    intercepts: np.ndarray
    reshaping: Reshaping | None

    def output(self, features: Features) -> np.ndarray:
        return in_batches(self.onnx, features)

    def onnx(self, features: AnyFeatures) -> Any:
        scores = self.ramps(features) @ self.weights + self.intercepts
        return self.reshaping.backward(scores) if self.reshaping else softmax(scores)

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(40, 0.008 * len(self.weights))

    def rounded(self) -> Self:
        return replace(self, reshaping=self.reshaping and self.reshaping.rounded())


def _knots(values: np.ndarray, ramps: int) -> np.ndarray:
    """They are quantiles, except that a value which many rows share, such as 0, takes only one."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return np.arange(2.0)
    totals = counts.clip(max=len(values) / ramps).cumsum()
    knots = distinct[np.unique(totals.searchsorted(np.linspace(0, totals[-1], ramps + 1)))]
    spaces = np.diff(knots)
    return rounded(knots, np.minimum(np.append(spaces, np.inf), np.append(np.inf, spaces)) / _STEPS_BETWEEN_KNOTS)


def _fit(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        if not np.ptp(train.target):
            return Constant.of(job.problem, train)
        ramps = Ramps.of(train.features, job.parameters["ramps"])
        matrix = in_batches(lambda batch: ramps(batch).astype(np.float32), train.features)
        penalty = ramps.penalty(job.parameters["smoothness"]) / job.parameters["freedom"]
        found = fit_linear(job, train, matrix, penalty, train.features.directions[ramps.columns])
        return Additive(ramps, found.weights, found.intercepts, found.reshaping)

    return job.fit_each(fit)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    measured = sum(each.width if each.kind in (Kind.GENERATED, Kind.VECTOR) else not each.indicators for each in blocks)
    ramps = sum(each.width for each in blocks) + min(measured * parameters["ramps"], _MOST_RAMPS)
    return CostEstimate((2e-6 + 3e-8 * ramps) * max(outputs - 1, 1))


_RANGES: dict[str, Range] = {
    "freedom": Real(0.01, 300, 0.3, log=True),
    "smoothness": Real(0.001, 1, 0.03, log=True),
    "ramps": Integer(3, 24, 8, log=True),
}
# It takes the place of the kernels and networks that constraints rule out, so only a table with constraints gets it.
ADDITIVE = tuple(
    Operator(
        "Additive",
        "e",
        _fit,
        ranges,
        problems,
        needs=(lambda block: not block.is_unconstrained,),
        family="linear",
        cost=_cost,
        obeys_monotone=True,
        fits_deviance=True,
        loss_parameters=(*RESHAPED,),
    )
    for ranges, problems in ((_RANGES, CLASSIFICATION), (_RANGES | RESHAPED, REGRESSION))
)
