"""Solving kernel ridge regression: exactly on a few thousand rows, and in overlapping pieces on more."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.fitted import OmitsCaches
from piper_automl.operators.learners.kernel_shapes import similarity, squared_distances, with_norms
from piper_automl.utils.stored_types import stored

# Solving takes the cube of the rows, so more than these are split in two, again and again.
MOST_ROWS = 4000
# Each half reaches this share of the rows beyond the cut, so that the rows at the cut have neighbours on both sides.
_OVERLAP = 0.05
# In many dimensions, neighbours lie further beyond the cut. Up to so many splits deep, the halves can afford to reach
# as far as the pieces have room for, or until each has this share of the rows.
_MOST_SPLITS_TO_FILL_PIECES = 3
_LARGEST_HALF = 0.7
# The gradients only have to show which directions matter, so a sample of the rows and of the outputs will do.
_GRADIENT_ROWS = 500
_GRADIENT_OUTPUTS = 6
# So many similarities stay in the processor's cache.
_BATCH_CELLS = 2**16
_GRAM_ROWS_AT_ONCE = 64
# A smaller ridge would be lost in the rounding errors of the similarities.
LEAST_RIDGE_IN_SINGLE_PRECISION = 1e-4


@stored("kernel piece")
class Piece(OmitsCaches):
    """An exact solution on some of the rows. It keeps their `ridges` if sample weights made those differ.

    The `kernel` is one shape, or a sum such as "matern+laplace" whose terms have `shares` that add up to 1. Each term
    reads its own equal part of the points' columns. That part comes multiplied by the root of the term's share, so that
    the plain distance between two points weighs the terms as the kernel does.
    """

    ridges: np.ndarray | None = None
    shares: tuple[float, ...] = (1.0,)

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        ridges: np.ndarray,
        kernel: str,
        shares: tuple[float, ...] = (1.0,),
        half: float = 0.5 + _OVERLAP,
    ) -> None:
        self.kernel = kernel
        self.shares = shares
        self.ridges = ridges if np.ptp(ridges) else None
        self.centre = points.mean(axis=0)
        self.offset = targets.mean(axis=0)
        self.points = points - self.centre
        precision = np.float32 if np.median(ridges) >= LEAST_RIDGE_IN_SINGLE_PRECISION else np.float64
        try:
            self.weights = self._solve(self.points.astype(precision, copy=False), targets, ridges)
        except np.linalg.LinAlgError:  # Single precision is twice as fast, but too coarse for nearly equal rows.
            self.weights = self._solve(self.points.astype(float), targets, ridges).astype(precision)

    @property
    def pieces(self) -> list["Piece"]:
        return [self]

    def predict(self, points: np.ndarray) -> np.ndarray:
        # In single precision, a row's result would depend on the other rows of its batch.
        weights = self.weights.astype(float, copy=False)
        batches = np.array_split(points - self.centre, 1 + len(points) * len(self.points) // _BATCH_CELLS)
        return np.vstack([self._similarities(batch, self._precise_terms) @ weights for batch in batches]) + self.offset

    def onnx(self, points: Any) -> Any:
        return self.similarities(points - self.centre) @ self.weights + self.offset

    def similarities(self, centred_points: Any) -> Any:
        """Return the kernel between some points and the piece's own."""
        return self._similarities(centred_points, self._precise_terms)

    def gradients(self, random: np.random.Generator) -> np.ndarray:
        """Return the slopes of some mixtures of the outputs, at some of the rows. The kernel must have one term."""
        at = self.points[:_GRADIENT_ROWS]
        squared = squared_distances(at, with_norms(self.points))
        slopes = similarity(self.kernel, squared.copy())
        if self.kernel == "laplace":  # This kernel has no slope at a row itself.
            slopes = np.where(squared > 1e-4 * squared.mean(), slopes / np.sqrt(squared + 1e-12), 0)
        weights = self.weights
        if weights.shape[1] > _GRADIENT_OUTPUTS:
            weights = weights @ random.normal(size=(weights.shape[1], _GRADIENT_OUTPUTS)).astype(np.float32)
        return np.vstack([(slopes @ each)[:, None] * at - (slopes * each) @ self.points for each in weights.T])

    @cached_property
    def _precise_terms(self) -> list[np.ndarray]:
        return list(map(with_norms, self._by_term(self.points.astype(float))))

    def _by_term(self, points: Any) -> list[Any]:
        if len(self.shares) == 1:
            return [points]
        columns = np.arange(len(self.centre)).reshape(len(self.shares), -1)
        return [points[:, own] / share**0.5 for own, share in zip(columns, self.shares, strict=True)]

    def _similarities(self, points: Any, terms_with_norms: list[np.ndarray]) -> Any:
        total = None
        terms = zip(self.kernel.split("+"), self.shares, self._by_term(points), terms_with_norms, strict=True)
        for shape, share, these, those in terms:
            term = similarity(shape, squared_distances(these, those))
            if share != 1:
                term *= share
            total = term if total is None else np.add(total, term, out=total)
        return total

    def _solve(self, points: np.ndarray, targets: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        terms = list(map(with_norms, self._by_term(points)))
        gram = np.zeros((len(points), len(points)), points.dtype)
        # The factorization reads only one triangle.
        for start in range(0, len(points), _GRAM_ROWS_AT_ONCE):
            rows = slice(start, start + _GRAM_ROWS_AT_ONCE)
            gram[rows, start:] = self._similarities(points[rows], [each[start:] for each in terms])
        np.fill_diagonal(gram, 1 + ridges)
        factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, targets - self.offset, check_finite=False)


@stored("kernel split")
class Split:
    """Two overlapping halves along the direction of most variance, each with the share `half` of the rows."""

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        ridges: np.ndarray,
        kernel: str,
        shares: tuple[float, ...] = (1.0,),
        half: float = 0.5 + _OVERLAP,
    ) -> None:
        self.outputs = targets.shape[1]
        self.direction = randomized_svd(points - points.mean(axis=0), 1, n_iter=2, random_state=0)[2][0].astype(float)
        along = points @ self.direction
        order = np.argsort(along, kind="stable")
        size = int(len(points) * half)
        # The cut is just off the median, so that rounding cannot send a row that lies on it either way.
        self.cut = float(np.median(along)) + 1e-9
        self.halves: list[Piece | Split] = []
        for rows in (order[:size], order[-size:]):
            own = points[rows], targets[rows], ridges[rows], kernel, shares
            self.halves.append(Piece(*own) if size <= MOST_ROWS else Split(*own, half))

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


def solution_for(
    points: np.ndarray, targets: np.ndarray, ridges: np.ndarray, kernel: str, shares: tuple[float, ...] = (1.0,)
) -> Piece | Split:
    if len(points) <= MOST_ROWS:
        return Piece(points, targets, ridges, kernel, shares)
    half = 0.5 + _OVERLAP
    splits = math.ceil(math.log(MOST_ROWS / len(points), half))
    if splits <= _MOST_SPLITS_TO_FILL_PIECES:
        half = min((MOST_ROWS / len(points)) ** (1 / splits), _LARGEST_HALF)
    return Split(points, targets, ridges, kernel, shares, half)
