"""What compacting cost, on rows that no compared prediction was fitted on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.compaction.members import blend_of
from piper_automl.errors import warn
from piper_automl.model.lineage import Cost
from piper_automl.model.model import Model
from piper_automl.validation.inputs import checked_weights


def cost_in_validation(model: Model, weights: Mapping[int, float]) -> Cost | None:
    """Of giving the members at those places these weights."""
    problem, blend = model.pipeline.problem, blend_of(model.pipeline)
    if not blend or blend.errors is None:
        return None
    errors = blend.errors.astype(float)
    means = blend.weights @ errors, np.array(list(weights.values())) @ errors[list(weights)]
    losses = (float(np.average(problem.losses(each), weights=blend.weights_of_errors)) for each in means)
    return Cost("validation", errors.shape[1], *map(problem.in_users_unit, losses))


def cost_on_rows(
    model: Model, compact: Model, frame: pd.DataFrame, y: Any, sample_weight: Any, rows: np.ndarray
) -> tuple[Model, Cost]:
    """And the compact model with its scores on those rows."""
    problem, X = model.pipeline.problem, frame.iloc[rows]
    truth = problem.truth_of(y)[rows]
    weights = None if sample_weight is None else checked_weights(np.asarray(sample_weight)[rows])
    before, after = (_predictions(each, X) for each in (model, compact))
    target, counts = problem.target_of(truth), problem.learning_weights(truth, weights)
    cost = Cost(
        "given", len(rows), *(problem.in_users_unit(problem.loss(each, target, counts)) for each in (before, after))
    )
    if len(frame) == model.info.history.rows:
        warn("These are as many rows as the model was fitted on. If they are those rows, the figures are too good")
    holdout = compact.scorer.on(truth, weights, X).assess(after, decision=compact.info.decision)
    return replace(compact, info=replace(compact.info, holdout=holdout)), cost


def _predictions(model: Model, frame: pd.DataFrame) -> np.ndarray:
    """The frame has the names of the model's columns, even if those are positions."""
    return replace(model, info=replace(model.info, columns_are_named=True)).predictions(frame)
