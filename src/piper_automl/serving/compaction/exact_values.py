"""Rounding the exact values of training rows that a fitted model holds.

The default operators round as they fit, and stay as they are here. This is for the paper's, and for earlier releases'.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.pipeline import Pipeline, make_pipeline

from piper_automl.engine.step_fit import Calibrated
from piper_automl.model.model import Model
from piper_automl.operators.catalogues import built_in
from piper_automl.operators.generators.keys import HOUR
from piper_automl.operators.learners.embedding_network import EmbeddingNetwork
from piper_automl.operators.learners.forests import SlimForest
from piper_automl.operators.scalers.robust import QuantileScaler, SquashingScaler
from piper_automl.operators.scalers.rounded import rounded_scaler
from piper_automl.serving.compaction.departures import squared_error
from piper_automl.serving.compaction.outcome import ROWS_TO_COMPARE_ON
from piper_automl.tables.columns import Column
from piper_automl.tables.rounding import rounded_up, rounded_within
from piper_automl.tables.synthetic_rows import made_up_codes

# The learners after a scaler have been fitted already, so its range may move only a little.
_STEPS_IN_A_RANGE = 512
# Of the model's squared error. A change of this size moves no score and no interval noticeably.
_NEGLIGIBLE_SHARE = 1e-3


def without_exact_values(model: Model) -> Model:
    info, pipeline, ours = model.info, model.pipeline, built_in(model.info.problem.name)
    keys = [node.key for node in pipeline.nodes if node.step.operator in ours]
    fitted = pipeline.fitted | {key: list(map(_of_step, pipeline.fitted[key])) for key in keys}
    info = replace(info, encoder=replace(info.encoder, columns=tuple(_columns_of(model))))
    if info.intervals:
        errors = tuple(rounded_up(np.array(info.intervals.errors)).tolist())
        info = replace(info, intervals=replace(info.intervals, errors=errors))
    return replace(model, info=info, pipeline=replace(pipeline, fitted=fitted))


def rounding_moves_predictions(model: Model, rounded: Model) -> bool:
    """By more than a negligible share of the model's error, on synthetic rows."""
    codes = made_up_codes(model.info.encoder, model.summary, ROWS_TO_COMPARE_ON)
    before, after = (each.pipeline.predict(each.info.encoder.features(codes)) for each in (model, rounded))
    return bool(((after - before) ** 2).sum(axis=1).mean() > _NEGLIGIBLE_SHARE * squared_error(model, before))


def _columns_of(model: Model) -> Iterator[Column]:
    """An earlier release, whose columns have no range, kept each median exactly. One that is common may stay."""
    encoder = model.info.encoder
    for column, start in zip(encoder.columns, encoder.code_edges, strict=False):
        values = np.empty(0) if model.summary is None else model.summary[:, start]
        values = values[~np.isnan(values)]
        if column.range or column.kind not in ("number", "moment") or column.fill in values or not len(values):
            yield column
        elif column.kind == "moment":
            yield replace(column, fill=float(round(column.fill / HOUR) * HOUR))
        else:
            yield replace(column, fill=float(rounded_within(column.fill, np.ptp(np.quantile(values, [0.25, 0.75])))))


def _of_step(step: Any) -> Any:
    if isinstance(step, Calibrated):
        return replace(step, model=_of_step(step.model))
    changes = {}
    if hasattr(step, "estimator"):
        changes["estimator"] = _of_estimator(step.estimator)
    if getattr(step, "reshaping", None):
        changes["reshaping"] = step.reshaping.rounded()
    if isinstance(step, EmbeddingNetwork):
        changes["inputs"] = replace(step.inputs, scaler=step.inputs.scaler.rounded())
    if all(new is getattr(step, name) for name, new in changes.items()):
        return step
    vars(rounded := copy(step)).update(changes)
    return rounded


def _of_estimator(estimator: Any) -> Any:
    match estimator:
        case QuantileScaler() | SquashingScaler() | SlimForest():
            return estimator.rounded()
        case RandomForestRegressor() | ExtraTreesRegressor():
            return SlimForest(estimator)
        case Pipeline():
            return make_pipeline(rounded_scaler(estimator[0], _STEPS_IN_A_RANGE), estimator[-1])
    return rounded_scaler(estimator, _STEPS_IN_A_RANGE)
