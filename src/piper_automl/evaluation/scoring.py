"""Applying a scikit-learn scorer to class scores that are already computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.metrics import log_loss as sklearn_log_loss
from sklearn.utils import _safe_indexing

from piper_automl.errors import PiperError, suggestion
from piper_automl.tables.frames import as_frame
from piper_automl.tables.table import Table

# Scores for which nothing beats honest probabilities.
_FOLLOW_PROBABILITIES = ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "top_k", "d2_")


class _Replay(ClassifierMixin, BaseEstimator):
    """A stand-in for a fitted classifier, which knows the answers for one table."""

    def __init__(self, classes: np.ndarray, X: Any, scores: np.ndarray) -> None:
        self.classes_ = classes
        self._X = X
        self._scores = scores

    def predict_proba(self, X: Any) -> np.ndarray:
        if X is not self._X and not np.array_equal(_cells(X), _cells(self._X)):
            raise ValueError("a scorer can predict only the X that it is given. Select rows after predicting")
        return self._scores.copy()

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _cells(X: Any) -> np.ndarray:
    return as_frame(X).to_numpy().astype(str)


@dataclass(frozen=True)
class Scorer:
    """The user's scorer, which sees the user's own labels and, if it is their own function, their table."""

    function: Any
    classes: np.ndarray
    X: Any = None
    follows_probabilities: bool = False

    @classmethod
    def for_table(cls, scoring: Any, table: Table) -> "Scorer":
        if callable(scoring):
            return cls(scoring, table.classes, table.given_X)
        if not isinstance(scoring, str) or scoring not in get_scorer_names():
            hint = suggestion(str(scoring), get_scorer_names())
            raise PiperError(f"scoring must be a scikit-learn scorer or the name of one; got {scoring!r}.{hint}")
        function = get_scorer(scoring)
        if scoring == "neg_log_loss":  # Told the classes, it also works on validation rows that lack one.
            function = make_scorer(
                sklearn_log_loss, greater_is_better=False, response_method="predict_proba", labels=table.classes
            )
        return cls(function, table.classes, None, scoring.startswith(_FOLLOW_PROBABILITIES))

    def __call__(self, rows: np.ndarray, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> float:
        """The score of some of the table's rows. Greater is better."""
        X = rows[:, None] if self.X is None else _safe_indexing(self.X, rows)
        weighted = {} if weights is None else {"sample_weight": weights}
        return float(self.function(_Replay(self.classes, X, scores), X, self.classes[labels], **weighted))


def log_loss(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """scikit-learn's log loss without its checks of the input, which cost more than a small fit."""
    of_truth = scores[np.arange(len(labels)), labels].clip(np.finfo(float).eps)
    return float(np.average(-np.log(of_truth), weights=weights))
