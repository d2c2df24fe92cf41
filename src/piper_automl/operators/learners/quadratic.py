"""Ridge regression with products of columns, the counterpart of the discriminant for regression."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitRegressor
from piper_automl.operators.operator import REGRESSION, Operator
from piper_automl.operators.ranges import Range, Real
from piper_automl.operators.scalers.robust import JointScaler, spread_sample
from piper_automl.operators.scikit import onnx_form
from piper_automl.utils.stored_types import stored

# The number of products grows with the square of the directions. These give 210.
_MOST_DIRECTIONS = 20
# A product of two outliers would be far beyond anything that was fitted.
_FARTHEST_FACTOR = 5


@stored("quadratic")
class Quadratic(RegressorMixin, BaseEstimator):
    """Linear in all columns, and quadratic in their principal components. With no `curvature`, it is linear."""

    def __init__(self, curvature: float = 0.5, alpha: float = 1) -> None:
        self.curvature = curvature
        self.alpha = alpha

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.scaler_ = JointScaler(X)
        count = min(_MOST_DIRECTIONS, *X.shape)
        *_, directions = randomized_svd(self.scaler_.transform(spread_sample(X)), count, n_iter=1, random_state=0)
        self.directions_ = directions.T
        self.ridge_ = Ridge(self.alpha).fit(self._expanded(X), y, sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        return self._expanded(X) @ self.ridge_.coef_ + self.ridge_.intercept_

    def _expanded(self, X: Any) -> Any:
        points = self.scaler_.transform(X)
        factors = (points @ self.directions_).clip(-_FARTHEST_FACTOR, _FARTHEST_FACTOR)
        left, right = np.triu_indices(self.directions_.shape[1])
        return np.hstack([points, self.curvature * factors[:, left] * factors[:, right]])


onnx_form.register(Quadratic, lambda model, features: model.predict(features.dense)[:, None])

_RANGES: dict[str, Range] = {"curvature": Real(0, 1, 0.5), "alpha": Real(1e-6, 1000, 1, log=True), **RESHAPED}
QUADRATIC = Operator("Quadratic", "e", ScikitRegressor(Quadratic), _RANGES, REGRESSION, family="linear")
