"""Arithmetic on pairs of columns, which a tree would need many splits to imitate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import PredictionTime
from piper_automl.operators.generators.screen import probe_of_output
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.operators.scalers.robust import measured_columns, spread_sample
from piper_automl.operators.scikit import FittedTransformer, onnx_form, time_to_predict
from piper_automl.tables.features import Block
from piper_automl.utils.stored_types import stored

# The time to find the correlations grows with the square of the columns.
_MOST_COLUMNS_TO_PAIR = 500


@stored("crosses")
class Crosses(TransformerMixin, BaseEstimator):
    """The difference, ratio and product of the most correlated pairs, whose shared part hides what each adds."""

    def __init__(self, pairs: int = 15) -> None:
        self.pairs = pairs

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        columns = measured_columns(X)
        columns = (columns if len(columns) > 1 else np.arange(X.shape[1]))[:_MOST_COLUMNS_TO_PAIR]
        sample = spread_sample(X)[:, columns]
        spread = sample.std(axis=0)
        spread = np.where(spread > 0, spread, 1)
        standard = (sample - sample.mean(axis=0)) / spread
        left, right = np.triu_indices(len(columns), k=len(columns) > 1)
        correlation = (standard.T @ standard)[left, right]
        chosen = np.argsort(-np.abs(correlation), kind="stable")[: self.pairs]
        left, right = left[chosen], right[chosen]
        self.left_, self.right_ = columns[left], columns[right]
        self.slopes_ = np.where(correlation[chosen] < 0, -1, 1) * spread[left] / spread[right]
        return self

    def transform(self, X: Any) -> Any:
        left, right = X[:, self.left_], X[:, self.right_]
        # The angle orders rows as the ratio does, and needs no care at zero.
        return np.hstack([left - self.slopes_ * right, np.arctan2(left, np.abs(self.slopes_) * right), left * right])


onnx_form.register(Crosses, lambda crosses, features: crosses.transform(features.dense))
time_to_predict.register(Crosses, lambda _, width: PredictionTime(5, 0.004 * width))


@stored("named crosses")
@dataclass(frozen=True)
class NamedCrosses(FittedTransformer):
    names: Sequence[str] = ()


def fit_crosses(job: Job) -> Fits:
    def fit(train: Examples) -> NamedCrosses:
        crosses = Crosses(job.parameters["pairs"]).fit(train.features.dense)
        owners = [block.name for block in train.features.blocks for _ in range(block.width)]
        pairs = zip(crosses.left_, crosses.right_, strict=True)
        names = [f"{owners[left]!r} minus, over and times {owners[right]!r}" for left, right in pairs]
        return NamedCrosses(crosses, names)

    return job.fit_each(fit)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    width = sum(each.width for each in blocks)
    return CostEstimate(1e-7 * width, 3 * min(parameters["pairs"], max(math.comb(width, 2), 1)))


CROSSES = Operator(
    "Crosses",
    "t",
    fit_crosses,
    {"pairs": Integer(5, 40, 15, log=True)},
    family="arithmetic",
    cost=_cost,
    is_generator=True,
    probe=probe_of_output(fit_crosses),
)
