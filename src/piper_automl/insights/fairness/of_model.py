"""The fairness of a model on a caller's rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError, warn
from piper_automl.insights.fairness.result import Fairness
from piper_automl.insights.labelled_rows import LabelledRows
from piper_automl.model.model import Model
from piper_automl.model.scored_rows import PredictedRows, groups_of_the_fit
from piper_automl.model.training_rows import seen_rows
from piper_automl.problems.score_intervals import Dependence
from piper_automl.tables.frames import as_frame


def fairness_of(model: Model, given: LabelledRows, label: Any, reference: Any, all_rows: bool) -> Fairness:
    """Unless `all_rows`, it leaves out the rows that are not new to the model, which would flatter its error rates."""
    positive = model.focus_for(label, "label")
    scorer = model.scorer.with_truth_of(given.y, given.weights, given.X)
    is_counted = np.ones(len(given.y), bool) if scorer.weights is None else scorer.weights > 0
    is_new = seen_rows(model, given.X, given.y).is_new | all_rows
    if not (is_new & is_counted).any():
        raise PiperError("No row of X is new to the model. Give other rows, or all_rows=True")
    if not is_new.all():
        warn(f"Leaving out {(~is_new).sum():,} of {len(is_new):,} rows, which are not new to the model")
    groups = given.groups
    if groups is None:
        groups = groups_of_the_fit(model, pd.DataFrame() if issparse(given.X) else as_frame(given.X))
    predicted = PredictedRows(model, scorer, model.predictions(given.X), Dependence(groups), None, None)
    return Fairness.of(predicted, given, np.flatnonzero(is_new), positive, reference)
