"""How far each fold model's predictions depart from the whole model's.

The result is a matrix with the mean product of each two fold models' departures, in units of the whole model's squared
error. The squared departure of any weighted mean of them follows from it.
"""

import numpy as np

from piper_automl.model.model import Model
from piper_automl.serving.compaction.comparison_rows import LEAST_ERROR, squared_error
from piper_automl.serving.compaction.members import Members, blend_of, members_of, predictions_by_fold
from piper_automl.tables.features import Features


def departures_from(model: Model, predictions: np.ndarray, by_fold: np.ndarray) -> np.ndarray:
    """`predictions` are the whole model's, for the same rows as those `by_fold`."""
    return _products(by_fold - predictions) / squared_error(model, predictions)


def departures_of_members(
    model: Model, candidates: Members, rows: Features, candidates_rows: Features, are_synthetic: bool
) -> np.ndarray:
    """The `candidates` are some of the model's members as they would be kept. They read the rows in their own way.

    Synthetic rows lie where no real row does. So the stored validation errors say how the members differ, if there are
    any, and the synthetic rows say only how a fold model or a condensed one differs from its member.
    """
    members = members_of(model, model.pipeline)
    outputs = model.pipeline.outputs(rows)
    weights = np.array([member.weight for member in members])
    by_member = np.array([outputs[member.fitted.nodes[-1].key].dense for member in members])
    whole = np.tensordot(weights, by_member, 1)
    by_fold = predictions_by_fold(list(candidates.values()), candidates_rows)
    blend = blend_of(model.pipeline)
    if not are_synthetic or not blend or blend.errors is None:
        return departures_from(model, whole, by_fold)

    row_weights = np.ones(blend.errors.shape[1]) if blend.weights_of_errors is None else blend.weights_of_errors
    mean_errors = weights @ blend.errors
    between_members = _products((blend.errors - mean_errors) * np.sqrt(row_weights / row_weights.mean()))
    # The members differ by this factor more on the validation rows than on the synthetic ones.
    scale = weights @ between_members.diagonal() / max(weights @ _products(by_member - whole).diagonal(), LEAST_ERROR)
    owners = np.repeat(list(candidates), [member.folds for member in candidates.values()])
    products = between_members[np.ix_(owners, owners)] + scale * _products(by_fold - by_member[owners])

    problem = model.pipeline.problem
    any_target = np.zeros(1, int)
    without_error = problem.loss_inputs(problem.perfect(any_target), any_target)
    return products / max(np.average((mean_errors - without_error) ** 2, weights=row_weights), LEAST_ERROR)


def _products(departures: np.ndarray) -> np.ndarray:
    flat = departures.reshape(len(departures), -1)
    return flat @ flat.T / departures.shape[1]
