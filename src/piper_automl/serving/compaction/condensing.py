"""Replacing the training rows of a kernel machine by a few means of rows, which give nearly the same function."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve
from sklearn.metrics import euclidean_distances

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.step_fit import Calibrated, uncalibrated
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.learners.kernels import KERNEL_RIDGE
from piper_automl.problems.imitation import target_behind
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features
from piper_automl.utils.deadline import Deadline

CONDENSABLE = KERNEL_RIDGE[0].name
# As in the summaries of columns, no number is the mean of fewer rows.
_FEWEST_ROWS = 5
_NEIGHBOURS, _FEWEST_PROBES = 8, 4000
_WEIGHT_OF_OUTPUTS = 1.5
_ROWS_OF_A_REHEARSAL, _FOLDS_OF_A_REHEARSAL, _ENOUGH_HELD_ROWS = 1500, 5, 500
# For each pair of a training row and a probe, on one core.
_SECONDS_FOR_A_PAIR = 4e-8


def condensed(pipeline: FittedPipeline) -> FittedPipeline:
    kernels = (node.key for node in pipeline.nodes if node.step.operator == CONDENSABLE)
    return replace(
        pipeline, fitted=pipeline.fitted | {key: list(map(_of_model, pipeline.fitted[key])) for key in kernels}
    )


def seconds_to_condense(pipeline: FittedPipeline) -> float:
    models = (
        each for node in pipeline.nodes if node.step.operator == CONDENSABLE for each in pipeline.fitted[node.key]
    )
    machines = [plain.estimator for plain in map(uncalibrated, models) if hasattr(plain, "estimator")]
    sizes = [len(piece.points) for machine in machines for piece in _pieces(machine.root_)]
    return sum(_SECONDS_FOR_A_PAIR * size * (size + max(size, _FEWEST_PROBES)) for size in sizes)


@dataclass(frozen=True)
class Rehearsal:
    """A kernel model's predictions `before` and `after` condensing, for rows with that `target` that were held out.

    `places` are theirs among the validation rows of the ensemble's blend, with -1 for none.
    """

    places: np.ndarray
    before: np.ndarray
    after: np.ndarray
    target: np.ndarray
    weights: np.ndarray

    def share_added(self, problem: Problem) -> float:
        """To the squared error."""
        error = ((self.before - problem.perfect(self.target)) ** 2).sum()
        return float(((self.after - self.before) ** 2).sum() / (error or np.inf))


def rehearsed(pipeline: FittedPipeline, blend: Blend | None, table_rows: int, deadline: Deadline) -> Rehearsal | None:
    """The kernel machine is solved again without some of its rows, and condensed. Both versions predict those rows.

    None unless the pipeline's only kernel machine is its last step, and has rows to spare. The `blend`'s
    validation rows are held out first, so that all members of an ensemble are measured on the same rows.
    """
    *earlier, last = (node.step.operator for node in pipeline.nodes)
    model = pipeline.fitted[pipeline.nodes[-1].key][0]
    if last != CONDENSABLE or CONDENSABLE in earlier or not hasattr(uncalibrated(model), "estimator"):
        return None
    machine = copy(uncalibrated(model).estimator)
    if len((piece := first_piece(machine)).points) < 2 * _FEWEST_ROWS:
        return None
    rows, places = np.random.default_rng(0).permutation(len(piece.points)), np.full(len(piece.points), -1)
    # A machine that is split into pieces has its rows in another order than the table.
    positions = blend.rows_trained_on(len(rows), table_rows) if blend and piece is machine.root_ else None
    if blend and blend.rows_of_errors is not None and positions is not None:
        by_position = np.full(table_rows, -1)
        by_position[blend.rows_of_errors] = np.arange(len(blend.rows_of_errors))
        places = by_position[positions]
        rows = rows[np.argsort(np.where(places < 0, np.inf, places)[rows], kind="stable")]
    rows = rows[:_ROWS_OF_A_REHEARSAL]
    points = piece.points[rows]
    ridges = np.full(len(rows), machine.ridge) if piece.ridges is None else piece.ridges[rows]
    targets = piece.predict(points + piece.centre) + ridges[:, None] * piece.weights[rows]

    def predictions(of: Any, margins: np.ndarray) -> np.ndarray:
        machine._outputs = lambda _: margins
        return pipeline.problem.repaired(_with_machine(of, machine).output(Features.of_numbers("", margins)))

    before, after, done = [], [], 0
    for held in np.array_split(np.arange(len(rows)), _FOLDS_OF_A_REHEARSAL):
        kept = np.delete(np.arange(len(rows)), held)
        whole = type(piece)(points[kept], targets[kept], ridges[kept], piece.kernel)
        before.append(predictions(model, whole.predict(points[held])))
        after.append(predictions(model, _of_part(whole).predict(points[held])))
        if (done := done + len(held)) >= _ENOUGH_HELD_ROWS or deadline.remaining <= 0:
            break
    target = target_behind(pipeline.problem, predictions(uncalibrated(model), targets[:done]))
    return Rehearsal(places[rows[:done]], np.vstack(before), np.vstack(after), target, machine.ridge / ridges[:done])


def _pieces(part: Any) -> list[Any]:
    return [piece for half in part.halves for piece in _pieces(half)] if hasattr(part, "halves") else [part]


def first_piece(machine: Any) -> Any:
    return _pieces(machine.root_)[0]


def _of_model(model: Any) -> Any:
    if not hasattr(uncalibrated(model), "estimator"):  # That fold had nothing to learn.
        return model
    machine = copy(uncalibrated(model).estimator)
    machine.root_ = _of_part(machine.root_)
    return _with_machine(model, machine)


def _with_machine(model: Any, machine: Any) -> Any:
    changed = replace(uncalibrated(model), estimator=machine)
    return replace(model, model=changed) if isinstance(model, Calibrated) else changed


def _of_part(part: Any) -> Any:
    small = copy(part)
    if hasattr(part, "halves"):
        small.halves = list(map(_of_part, part.halves))
        return small
    points, small.ridges = part.points.astype(float), None
    squared = euclidean_distances(points, squared=True).astype(np.float32)
    probes = _probes(points, squared)
    wanted = part.predict(probes + part.centre) - part.offset
    # Rows of a group should also be predicted alike.
    unlike, near = euclidean_distances(wanted[: len(points)], squared=True), min(_FEWEST_ROWS, len(points) - 1)
    squared += _WEIGHT_OF_OUTPUTS * np.median(np.partition(squared, near)[:, near]) / (unlike.mean() or 1) * unlike
    small.points = np.array([points[rows].mean(axis=0) for rows in _groups(squared, part.weights)], np.float32)
    similar = part.similarity(euclidean_distances(probes, small.points.astype(float), squared=True))
    gram = similar.T @ similar
    gram[np.diag_indices_from(gram)] += 1e-9 * gram.diagonal().mean()
    small.weights = solve(gram, similar.T @ wanted, assume_a="sym")
    return small


def _probes(points: np.ndarray, squared: np.ndarray) -> np.ndarray:
    """Where new rows may lie: at the rows, and on the way to their neighbours."""
    random, count = np.random.default_rng(0), max(len(points), _FEWEST_PROBES)
    nearest = np.argpartition(squared, min(_NEIGHBOURS, len(points) - 1), axis=1)[:, : _NEIGHBOURS + 1]
    starts = np.arange(count) % len(points)
    ends = nearest[starts, random.integers(nearest.shape[1], size=count)]
    return np.vstack([points, points[starts] + random.uniform(-0.5, 0.5, (count, 1)) * (points[ends] - points[starts])])


def _groups(squared: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """No row is in two. The rows that count most have the first pick of neighbours."""
    is_free, groups = np.ones(len(squared), bool), []
    for row in np.argsort(-np.abs(weights).sum(axis=1), kind="stable"):
        if is_free[row]:
            free = np.flatnonzero(is_free)
            is_last = len(free) < 2 * _FEWEST_ROWS
            groups.append(free if is_last else free[np.argpartition(squared[row, free], _FEWEST_ROWS)[:_FEWEST_ROWS]])
            is_free[groups[-1]] = False
    return groups
