"""Applying a scikit-learn scorer to class scores that are already computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import find, issparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.utils import _safe_indexing

from piper_automl.errors import PiperError, placeholder, quoted, suggestion
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import positive_position
from piper_automl.tables.table import Table

# Scores for which nothing beats honest probabilities.
_FOLLOW_PROBABILITIES = ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "top_k", "d2_")
OF_ONE_CLASS = dict.fromkeys(("f1", "precision", "recall", "jaccard"), "predict") | {
    "average_precision": "predict_proba"
}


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
    return np.array(find(X)) if issparse(X) else as_frame(X).to_numpy().astype(str)


@dataclass(frozen=True)
class Scorer:
    """The user's scorer, which sees the user's own labels and, if it is their own function, their table."""

    function: Any
    classes: np.ndarray
    name: str
    positive: int | None = None
    X: Any = None
    follows_probabilities: bool = False

    @classmethod
    def for_table(cls, scoring: Any, table: Table, positive_class: Any = None) -> "Scorer":
        if not callable(scoring):
            return cls.named(scoring, table.classes, positive_class)
        positive = positive_position(table.classes, positive_class)
        X = table.given_X if table.kept is None else _safe_indexing(table.given_X, table.kept)
        return cls(scoring, table.classes, placeholder(scoring), positive, X)

    @classmethod
    def named(cls, scoring: Any, classes: np.ndarray, positive_class: Any = None) -> "Scorer":
        if not isinstance(scoring, str) or scoring not in get_scorer_names():
            hint = suggestion(str(scoring), get_scorer_names())
            raise PiperError(f"scoring must be a scikit-learn scorer or the name of one; got {scoring!r}.{hint}")
        function, positive = get_scorer(scoring), positive_position(classes, positive_class)
        if scoring in OF_ONE_CLASS and positive is None and len(classes) == 2 and 1 in classes.tolist():
            positive = classes.tolist().index(1)  # As in scikit-learn.
        if scoring == "neg_log_loss":  # Told the classes, it also works on validation rows that lack one.
            function = make_scorer(
                metrics.log_loss, greater_is_better=False, response_method="predict_proba", labels=classes
            )
        elif scoring in OF_ONE_CLASS and positive is not None:
            metric = getattr(metrics, f"{scoring}_score")
            function = make_scorer(metric, response_method=OF_ONE_CLASS[scoring], pos_label=classes[positive])
        elif scoring in OF_ONE_CLASS and len(classes) == 2:
            raise PiperError(f"{scoring} needs positive_class (--positive), one of {quoted(classes.tolist())}")
        return cls(function, classes, scoring, positive, None, scoring.startswith(_FOLLOW_PROBABILITIES))

    def __call__(self, rows: np.ndarray, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> float:
        """The score of some of the table's rows. Greater is better."""
        X = rows[:, None] if self.X is None else _safe_indexing(self.X, rows)
        weighted = {} if weights is None else {"sample_weight": weights}
        return float(self.function(_Replay(self.classes, X, scores), X, self.classes[labels], **weighted))


def log_loss(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """scikit-learn's log loss without its checks of the input, which cost more than a small fit."""
    of_truth = scores[np.arange(len(labels)), labels].clip(np.finfo(float).eps)
    return float(np.average(-np.log(of_truth), weights=weights))
