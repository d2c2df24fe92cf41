"""The paper's transformers as the default catalogue has them, with rounded parameters.

As scikit-learn fits them, two of the scalers hold each column's exact extremes or median.
"""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler, RobustScaler

from piper_automl.operators.scalers import paper
from piper_automl.operators.scikit import ScikitTransformer, rounded_copy
from piper_automl.tables.rounding import power_of_two_below, rounded_within

# A range is widened to a grid of about so many steps. A learner that is fitted afterwards adapts to any range, so the
# grid can be coarse. If the learner has been fitted already, the range may move only a little.
_STEPS_BEFORE_LEARNING = 32
_STEPS_AFTER_LEARNING = 512


def with_rounded_range(scaler: MinMaxScaler, steps: int = _STEPS_BEFORE_LEARNING) -> MinMaxScaler:
    if hasattr(scaler, "is_rounded_"):
        return scaler
    new = copy(scaler)
    new.is_rounded_ = True
    varies = new.data_range_ > 10 * np.finfo(float).eps  # This is scikit-learn's test.
    step = power_of_two_below(np.where(varies, new.data_range_, 1) / steps)
    new.data_min_ = np.where(varies, np.floor(new.data_min_ / step) * step, new.data_min_)
    new.data_max_ = np.where(varies, np.ceil(new.data_max_ / step) * step, new.data_max_)
    new.data_range_ = new.data_max_ - new.data_min_
    new.scale_ = 1 / np.where(varies, new.data_range_, 1)
    new.min_ = -new.data_min_ * new.scale_
    return new


@rounded_copy.register
def _with_finely_rounded_range(scaler: MinMaxScaler) -> Any:
    return with_rounded_range(scaler, _STEPS_AFTER_LEARNING)


@rounded_copy.register
def _with_rounded_centre(scaler: RobustScaler) -> Any:
    new = copy(scaler)
    new.center_ = rounded_within(new.center_, new.scale_)
    return new


def _fit_and_round_range(scaler: MinMaxScaler, X: np.ndarray) -> MinMaxScaler:
    return with_rounded_range(scaler.fit(X))


def _fit_and_round_centre(scaler: RobustScaler, X: np.ndarray) -> RobustScaler:
    return _with_rounded_centre(scaler.fit(X))


TRANSFORMERS = (
    paper.STANDARD_SCALER,
    replace(paper.MIN_MAX_SCALER, fit=ScikitTransformer(MinMaxScaler, train=_fit_and_round_range)),
    replace(paper.ROBUST_SCALER, fit=ScikitTransformer(RobustScaler, train=_fit_and_round_centre)),
    *paper.ROTATIONS,
)
