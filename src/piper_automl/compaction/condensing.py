"""Replacing the training rows of a kernel machine by a few means of rows, which give nearly the same function."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve
from sklearn.metrics import euclidean_distances

from piper_automl.engine.fitted import FittedPipeline
from piper_automl.engine.fitting import Calibrated
from piper_automl.operators.learners.kernels import KERNEL_RIDGE

CONDENSABLE = KERNEL_RIDGE[0].name
# As in the summaries of columns, no number is the mean of fewer rows.
_FEWEST_ROWS = 5
_NEIGHBOURS, _FEWEST_PROBES = 8, 4000


def condensed(pipeline: FittedPipeline) -> FittedPipeline:
    kernels = (node.key for node in pipeline.nodes if node.step.operator == CONDENSABLE)
    return replace(
        pipeline, fitted=pipeline.fitted | {key: list(map(_of_model, pipeline.fitted[key])) for key in kernels}
    )


def _of_model(model: Any) -> Any:
    if isinstance(model, Calibrated):
        return replace(model, model=_of_model(model.model))
    if not hasattr(model, "estimator"):  # That fold had nothing to learn.
        return model
    machine = copy(model.estimator)
    machine.root_ = _of_part(machine.root_)
    return replace(model, estimator=machine)


def _of_part(part: Any) -> Any:
    small = copy(part)
    if hasattr(part, "halves"):
        small.halves = list(map(_of_part, part.halves))
        return small
    points = part.points.astype(float)
    squared = euclidean_distances(points, squared=True).astype(np.float32)
    probes = _probes(points, squared)
    wanted = part.predict(probes + part.centre) - part.offset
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
