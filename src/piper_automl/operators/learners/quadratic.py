"""Ridge regression with products of columns, which is to numbers what the discriminant is to classes."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitRegressor
from piper_automl.operators.operator import REGRESSION, Operator
from piper_automl.operators.ranges import Range, Real
from piper_automl.operators.scalers.robust import JointScaler, spread_sample
from piper_automl.utils.stored_types import stored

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
        self.directions_ = randomized_svd(self.scaler_.transform(spread_sample(X)), count, n_iter=1, random_state=0)[
            2
        ].T
        self.ridge_ = Ridge(self.alpha).fit(self.expanded(X), y, sample_weight)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.ridge_.predict(self.expanded(X))

    def expanded(self, X: np.ndarray) -> np.ndarray:
        points = self.scaler_.transform(X)
        factors = (points @ self.directions_).clip(-_FARTHEST_FACTOR, _FARTHEST_FACTOR)
        left, right = np.triu_indices(self.directions_.shape[1])
        return np.hstack([points, self.curvature * factors[:, left] * factors[:, right]])


_RANGES: dict[str, Range] = {"curvature": Real(0, 1, 0.5), "alpha": Real(1e-6, 1000, 1, log=True), **RESHAPED}
QUADRATIC = Operator("Quadratic", "e", ScikitRegressor(Quadratic), _RANGES, REGRESSION, family="linear")
