"""Kernel ridge regression, on a number or on the classes, which can learn its own measure of distance.

The distance is learned as in recursive feature machines (Radhakrishnan et al., Science 2024): directions in which the
fitted function changes are stretched, and the fit is repeated.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.operators.scalers.robust import JointScaler
from piper_automl.utils.stored_types import stored

# Solving takes the cube of the rows, so more than this are split in two, again and again.
MOST_ROWS = 4000
_OVERLAP = 0.05
_GRADIENT_ROWS = 500
_GRADIENT_OUTPUTS = 6
_MOST_COLUMNS_TO_ROTATE = 250
_BATCH_CELLS = 2**18


class _KernelMachine(BaseEstimator):
    """`width` is the kernel's, as a multiple of the typical distance. `stretch` is "columns" or "directions"."""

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

    def _fit(self, X: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        self.scaler_ = JointScaler(X)
        points, random = self.scaler_.transform(X).astype(np.float32), np.random.default_rng(self.random_state)
        ridges = self.ridge / (np.ones(len(X)) if sample_weight is None else sample_weight).clip(1e-9)
        self.map_ = self._sized(np.ones(X.shape[1], np.float32), points)
        sample = random.permutation(len(X))[: MOST_ROWS // 2]
        for _ in range(self.refinements):
            piece = _Piece(_mapped(points[sample], self.map_), targets[sample], ridges[sample], self.kernel)
            self.map_ = self._sized(self._stretched(piece.gradients(random)), points)
        self.root_ = _grow(_mapped(points, self.map_), targets, ridges, self.kernel)
        return self

    def points_of(self, X: np.ndarray) -> np.ndarray:
        return _mapped(self.scaler_.transform(X), self.map_)

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return self.root_.predict(self.points_of(X))

    def _stretched(self, gradients: np.ndarray) -> np.ndarray:
        gradients = _mapped(gradients, self.map_.T).astype(float)
        if not gradients.any():
            return self.map_
        if self.stretch == "columns" or gradients.shape[1] > _MOST_COLUMNS_TO_ROTATE:
            return np.sqrt((gradients**2).mean(axis=0) / (gradients**2).mean())
        strengths, directions = np.linalg.eigh(gradients.T @ gradients)
        return directions * np.sqrt(strengths.clip(0) / strengths[-1])

    def _sized(self, mapping: np.ndarray, points: np.ndarray) -> np.ndarray:
        typical = np.sqrt(2 * _mapped(points[:: 1 + len(points) // MOST_ROWS], mapping).var(axis=0).sum())
        return (mapping / (self.width * (typical or 1))).astype(np.float32)


@stored("kernel classifier")
class KernelClassifier(ClassifierMixin, _KernelMachine):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        targets = 2 * np.eye(len(self.classes_), dtype=np.float32)[labels] - 1
        return self._fit(X, targets[:, 1:] if len(self.classes_) == 2 else targets, sample_weight)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        margins = self._outputs(X)
        return margins[:, 0] if len(self.classes_) == 2 else margins


@stored("kernel regressor")
class KernelRegressor(RegressorMixin, _KernelMachine):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._fit(X, y[:, None].astype(np.float32), sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._outputs(X)[:, 0]


@stored("kernel piece")
class _Piece:
    """An exact solution on some of the rows. It keeps their `ridges` if weights made those differ."""

    ridges: np.ndarray | None = None

    def __init__(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str) -> None:
        self.kernel, self.ridges = kernel, ridges if np.ptp(ridges) else None
        self.centre, self.offset = points.mean(axis=0), targets.mean(axis=0)
        self.points = points - self.centre
        try:
            self.weights = self._solve(self.points, targets, ridges)
        except np.linalg.LinAlgError:  # Single precision is twice as fast, and too coarse for near-equal rows.
            self.weights = self._solve(self.points.astype(float), targets, ridges).astype(np.float32)

    def predict(self, points: np.ndarray) -> np.ndarray:
        # In single precision a row's result would depend on the other rows of its batch.
        batches = np.array_split(points - self.centre, 1 + len(points) * len(self.points) // _BATCH_CELLS)
        known, weights = self._ready
        margins = [self.similarity(_squared_distances(batch, known)) @ weights for batch in batches]
        return np.vstack(margins) + self.offset

    def gradients(self, random: np.random.Generator) -> np.ndarray:
        """The slopes of some mixtures of the outputs, at some of the rows."""
        at = self.points[:_GRADIENT_ROWS]
        squared = _squared_distances(at, _with_norms(self.points))
        slopes = self.similarity(squared.copy())
        if self.kernel == "laplace":
            slopes = np.where(squared > 1e-4 * squared.mean(), slopes / np.sqrt(squared + 1e-12), 0)
        weights = self.weights
        if weights.shape[1] > _GRADIENT_OUTPUTS:
            weights = weights @ random.normal(size=(weights.shape[1], _GRADIENT_OUTPUTS)).astype(np.float32)
        return np.vstack([(slopes @ each)[:, None] * at - (slopes * each) @ self.points for each in weights.T])

    @cached_property
    def _ready(self) -> tuple[np.ndarray, np.ndarray]:
        return _with_norms(self.points.astype(float)), self.weights.astype(float)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}

    def _solve(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        gram = self.similarity(_squared_distances(points, _with_norms(points)))
        np.fill_diagonal(gram, 1 + ridges)
        factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, targets - self.offset, check_finite=False)

    def similarity(self, squared: np.ndarray) -> np.ndarray:
        """Overwrites its argument. The cap keeps out subnormal numbers, which are very slow."""
        exponent = np.sqrt(squared, out=squared) if self.kernel == "laplace" else squared
        np.minimum(exponent, 18, out=exponent)
        return np.exp(np.negative(exponent, out=exponent), out=exponent)


@stored("kernel split")
class _Split:
    """Two halves along the direction of most variance. They overlap, so that rows at the cut have neighbours."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str) -> None:
        self.outputs = targets.shape[1]
        self.direction = randomized_svd(points - points.mean(axis=0), 1, n_iter=2, random_state=0)[2][0].astype(float)
        along = points @ self.direction
        order, size = np.argsort(along, kind="stable"), round(len(points) * (0.5 + _OVERLAP))
        # Just off the median, so that rounding cannot send a row that lies on it either way.
        self.cut = float(np.median(along)) + 1e-9
        self.halves = [
            _grow(points[rows], targets[rows], ridges[rows], kernel) for rows in (order[:size], order[-size:])
        ]

    def predict(self, points: np.ndarray) -> np.ndarray:
        is_low, margins = points @ self.direction <= self.cut, np.empty((len(points), self.outputs))
        for half, rows in zip(self.halves, (is_low, ~is_low), strict=True):
            if rows.any():
                margins[rows] = half.predict(points[rows])
        return margins


def _grow(points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str) -> _Piece | _Split:
    return (_Piece if len(points) <= MOST_ROWS else _Split)(points, targets, ridges, kernel)


def _mapped(points: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    return points * mapping if mapping.ndim == 1 else points @ mapping


def _with_norms(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points), points.dtype), (points**2).sum(axis=1)])


def _squared_distances(these: np.ndarray, those_with_norms: np.ndarray) -> np.ndarray:
    """One product gives them whole."""
    left = np.column_stack([-2 * these, (these**2).sum(axis=1), np.ones(len(these), these.dtype)])
    squared = left @ those_with_norms.T
    return np.maximum(squared, 0, out=squared)


_RANGES: dict[str, Range] = {
    "kernel": Choice(("laplace", "gaussian")),
    "width": Real(0.25, 4, 1, log=True),
    "ridge": Real(0.003, 3, 0.1, log=True),
    "refinements": Integer(0, 3, 0),
    "stretch": Choice(("columns", "directions")),
}
# A number can be free of noise, or nearly all noise.
_RANGES_FOR_NUMBERS = _RANGES | RESHAPED | {"ridge": Real(0.0003, 10, 0.1, log=True)}
KERNEL_RIDGE = tuple(
    Operator("KernelRidge", "e", fit, ranges, problems, keeps_rows=True, family="kernel")
    for fit, ranges, problems in (
        (ScikitClassifier(KernelClassifier), _RANGES, CLASSIFICATION),
        (ScikitRegressor(KernelRegressor), _RANGES_FOR_NUMBERS, REGRESSION),
    )
)
