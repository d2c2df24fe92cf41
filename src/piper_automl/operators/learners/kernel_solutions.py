"""Solving kernel ridge regression: exactly on a few thousand rows, and in overlapping pieces on more."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.fitted import OmitsCaches
from piper_automl.utils.stored_types import stored

# Solving takes the cube of the rows, so more than these are split in two, again and again.
MOST_ROWS = 4000
# Each half reaches this share of the rows beyond the cut, so that the rows at the cut have neighbours on both sides.
_OVERLAP = 0.05
# The gradients only have to show which directions matter, so a sample of the rows and of the outputs will do.
_GRADIENT_ROWS = 500
_GRADIENT_OUTPUTS = 6
# So many similarities stay in the processor's cache.
_BATCH_CELLS = 2**18


@stored("kernel piece")
class Piece(OmitsCaches):
    """An exact solution on some of the rows. It keeps their `ridges` if sample weights made those differ."""

    ridges: np.ndarray | None = None

    def __init__(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str) -> None:
        self.kernel = kernel
        self.ridges = ridges if np.ptp(ridges) else None
        self.centre = points.mean(axis=0)
        self.offset = targets.mean(axis=0)
        self.points = points - self.centre
        try:
            self.weights = self._solve(self.points, targets, ridges)
        except np.linalg.LinAlgError:  # Single precision is twice as fast, but too coarse for nearly equal rows.
            self.weights = self._solve(self.points.astype(float), targets, ridges).astype(np.float32)

    @property
    def pieces(self) -> list["Piece"]:
        return [self]

    def predict(self, points: np.ndarray) -> np.ndarray:
        # In single precision, a row's result would depend on the other rows of its batch.
        weights = self.weights.astype(float, copy=False)
        batches = np.array_split(points - self.centre, 1 + len(points) * len(self.points) // _BATCH_CELLS)
        margins = [self.similarity(_squared_distances(batch, self._precise_points)) @ weights for batch in batches]
        return np.vstack(margins) + self.offset

    def onnx(self, points: Any) -> Any:
        squared = _squared_distances(points - self.centre, self._precise_points)
        return self.similarity(squared) @ self.weights + self.offset

    def similarity(self, squared_distances: Any) -> Any:
        """This overwrites its argument. The cap keeps out subnormal numbers, which are very slow."""
        exponent = np.sqrt(squared_distances, out=squared_distances) if self.kernel == "laplace" else squared_distances
        np.minimum(exponent, 18, out=exponent)
        return np.exp(np.negative(exponent, out=exponent), out=exponent)

    def gradients(self, random: np.random.Generator) -> np.ndarray:
        """Return the slopes of some mixtures of the outputs, at some of the rows."""
        at = self.points[:_GRADIENT_ROWS]
        squared = _squared_distances(at, _with_norms(self.points))
        slopes = self.similarity(squared.copy())
        if self.kernel == "laplace":  # This kernel has no slope at a row itself.
            slopes = np.where(squared > 1e-4 * squared.mean(), slopes / np.sqrt(squared + 1e-12), 0)
        weights = self.weights
        if weights.shape[1] > _GRADIENT_OUTPUTS:
            weights = weights @ random.normal(size=(weights.shape[1], _GRADIENT_OUTPUTS)).astype(np.float32)
        return np.vstack([(slopes @ each)[:, None] * at - (slopes * each) @ self.points for each in weights.T])

    @cached_property
    def _precise_points(self) -> np.ndarray:
        return _with_norms(self.points.astype(float))

    def _solve(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        gram = self.similarity(_squared_distances(points, _with_norms(points)))
        np.fill_diagonal(gram, 1 + ridges)
        factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, targets - self.offset, check_finite=False)


@stored("kernel split")
class Split:
    """Two overlapping halves of the rows, along the direction of most variance."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str) -> None:
        self.outputs = targets.shape[1]
        self.direction = randomized_svd(points - points.mean(axis=0), 1, n_iter=2, random_state=0)[2][0].astype(float)
        along = points @ self.direction
        order = np.argsort(along, kind="stable")
        size = round(len(points) * (0.5 + _OVERLAP))
        # The cut is just off the median, so that rounding cannot send a row that lies on it either way.
        self.cut = float(np.median(along)) + 1e-9
        self.halves = [
            solution_for(points[rows], targets[rows], ridges[rows], kernel) for rows in (order[:size], order[-size:])
        ]

    @property
    def pieces(self) -> list[Piece]:
        return [piece for half in self.halves for piece in half.pieces]

    def predict(self, points: np.ndarray) -> np.ndarray:
        is_low = points @ self.direction <= self.cut
        margins = np.empty((len(points), self.outputs))
        for half, rows in zip(self.halves, (is_low, ~is_low), strict=True):
            if rows.any():
                margins[rows] = half.predict(points[rows])
        return margins

    def onnx(self, points: Any) -> Any:
        low, high = (half.onnx(points) for half in self.halves)
        return np.where((points @ self.direction <= self.cut)[:, None], low, high)


def solution_for(points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str) -> Piece | Split:
    return (Piece if len(points) <= MOST_ROWS else Split)(points, targets, ridges, kernel)


def _with_norms(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points), points.dtype), (points**2).sum(axis=1)])


def _squared_distances(these: Any, those_with_norms: np.ndarray) -> Any:
    """With two more columns on each side, one matrix product gives the whole distances."""
    norms = (these * these).sum(axis=1)
    ones = norms * 0 + 1
    squared = np.column_stack([-2 * these, norms, ones]) @ those_with_norms.T
    return np.maximum(squared, 0, out=squared)
