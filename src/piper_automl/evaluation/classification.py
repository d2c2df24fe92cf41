"""All that the engine knows about classes: fitting one estimator, and reading its class scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import has_fit_parameter

from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Examples":
        """The given rows, less those without weight, so that even an estimator that takes no weights skips them."""
        if self.weights is None:
            return Examples(self.features[rows], self.labels[rows], None)
        rows = rows[self.weights[rows] > 0]
        return Examples(self.features[rows], self.labels[rows], self.weights[rows])


def fit_estimator(operator: Operator, step: Step, examples: Examples, seed: int) -> Any:
    features, labels = examples.features, examples.labels
    if not len(labels):
        raise ValueError("every training row of a fold has weight 0")
    if labels.min() == labels.max() or not np.ptp(features, axis=0).any():
        return DummyClassifier().fit(features, labels, sample_weight=examples.weights)
    estimator = operator.build(dict(step.parameters), features, seed)
    weighted = examples.weights is not None and has_fit_parameter(estimator, "sample_weight")
    weights = {"sample_weight": examples.weights} if weighted else {}
    if not operator.needs_non_negative:
        return estimator.fit(features, labels, **weights)
    scaler = MinMaxScaler(clip=True)
    return make_pipeline(scaler, estimator.fit(scaler.fit_transform(features), labels, **weights))


def class_scores(estimator: Any, features: np.ndarray, class_count: int) -> np.ndarray:
    """One probability for each class of the table, 0 for those that the estimator never saw."""
    scores = np.zeros((len(features), class_count))
    if hasattr(estimator, "predict_proba"):
        scores[:, estimator.classes_] = estimator.predict_proba(features)
    else:
        # A squared hinge loss is least at a margin of 2p - 1, and this curve agrees with that around p = 1/2.
        margins = estimator.decision_function(features)
        logits = np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins
        scores[:, estimator.classes_] = softmax(logits, axis=1)
    return scores


def mean_class_scores(estimators: list[Any], features: np.ndarray, class_count: int) -> np.ndarray:
    """What the fold models say together. With no fold model, every class is equally likely."""
    if not estimators:
        return np.full((len(features), class_count), 1 / class_count)
    return np.mean([class_scores(estimator, features, class_count) for estimator in estimators], axis=0)
