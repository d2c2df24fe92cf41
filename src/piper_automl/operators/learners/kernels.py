"""Kernel ridge regression, on the target or on indicators of the classes, which can learn its own distance.

The distance is learned as in recursive feature machines (Radhakrishnan et al., Science 2024): directions in which the
fitted function changes are stretched, and the fit is repeated.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from piper_automl.operators.fitted import MICROSECONDS_PER_PRODUCT, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.kernel_condenser import KernelCondenser
from piper_automl.operators.learners.kernel_solutions import MOST_ROWS, Piece, solution_for
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor, probabilities_from_margins
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.operators.scalers.robust import JointScaler
from piper_automl.operators.scikit import onnx_form, time_to_predict
from piper_automl.utils.stored_types import stored

# A rotation has the square of the columns as parameters, which a sample of gradients cannot settle on a wider table.
_MOST_COLUMNS_TO_ROTATE = 250


class _KernelMachine(BaseEstimator):
    """`width` is the kernel's, as a multiple of the typical distance. `stretch` is "columns" or "directions".

    Once fitted, `map_` holds the learned distance, as a factor for each column or as a matrix. `root_` is the solution.
    """

    def __init__(
        self,
        kernel: str = "laplace",
        width: float = 1,
        ridge: float = 0.1,
        refinements: int = 0,
        stretch: str = "columns",
        random_state: int = 0,
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.ridge = ridge
        self.refinements = refinements
        self.stretch = stretch
        self.random_state = random_state

    def points_of(self, X: Any) -> Any:
        """Map rows to the space in which their distances are measured."""
        return _mapped(self.scaler_.transform(X), self.map_)

    def prediction_time(self, width: int) -> PredictionTime:
        piece = self.root_.pieces[0]
        (rows, outputs), terms = piece.weights.shape, len(piece.shares)
        products = terms * width + outputs
        return PredictionTime(110 * terms, rows * (0.012 * terms + MICROSECONDS_PER_PRODUCT * products))

    def _fit(self, X: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        self.scaler_ = JointScaler(X)
        points = self.scaler_.in_single_precision(X)
        ridges = self.ridge / (np.ones(len(X)) if sample_weight is None else sample_weight).clip(1e-9)
        self.map_ = self._sized(np.ones(X.shape[1], np.float32), points)
        random = np.random.default_rng(self.random_state)
        sample = random.permutation(len(X))[: MOST_ROWS // 2]
        for _ in range(self.refinements):
            piece = Piece(_mapped(points[sample], self.map_), targets[sample], ridges[sample], self.kernel)
            self.map_ = self._sized(self._stretched(piece.gradients(random)), points)
        self.root_ = solution_for(_mapped(points, self.map_), targets, ridges, self.kernel)
        return self

    def _stretched(self, gradients: np.ndarray) -> np.ndarray:
        gradients = _mapped(gradients, self.map_.T).astype(float)
        if not gradients.any():
            return self.map_
        if self.stretch == "columns" or gradients.shape[1] > _MOST_COLUMNS_TO_ROTATE:
            return np.sqrt((gradients**2).mean(axis=0) / (gradients**2).mean())
        strengths, directions = np.linalg.eigh(gradients.T @ gradients)
        return directions * np.sqrt(strengths.clip(0) / strengths[-1])

    def _sized(self, mapping: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Scale the mapping, so that the typical distance between two rows is the inverse of the `width`."""
        typical = np.sqrt(2 * _mapped(points[:: 1 + len(points) // MOST_ROWS], mapping).var(axis=0).sum())
        return (mapping / (self.width * (typical or 1))).astype(np.float32)


@stored("kernel classifier")
class KernelClassifier(ClassifierMixin, _KernelMachine):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        targets = (2 * np.eye(len(self.classes_), dtype=np.float32) - 1)[labels]
        return self._fit(X, targets[:, 1:] if len(self.classes_) == 2 else targets, sample_weight)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        margins = self.root_.predict(self.points_of(X))
        return margins[:, 0] if len(self.classes_) == 2 else margins


@stored("kernel regressor")
class KernelRegressor(RegressorMixin, _KernelMachine):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._fit(X, y[:, None].astype(np.float32), sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.root_.predict(self.points_of(X))[:, 0]


def _mapped(points: Any, mapping: np.ndarray) -> Any:
    return points * mapping if mapping.ndim == 1 else points @ mapping


@onnx_form.register
def _margins_in_onnx(machine: KernelRegressor, features: GraphFeatures) -> Any:
    return machine.root_.onnx(machine.points_of(features.dense))


@onnx_form.register
def _probabilities_in_onnx(machine: KernelClassifier, features: GraphFeatures) -> Any:
    return probabilities_from_margins(_margins_in_onnx(machine, features), len(machine.classes_))


time_to_predict.register(_KernelMachine, _KernelMachine.prediction_time)

_RANGES: dict[str, Range] = {
    "kernel": Choice(("laplace", "gaussian")),
    "width": Real(0.25, 4, 1, log=True),
    "ridge": Real(0.003, 3, 0.1, log=True),
    "refinements": Integer(0, 3, 0),
    "stretch": Choice(("columns", "directions")),
}
# A regression's target can be free of noise, or nearly all noise.
_REGRESSION_RANGES = _RANGES | RESHAPED | {"ridge": Real(0.0003, 10, 0.1, log=True)}
KERNEL_RIDGE = tuple(
    Operator("KernelRidge", "e", fit, ranges, problems, family="kernel", keeps_rows=True, condenser=KernelCondenser())
    for fit, ranges, problems in (
        (ScikitClassifier(KernelClassifier), _RANGES, CLASSIFICATION),
        (ScikitRegressor(KernelRegressor), _REGRESSION_RANGES, REGRESSION),
    )
)
