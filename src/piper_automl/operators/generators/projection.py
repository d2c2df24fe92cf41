"""Many sparse columns as a few dense ones, for trees and networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.design_matrix import DesignMatrix, entries_per_row
from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

# These two bound the time of the decomposition, and the size of the model.
_MOST_ROWS = 8000
_MOST_COLUMNS = 10_000


@stored("projection")
@dataclass(frozen=True)
class Projection(FittedOperator):
    """`directions` has a row for each of the `columns` of the design matrix."""

    design: DesignMatrix
    columns: np.ndarray
    directions: np.ndarray

    @property
    def names(self) -> list[str]:
        return [f"{self.directions.shape[1]} main directions among {len(self.columns)} columns"]

    def output(self, features: Features) -> np.ndarray:
        return (self.design(features)[:, self.columns] @ self.directions).astype(float)

    def onnx(self, features: GraphFeatures) -> Any:
        return self.design.times_in_onnx(features, self.directions, self.columns)


def fit_projection(job: Job) -> Fits:
    def fit(train: Examples) -> Projection:
        sample = train.features.thinned_to(_MOST_ROWS)
        design = DesignMatrix.of(sample)
        matrix = design(sample)
        masses = np.bincount(matrix.indices, matrix.data**2, matrix.shape[1])
        columns = np.sort(np.argsort(-masses, kind="stable")[:_MOST_COLUMNS])
        count = min(job.parameters["directions"], len(columns), len(sample))
        *_, directions = randomized_svd(matrix[:, columns], count, n_oversamples=5, n_iter=2, random_state=job.seed)
        # In double precision, a row's result does not depend on the order in which its terms are summed.
        return Projection(design, columns, np.ascontiguousarray(directions.T, float))

    return job.fit_each(fit)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(5e-6 + 4e-9 * entries_per_row(blocks) * parameters["directions"], parameters["directions"])


PROJECTION = Operator(
    "Projection",
    "t",
    fit_projection,
    {"directions": Integer(8, 100, 24, log=True)},
    needs=(lambda block: block.cell_length > 0,),
    family="rotate",
    cost=_cost,
    is_generator=True,
)
