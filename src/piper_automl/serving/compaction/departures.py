"""How far each fold model's predictions lie from the whole model's, as the mean products of those departures."""

from collections.abc import Mapping, Sequence

import numpy as np

from piper_automl.model.model import Model
from piper_automl.problems.imitation import expected_squared_error
from piper_automl.serving.compaction.members import EnsembleMember, blend_of, by_fold, members_of
from piper_automl.tables.features import Features

_LEAST_ERROR = 1e-12


def of_members(
    model: Model, able: Mapping[int, EnsembleMember], rows: Features, own_rows: Features, are_made_up: bool
) -> np.ndarray:
    """`able` has some of the model's members by their places, as they would be kept. Those read `own_rows`.

    Made-up rows lie where no real one does. So the validation rows say how the members differ, if they are known, and
    made-up ones only how a fold model or a condensed one differs from its member.
    """
    members, outputs = members_of(model, model.pipeline), model.pipeline.outputs(rows)
    weights = np.array([member.weight for member in members])
    before = np.array([outputs[member.fitted.nodes[-1].key].dense for member in members])
    after, whole = np.concatenate(by_fold(list(able.values()), own_rows)), np.tensordot(weights, before, 1)
    if not are_made_up or not (blend := blend_of(model.pipeline)) or blend.errors is None:
        return _products(after - whole) / squared_error(model, whole)
    owners, problem = np.repeat(list(able), [member.folds for member in able.values()]), model.pipeline.problem
    shares = np.ones(blend.errors.shape[1]) if blend.weights_of_errors is None else blend.weights_of_errors
    mean, target = weights @ blend.errors, np.zeros(1, int)
    between = _products((blend.errors - mean) * np.sqrt(shares / shares.mean()))
    scale = weights @ between.diagonal() / max(weights @ _products(before - whole).diagonal(), _LEAST_ERROR)
    error = np.average((mean - problem.loss_inputs(problem.perfect(target), target)) ** 2, weights=shares)
    return (between[np.ix_(owners, owners)] + scale * _products(after - before[owners])) / max(error, _LEAST_ERROR)


def of_students(
    model: Model, students: Sequence[EnsembleMember], rows: Features, predictions: np.ndarray
) -> np.ndarray:
    return _products(np.concatenate(by_fold(students, rows)) - predictions) / squared_error(model, predictions)


def _products(departures: np.ndarray) -> np.ndarray:
    flat = departures.reshape(len(departures), -1)
    return flat @ flat.T / departures.shape[1]


def squared_error(model: Model, predictions: np.ndarray) -> float:
    loss = min(trial.loss for trial in model.info.history.trials if trial.loss is not None)
    return max(expected_squared_error(model.pipeline.problem, predictions, loss), _LEAST_ERROR)
