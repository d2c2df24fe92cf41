"""Scoring a fitted model on labelled rows that it has not seen."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from piper_automl.errors import PiperError, collected_warnings, quoted, warn
from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.scoring import Scorer
from piper_automl.model.assessment import Assessment
from piper_automl.model.model import Model
from piper_automl.tables.inputs import Inputs, checked_weights
from piper_automl.tables.labels import positions_among, positive_position

_FIRST_HELD_ROWS = 1000


def assess(model: Model, X: Any, y: pd.Series, sample_weight: np.ndarray | None = None) -> Assessment:
    """A row of a class that the model lacks is one that it gets wrong."""
    labels = positions_among(model.classes, y)
    if (is_new := labels < 0).all():
        raise PiperError(f"No row has one of the model's classes, which are {quoted(model.facts.class_names)}")
    numbers, new_classes = pd.factorize(y[is_new])
    labels[is_new] = len(model.classes) + numbers
    if is_new.any():
        warn(
            f"{is_new.sum()} of {len(y)} rows count as errors, since the model lacks their classes",
            new_classes.tolist(),
        )
    scorer = replace(_scorer_of(model), X=X, new_classes=tuple(new_classes))
    truth = labels, checked_weights(sample_weight)
    assessment = Assessment.of(scorer, np.arange(len(labels)), model.class_scores(X), *truth, model.facts.decision)
    if scorer.name not in assessment.scores:
        warn(f"The score {scorer.name} is missing: {_why_unscored(model)}")
    return assessment


def assess_held_rows(model: Model, inputs: Inputs, deadline: Deadline, n_jobs: int | None) -> Assessment:
    """On all rows that were held out, or on as large a sample of them as there is time to predict."""
    rows, batches, done = np.random.default_rng(0).permutation(inputs.held), [], 0
    while done < len(rows):
        started, size = deadline.elapsed, max(done, _FIRST_HELD_ROWS)
        with collected_warnings(passes_on=False):  # A few rows may well lack a column's values.
            batches.append(model.class_scores(_safe_indexing(inputs.X, rows[done : done + size]), n_jobs))
        done += len(batches[-1])
        if deadline.remaining < (deadline.elapsed - started) * min(done, len(rows) - done) / len(batches[-1]):
            break
    rows, scorer = rows[:done], _scorer_of(model)
    scorer = replace(scorer, X=_safe_indexing(inputs.X, rows)) if scorer.function else scorer
    truth = inputs.labels[rows], None if inputs.weights is None else checked_weights(inputs.weights[rows])
    assessment = Assessment.of(scorer, np.arange(done), np.vstack(batches), *truth, model.facts.decision)
    return replace(assessment, period=inputs.timeline.period(inputs.held)) if inputs.timeline else assessment


def _scorer_of(model: Model) -> Scorer:
    name, positive = model.facts.parameters["scoring"], model.facts.parameters.get("positive_class")
    if name.startswith("<") and not model.own_scorer:
        return Scorer(name, model.classes, positive_position(model.classes, positive))
    return Scorer.of(model.own_scorer or name, model.classes, positive)


def _why_unscored(model: Model) -> str:
    if model.own_scorer or not model.facts.parameters["scoring"].startswith("<"):
        return "it is not defined for these rows"
    if recipe := model.facts.scorer_recipe:
        return f"it is code of your own. To import and run it, give --trust {recipe['function']}"
    return "it is code of your own that no module holds, so the model's file cannot name it"
