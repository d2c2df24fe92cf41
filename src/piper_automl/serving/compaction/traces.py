"""Removing what a model records of single training rows, and does not need in order to predict."""

import re
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB

from piper_automl.engine.step_fit import Calibrated
from piper_automl.model.model import Model
from piper_automl.model.training_rows import without_row_hashes
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.learners.boosting import BoostedTrees
from piper_automl.operators.learners.scikit import FittedClassifier
from piper_automl.tables.rounding import rounded

# What follows the type of an operator's exception, in a trial's reason or in a warning that repeats it.
_QUOTED_ERROR = re.compile(r"( raised \w+): .*", re.DOTALL)


def without_traces(model: Model) -> Model:
    """It predicts the same, without the rows' hashes and errors, the columns' extremes and the texts of exceptions.

    An exception of any operator may quote the value that it could not take.
    """
    info, pipeline = model.info, model.pipeline
    trials = tuple(
        replace(each, reason=each.reason and _QUOTED_ERROR.sub(r"\1", each.reason)) for each in info.history.trials
    )
    warnings = tuple(_QUOTED_ERROR.sub(r"\1", each) for each in info.warnings)
    info = replace(info, history=replace(info.history, trials=trials), warnings=warnings)
    fitted = {key: list(map(_of_step, models)) for key, models in pipeline.fitted.items()}
    return without_row_hashes(replace(model, info=info, pipeline=replace(pipeline, fitted=fitted)))


def _of_step(step: Any) -> Any:
    match step:
        case Calibrated():
            return replace(step, model=_of_step(step.model))
        case Blend():
            return Blend(step.weights)
        case BoostedTrees():
            trees = copy(step)  # A copy leaves the parsed booster behind.
            trees.text = re.sub(r"(?m)(?<=^feature_infos=).*", _without_ranges, step.text, count=1)
            return trees
        case FittedClassifier(estimator=GaussianNB() as bayes) if (bayes.class_count_ == 1).any():
            # The mean of one row is that row. Its label has no variance, so it is hardly predicted for any other.
            bayes = copy(bayes)
            bayes.theta_ = rounded(bayes.theta_, np.outer(bayes.class_count_ == 1, np.sqrt(bayes.var_.max(axis=0))))
            return replace(step, estimator=bayes)
    return step


def _without_ranges(line: re.Match[str]) -> str:
    """LightGBM lists each feature's least and greatest value, which only its training needs."""
    return re.sub(r"\[[^\]]*\]", "[0:0]", line[0])
