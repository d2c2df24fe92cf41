"""Scoring a fitted model on labelled rows that it has not seen."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.evaluation.scoring import Scorer
from piper_automl.model.assessment import Assessment
from piper_automl.model.model import Model
from piper_automl.tables.labels import positions_among, positive_position
from piper_automl.tables.table import checked_weights


def assess(model: Model, X: Any, y: pd.Series, sample_weight: np.ndarray | None = None) -> Assessment:
    """Rows of a class that the model lacks are left out, with a warning."""
    labels, classes, parameters = positions_among(model.classes, y), model.classes, model.facts.parameters
    is_known = labels >= 0
    if not is_known.any():
        raise PiperError(f"No row has one of the model's classes, which are {quoted(model.facts.class_names)}")
    if (unknown := y[~is_known]).size:
        warn(
            f"The scores leave out {len(unknown)} of {len(y)} rows, which the model cannot get right since it lacks "
            f"their classes: {quoted(unknown.unique().tolist())}"
        )
    scores, labels = model.class_scores(X)[is_known], labels[is_known]
    weights = checked_weights(None if sample_weight is None else sample_weight[is_known])
    name, positive = parameters["scoring"], parameters.get("positive_class")
    score = partial(_score, name, classes, positive, labels, weights)
    return Assessment.of(scores, labels, weights, positive_position(classes, positive), (name, score))


def _score(
    name: str, classes: np.ndarray, positive: Any, labels: np.ndarray, weights: np.ndarray | None, scores: np.ndarray
) -> float:
    return Scorer.named(name, classes, positive)(np.arange(len(labels)), scores, labels, weights)
