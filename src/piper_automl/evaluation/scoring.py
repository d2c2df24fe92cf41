"""Applying a scikit-learn scorer to class scores that are already computed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import find, issparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.utils import _safe_indexing

from piper_automl.errors import PiperError, placeholder, quoted, suggestion
from piper_automl.evaluation.decision import MOST_LIKELY, Decision
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import positive_position

# Scores for which nothing beats honest probabilities and the most likely class.
_FOLLOW_PROBABILITIES = ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "top_k", "d2_")
OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")
# These see two classes as the positive one and the rest.
_OF_TWO_CLASSES = (*OF_ONE_CLASS, "roc_auc", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")
# Told the classes, these also work on rows that lack one.
_TOLD_THE_CLASSES = {
    "neg_log_loss": metrics.log_loss,
    "neg_brier_score": metrics.brier_score_loss,
    "d2_log_loss_score": metrics.d2_log_loss_score,
    "d2_brier_score": metrics.d2_brier_score,
}


class _Replay(ClassifierMixin, BaseEstimator):
    """A stand-in for a fitted classifier, which knows the answers for one table."""

    def __init__(self, classes: np.ndarray, X: Any, scores: np.ndarray, predicted: np.ndarray) -> None:
        self.classes_ = classes
        self._X = X
        self._scores = scores
        self._predicted = predicted

    def predict_proba(self, X: Any) -> np.ndarray:
        self._require_known(X)
        return self._scores.copy()

    def predict(self, X: Any) -> np.ndarray:
        self._require_known(X)
        return self.classes_[self._predicted]

    def _require_known(self, X: Any) -> None:
        if X is not self._X and not np.array_equal(_cells(X), _cells(self._X)):
            raise ValueError("a scorer can predict only the X that it is given. Select rows after predicting")


def _cells(X: Any) -> np.ndarray:
    return np.array(find(X)) if issparse(X) else as_frame(X).to_numpy().astype(str)


@dataclass(frozen=True)
class Scorer:
    """A score that scikit-learn names, or else the user's own `function`, which sees their labels and rows of `X`.

    Labels are positions in `classes`, and then in `new_classes`, which the model lacks.
    """

    name: str
    classes: np.ndarray
    positive: int | None
    function: Any = None
    X: Any = None
    new_classes: tuple[Any, ...] = ()

    @classmethod
    def of(cls, scoring: Any, classes: np.ndarray, positive_class: Any = None) -> "Scorer":
        positive = positive_position(classes, positive_class)
        if callable(scoring):
            return cls(placeholder(scoring), classes, positive, scoring)
        if not isinstance(scoring, str) or scoring not in get_scorer_names():
            hint = suggestion(str(scoring), get_scorer_names())
            raise PiperError(f"scoring must be a scikit-learn scorer or the name of one; got {scoring!r}.{hint}")
        if scoring in OF_ONE_CLASS and positive is None and len(classes) == 2:
            if 1 not in classes.tolist():
                raise PiperError(f"{scoring} needs positive_class (--positive), one of {quoted(classes.tolist())}")
            positive = classes.tolist().index(1)  # As in scikit-learn.
        return cls(scoring, classes, positive)

    def reading(self, X: Any, positions: np.ndarray) -> "Scorer":
        """For the table that those rows of X make."""
        if not self.function:
            return self
        is_whole = np.array_equal(positions, np.arange(X.shape[0] if hasattr(X, "shape") else len(X)))
        return replace(self, X=X if is_whole else _safe_indexing(X, positions))

    @property
    def follows_probabilities(self) -> bool:
        return follows_probabilities(self.name)

    def with_new_classes(self, scores: np.ndarray) -> np.ndarray:
        return np.pad(scores, [(0, 0), (0, len(self.new_classes))]) if self.new_classes else scores

    def __call__(
        self,
        rows: np.ndarray,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
        decision: Decision = MOST_LIKELY,
    ) -> float:
        """The score of some of the table's rows. Greater is better."""
        predicted, weighted = decision(scores), {} if weights is None else {"sample_weight": weights}
        if self.function:
            X, names = (
                _safe_indexing(self.X, rows),
                np.append(self.classes, self.new_classes) if self.new_classes else self.classes,
            )
            return float(self.function(_Replay(self.classes, X, scores, predicted), X, names[labels], **weighted))
        scores = self.with_new_classes(scores)
        if self.name in _OF_TWO_CLASSES and len(self.classes) == 2:
            positive = 1 if self.positive is None else self.positive
            labels, predicted = (labels == positive).astype(int), (predicted == positive).astype(int)
            scores = np.column_stack([1 - scores[:, positive], scores[:, positive]])
        X, numbers = rows[:, None], np.arange(scores.shape[1])
        function = get_scorer(self.name)
        if metric := _TOLD_THE_CLASSES.get(self.name):
            is_gain = not self.name.startswith("neg_")
            function = make_scorer(metric, greater_is_better=is_gain, response_method="predict_proba", labels=numbers)
        return float(function(_Replay(numbers, X, scores, predicted), X, labels, **weighted))


def follows_probabilities(scoring: str) -> bool:
    return scoring.startswith(_FOLLOW_PROBABILITIES)


def log_loss(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """scikit-learn's log loss without its checks of the input, which cost more than a small fit."""
    of_truth = scores[np.arange(len(labels)), labels].clip(np.finfo(float).eps)
    return float(np.average(-np.log(of_truth), weights=weights))
