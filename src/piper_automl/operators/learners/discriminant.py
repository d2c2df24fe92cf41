"""Regularized discriminant analysis (Friedman, 1989), which spans the linear and the quadratic kind.

scikit-learn has the two ends alone, and its quadratic one refuses a class of one row.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.extmath import randomized_svd

from piper_automl.operators.learners.scikit import ScikitClassifier
from piper_automl.operators.operator import CLASSIFICATION, Operator
from piper_automl.operators.ranges import Range, Real
from piper_automl.operators.scalers.robust import JointScaler
from piper_automl.operators.scikit import onnx_form
from piper_automl.tables.rounding import rounded
from piper_automl.utils.onnx_graph.tensor import softmax
from piper_automl.utils.stored_types import stored

# Each class has a matrix with the square of the columns, so a wider table is reduced to its principal components.
_MOST_COLUMNS = 100


@stored("discriminant")
class Discriminant(ClassifierMixin, BaseEstimator):
    """One normal distribution for each class.

    `pooling` moves each covariance towards that of all classes, and `shrinkage` moves it towards a sphere.
    """

    def __init__(self, pooling: float = 0.5, shrinkage: float = 0.01) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.scaler_ = JointScaler(X)
        self.components_ = None
        if X.shape[1] > _MOST_COLUMNS:
            scaled = self.scaler_.in_single_precision(X)
            self.components_ = randomized_svd(scaled, _MOST_COLUMNS, n_iter=1, random_state=0)[2].T
        points = self._reduced(X)
        shares = np.bincount(labels, weights) / weights.sum()
        by_class = [np.flatnonzero(labels == label) for label in range(len(shares))]
        self.means_ = np.array([np.average(points[rows], axis=0, weights=weights[rows]) for rows in by_class])
        residuals = (points - self.means_[labels]) * np.sqrt(weights)[:, None]
        own = np.array([residuals[rows].T @ residuals[rows] / weights[rows].sum() for rows in by_class])
        pooled = np.tensordot(shares, own, 1)
        sphere = np.eye(len(pooled)) * (np.trace(pooled) / len(pooled) + 1e-6)
        roots = np.linalg.cholesky((1 - self.pooling) * own + self.pooling * pooled + self.shrinkage * sphere)
        self.whiteners_ = np.linalg.inv(roots).astype(np.float32)
        self.offsets_ = np.log(shares) - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        # The mean of a class of one row is that row, so only its rough place is kept.
        is_one_row = np.bincount(labels) == 1
        self.means_[is_one_row] = rounded(self.means_[is_one_row], points.std(axis=0))
        return self

    def predict_proba(self, X: Any) -> Any:
        points = self._reduced(X)
        pairs = zip(self.means_, self.whiteners_, strict=True)
        distances = np.column_stack([(((points - mean) @ whitener.T) ** 2).sum(axis=1) for mean, whitener in pairs])
        # The tails are Student's, since a normal distribution's would make every outlier certain of its class.
        width = self.means_.shape[1]
        freedom = 10 + width
        return softmax(self.offsets_ - (freedom + width) / 2 * np.log1p(distances / freedom))

    def _reduced(self, X: Any) -> Any:
        points = self.scaler_.transform(X)
        return points if self.components_ is None else points @ self.components_


onnx_form.register(Discriminant, lambda model, features: model.predict_proba(features.dense))

_RANGES: dict[str, Range] = {"pooling": Real(0, 1, 0.5), "shrinkage": Real(1e-4, 1, 0.01, log=True)}
DISCRIMINANT = Operator("Discriminant", "e", ScikitClassifier(Discriminant), _RANGES, CLASSIFICATION, family="linear")
