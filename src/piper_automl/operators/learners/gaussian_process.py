"""The mean of a Gaussian process whose kernel is learned, on the target or on indicators of the classes.

The kernel is a sum of terms. Each warps and stretches the columns in its own way, so that one can follow a broad trend
in some columns while another follows fine detail in others.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from piper_automl.operators.batches import joined_batches, row_batches
from piper_automl.operators.learners.backpropagation import generator_for
from piper_automl.operators.learners.kernel_condenser import KernelCondenser
from piper_automl.operators.learners.kernel_learning import LeaveOneOut, learned_kernel, rows_to_learn_from
from piper_automl.operators.learners.kernel_solutions import solution_for
from piper_automl.operators.learners.kernel_space import STEPS, KernelInputs, points_in
from piper_automl.operators.learners.kernels import KernelClassifier, KernelRegressor
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, CostEstimate, Operator
from piper_automl.operators.ranges import Choice, Range, Real
from piper_automl.tables.features import Block
from piper_automl.utils.stored_types import stored

# The steps of learning grow with the root of the rows. More would overfit a small table.
_STEPS_PER_ROOT_OF_ROWS = 1.3
# Mixing has the square of the columns as parameters.
_MOST_COLUMNS_TO_MIX = 130


class _LearnedKernelMachine:
    """`effort` multiplies the steps of learning. If `stretch` is "directions", all terms but the last mix the columns.

    It replaces a kernel machine's own way to fit and to map rows to points, and learns its `ridge`.
    """

    def __init__(
        self,
        kernel: str = "matern+laplace+laplace",
        effort: float = 1,
        stretch: str = "directions",
        random_state: int = 0,
    ) -> None:
        self.kernel = kernel
        self.effort = effort
        self.stretch = stretch
        self.random_state = random_state

    def points_of(self, X: Any) -> Any:
        return points_in(self.spaces_, self.shares_, self.spaces_[0].inputs.standardized(X))

    def _fit(self, X: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        weights = (np.ones(len(X)) if sample_weight is None else sample_weight).clip(1e-9)
        random = generator_for(self.random_state, targets[:, 0])
        inputs = KernelInputs.of(X)
        rows = rows_to_learn_from(X, random)
        shapes = self.kernel.split("+")
        standard = inputs.standardized(X[rows]).astype(np.float32)
        labels = self._labels(targets[rows])
        loss = LeaveOneOut(inputs, shapes, standard, targets[rows], labels, weights[rows].astype(np.float32))
        mixes = self.stretch == "directions" and X.shape[1] <= _MOST_COLUMNS_TO_MIX
        steps = round(self.effort * _STEPS_PER_ROOT_OF_ROWS * len(rows) ** 0.5)
        self.spaces_, self.shares_, self.ridge = learned_kernel(loss, mixes * (len(shapes) - 1), steps, random)
        batches = (self.points_of(X[batch]).astype(np.float32) for batch in row_batches(len(X), STEPS * X.shape[1]))
        points = joined_batches(len(X), batches)
        self.root_ = solution_for(points, targets, self.ridge / weights, self.kernel, self.shares_)
        return self

    def _labels(self, targets: np.ndarray) -> np.ndarray | None:
        return None


@stored("gaussian process classifier")
class ProcessClassifier(_LearnedKernelMachine, KernelClassifier):
    def _labels(self, targets: np.ndarray) -> np.ndarray:
        return (targets[:, 0] > 0).astype(int) if targets.shape[1] == 1 else targets.argmax(axis=1)


@stored("gaussian process regressor")
class ProcessRegressor(_LearnedKernelMachine, KernelRegressor):
    pass


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    """Small tables spend most of it on learning the kernel, and large ones on solving."""
    width = sum(block.width for block in blocks)
    terms = len(parameters["kernel"].split("+"))
    return CostEstimate((1 + parameters["effort"]) * (3e-5 + terms * (1e-5 + 1.2e-7 * width) + 1e-7 * outputs))


_KERNELS = ("matern+laplace+laplace", "matern+matern+matern+matern", "gaussian+gaussian+matern+laplace")
_RANGES: dict[str, Range] = {
    "kernel": Choice(_KERNELS),
    "effort": Real(0.3, 4, 1, log=True),
    "stretch": Choice(("directions", "columns")),
}
GAUSSIAN_PROCESS = tuple(
    Operator(
        "GaussianProcess",
        "e",
        fit,
        ranges,
        problems,
        family="kernel",
        cost=_cost,
        keeps_rows=True,
        condenser=KernelCondenser(),
    )
    for fit, ranges, problems in (
        (ScikitClassifier(ProcessClassifier), _RANGES, CLASSIFICATION),
        (ScikitRegressor(ProcessRegressor), _RANGES | RESHAPED, REGRESSION),
    )
)
