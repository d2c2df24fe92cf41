"""Replacing the training rows of a kernel machine by fewer points, which give nearly the same function.

Each point starts as the mean of five rows, and then moves to where it serves the function best.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve
from scipy.optimize import minimize
from sklearn.metrics import euclidean_distances

from piper_automl.operators.condenser import HeldOutRows
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.kernel_shapes import similarity_and_fall, squared_distances, with_norms
from piper_automl.operators.learners.kernel_solutions import Piece, Split

# As in the summaries of columns, no point starts as the mean of fewer rows.
_FEWEST_ROWS = 5
# The new function is fitted to the old one at points that lie beside the rows. At a row itself, the old function
# follows that row's noise, which no new row shares. There is a point for each row, and at least so many more.
_FEWEST_FURTHER_POINTS = 4000
# Such a point lies this share of the way to one of the row's nearest neighbours, or as far in the opposite direction.
_SHARES_OF_THE_WAY = (0.2, 0.6)
_NEIGHBOURS = 8
# When rows are grouped, a typical difference in their predictions counts as this many distances to a near neighbour.
_WEIGHT_OF_OUTPUTS = 1.5
# So many steps of moving the points recover most of what the means lose.
_STEPS = 10
# A point that comes nearer to a row than this share of its first distance could give that row away, and is moved back.
_LEAST_SHARE_OF_DISTANCE = 0.5
# Showing the cost takes a solve and a condensing for each fold, so it uses no more rows than these.
_MOST_ROWS_TO_SHOW_COST = 1500
_FOLDS_TO_SHOW_COST = 5
# The time grows with the pairs of a training row and a point at which the function is fitted. This is on one core.
_SECONDS_PER_PAIR = 1e-7
_SECONDS_PER_PAIR_AND_COLUMN = 2e-10


@dataclass(frozen=True)
class KernelCondenser:
    """A fold in which there was nothing to learn has a constant in place of a kernel machine."""

    def condensed(self, model: Any) -> Any:
        if isinstance(model, Constant):
            return model
        machine = copy(model.estimator)
        machine.root_ = _condensed(machine.root_)
        return replace(model, estimator=machine)

    def seconds(self, model: Any) -> float:
        seconds = 0.0
        for piece in [] if isinstance(model, Constant) else model.estimator.root_.pieces:
            rows, width = piece.points.shape
            per_pair = _SECONDS_PER_PAIR * len(piece.shares) + _SECONDS_PER_PAIR_AND_COLUMN * width
            seconds += per_pair * rows * _points_to_fit_at(rows)
        return seconds

    def held_out(self, model: Any, places_of: Callable[[int], np.ndarray]) -> Iterator[HeldOutRows]:
        """The machine is solved again without some of its rows, whose targets follow from its weights."""
        if isinstance(model, Constant):
            return
        machine = model.estimator
        piece = machine.root_.pieces[0]
        count = len(piece.points)
        if count < 2 * _FEWEST_ROWS:
            return
        # A machine that is split into pieces has its rows in another order than the table.
        places = places_of(count) if piece is machine.root_ else np.full(count, -1)
        rows = np.random.default_rng(0).permutation(count)
        rows = rows[np.argsort(np.where(places < 0, np.inf, places)[rows], kind="stable")][:_MOST_ROWS_TO_SHOW_COST]
        points = piece.points[rows]
        ridges = np.full(len(rows), machine.ridge) if piece.ridges is None else piece.ridges[rows]
        targets = piece.predict(points + piece.centre) + ridges[:, None] * piece.weights[rows]
        for held in np.array_split(np.arange(len(rows)), _FOLDS_TO_SHOW_COST):
            kept = np.delete(np.arange(len(rows)), held)
            whole = Piece(points[kept], targets[kept], ridges[kept], piece.kernel, piece.shares)
            yield HeldOutRows(
                places=places[rows[held]],
                before=model.output_for_margins(whole.predict(points[held])),
                after=model.output_for_margins(_condensed(whole).predict(points[held])),
                perfect=model.output_for_margins(targets[held]),
                weights=machine.ridge / ridges[held],
            )


def _condensed(solution: Piece | Split) -> Piece | Split:
    if isinstance(solution, Piece):
        return _condensed_piece(solution)
    small = copy(solution)
    small.halves = list(map(_condensed, solution.halves))
    return small


def _condensed_piece(piece: Piece) -> Piece:
    points = piece.points.astype(float)
    squared = euclidean_distances(points, squared=True).astype(np.float32)
    fitted_at = _points_beside(points, squared)
    wanted = piece.predict(fitted_at + piece.centre) - piece.offset
    # The rows of a group should also be predicted alike.
    of_outputs = euclidean_distances(piece.predict(points + piece.centre), squared=True)
    near = min(_FEWEST_ROWS, len(points) - 1)
    to_a_neighbour = np.median(np.partition(squared, near)[:, near])
    squared += _WEIGHT_OF_OUTPUTS * to_a_neighbour / (of_outputs.mean() or 1) * of_outputs

    means = np.array([points[rows].mean(axis=0) for rows in _groups(squared, piece.weights)], np.float32)
    moved = _moved(piece, means, fitted_at.astype(np.float32), wanted.astype(np.float32), np.sqrt(to_a_neighbour) or 1)
    before, after = (euclidean_distances(each, points).min(axis=1) for each in (means, moved))

    small = copy(piece)
    small.ridges = None
    small.points = np.where((after >= _LEAST_SHARE_OF_DISTANCE * before)[:, None], moved, means)
    small.weights = _least_squares(small.similarities(fitted_at), wanted, 1e-9)
    return small


def _moved(piece: Piece, means: np.ndarray, fitted_at: np.ndarray, wanted: np.ndarray, unit: float) -> np.ndarray:
    """Move the points so that their best weights come closer to the `wanted` outputs. `unit` is a first step's size."""
    parts = np.hsplit(fitted_at, len(piece.shares))

    def points_at(position: np.ndarray) -> np.ndarray:
        return (unit * position.reshape(means.shape)).astype(np.float32)

    def error_and_slopes(position: np.ndarray) -> tuple[float, np.ndarray]:
        terms = list(
            zip(piece.kernel.split("+"), piece.shares, parts, np.hsplit(points_at(position), len(parts)), strict=True)
        )
        by_term = [
            similarity_and_fall(shape, squared_distances(at, with_norms(points)) / share)
            for shape, share, at, points in terms
        ]
        similarities = sum(share * own for share, (own, _) in zip(piece.shares, by_term, strict=True))
        weights = _least_squares(similarities, wanted, 1e-7).astype(np.float32)
        errors = similarities @ weights - wanted
        demands = errors @ weights.T
        slopes = []
        for (*_, at, points), (_, falls) in zip(terms, by_term, strict=True):
            pulls = demands * falls
            slopes.append(pulls.T @ at - pulls.sum(axis=0)[:, None] * points)
        return float((errors**2).sum()), 4 * unit * np.hstack(slopes).ravel().astype(float)

    start = means.ravel().astype(float) / unit
    return points_at(minimize(error_and_slopes, start, jac=True, method="L-BFGS-B", options={"maxfun": _STEPS}).x)


def _least_squares(similarities: Any, wanted: np.ndarray, ridge: float) -> np.ndarray:
    """It needs double precision, or a ridge so large that the fine detail of a broad kernel would be lost."""
    similarities = similarities.astype(float, copy=False)
    gram = similarities.T @ similarities
    gram[np.diag_indices_from(gram)] += ridge * gram.diagonal().mean()
    return np.asarray(solve(gram, similarities.T @ wanted, assume_a="sym"))


def _points_to_fit_at(rows: int) -> int:
    return rows + max(rows, _FEWEST_FURTHER_POINTS)


def _points_beside(points: np.ndarray, squared_distances: np.ndarray) -> np.ndarray:
    """Return points where new rows may lie: on the lines through the rows and their neighbours."""
    random = np.random.default_rng(0)
    count = _points_to_fit_at(len(points))
    neighbours = max(min(_NEIGHBOURS, len(points) - 1), 1)
    to_others = np.where(np.eye(len(points), dtype=bool), np.inf, squared_distances)
    nearest = np.argpartition(to_others, neighbours - 1, axis=1)[:, :neighbours]
    starts = np.arange(count) % len(points)
    ends = nearest[starts, random.integers(neighbours, size=count)]
    shares = random.uniform(*_SHARES_OF_THE_WAY, (count, 1)) * random.choice([-1, 1], (count, 1))
    return points[starts] + shares * (points[ends] - points[starts])


def _groups(squared_distances: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Put each row into one group. The rows with the largest weights have the first pick of neighbours."""
    is_free = np.ones(len(squared_distances), bool)
    groups = []
    for row in np.argsort(-np.abs(weights).sum(axis=1), kind="stable"):
        if is_free[row]:
            group = np.flatnonzero(is_free)
            if len(group) >= 2 * _FEWEST_ROWS:
                group = group[np.argpartition(squared_distances[row, group], _FEWEST_ROWS)[:_FEWEST_ROWS]]
            groups.append(group)
            is_free[group] = False
    return groups
