"""scikit-learn's scalers with rounded parameters. As they come, they hold each column's exact extremes or median."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler, RobustScaler

from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fits, Job, Operator
from piper_automl.operators.scikit import FittedTransformer, ScikitTransformer
from piper_automl.tables.rounding import power_of_two_below, rounded_within

# A learner that is fitted afterwards adapts to any range, so the steps can be coarse.
_STEPS_IN_A_RANGE = 32


def rounded_scaler(scaler: Any, steps: int = _STEPS_IN_A_RANGE) -> Any:
    """A copy of a fitted scaler whose range is widened to a grid of about so many `steps`, or whose centre is rounded.

    Any other object is returned as it is, and so is a scaler that has been rounded before.
    """
    if type(scaler) not in (MinMaxScaler, RobustScaler) or hasattr(scaler, "is_rounded_"):
        return scaler
    new = copy(scaler)
    new.is_rounded_ = True
    if isinstance(new, RobustScaler):
        new.center_ = rounded_within(new.center_, new.scale_)
        return new
    varies = new.data_range_ > 10 * np.finfo(float).eps  # As scikit-learn decides it.
    step = power_of_two_below(np.where(varies, new.data_range_, 1) / steps)
    new.data_min_ = np.where(varies, np.floor(new.data_min_ / step) * step, new.data_min_)
    new.data_max_ = np.where(varies, np.ceil(new.data_max_ / step) * step, new.data_max_)
    new.data_range_ = new.data_max_ - new.data_min_
    new.scale_ = 1 / np.where(varies, new.data_range_, 1)
    new.min_ = -new.data_min_ * new.scale_
    return new


class RoundedScaler(ScikitTransformer):
    def __call__(self, job: Job) -> Fits:
        def fit(train: Examples) -> FittedTransformer:
            dense = train.features.dense
            return FittedTransformer(rounded_scaler(self.build(job.parameters, dense, job.seed).fit(dense)))

        return job.fit_each(fit)


def with_rounding(operator: Operator) -> Operator:
    """One of the paper's transformers, as the default catalogue has it."""
    constructor = getattr(operator.fit, "constructor", None)
    return (
        replace(operator, fit=RoundedScaler(constructor)) if constructor in (MinMaxScaler, RobustScaler) else operator
    )
