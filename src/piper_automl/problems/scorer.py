"""Applying a scikit-learn scorer to predictions that are already computed."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import find, issparse
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer_names
from sklearn.utils import _safe_indexing

from piper_automl.errors import PiperError, suggestion
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.problem import Problem
from piper_automl.tables.frames import as_frame
from piper_automl.utils.quiet import unchecked_and_quiet

ALL_ROWS = slice(None)
# This is the one score that scikit-learn has no name for.
TWEEDIE = "neg_mean_tweedie_deviance"
# These scores have no perfect value.
_WITHOUT_A_BEST = ("positive_likelihood_ratio", "mutual_info_score")
_MAY_BE_NEGATIVE = ("r2", "d2_", "explained_variance", "matthews_corrcoef", "adjusted_")


@dataclass(frozen=True)
class Assessment:
    """How well some rows were predicted, as plain data.

    `scores` and those of the `baseline` go by the names of scikit-learn's scorers. `period` is the span of the rows, if
    they are ordered in time. `intervals` are the 95% intervals of those scores that have one, and `resampled`
    names the units that they come from: "rows", or else "groups", "periods" or both.

    Rows in time have two more baselines. `last_known` has the scores of repeating the previous value of each row's
    series, and `last_trained` those of repeating its last value from before the model's training ended.
    """

    rows: int
    scores: dict[str, float]
    baseline: dict[str, float]
    period: str | None
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict, kw_only=True)
    resampled: tuple[str, ...] = field(default=("rows",), kw_only=True)
    last_known: dict[str, float] = field(default_factory=dict, kw_only=True)
    last_trained: dict[str, float] = field(default_factory=dict, kw_only=True)

    @abstractmethod
    def suits(self, problem: Problem) -> bool:
        """Whether it can be of that problem, which one from a damaged file may not."""


@dataclass(frozen=True)
class Scorer(ABC):
    """A score that scikit-learn names, or else the user's own `function`. Greater is better.

    It scores the rows that `on` has given it. Only a function sees their `X`.
    """

    name: str
    problem: Any
    function: Any = None
    truth: Any = None
    weights: np.ndarray | None = None
    X: Any = None

    def on(self, truth: np.ndarray, weights: np.ndarray | None, X: Any, positions: np.ndarray | None = None) -> Self:
        """Return it for those rows. `positions` are those of the rows in X, if they are not all of it."""
        if self.function and positions is not None and not np.array_equal(positions, np.arange(np.shape(X)[0])):
            X = _safe_indexing(X, positions)
        return replace(self, truth=truth, weights=weights, X=X if self.function else None)

    @property
    @abstractmethod
    def follows_the_loss(self) -> bool:
        """Whether nothing serves it better than the least loss and the plain decision."""

    @property
    def bears_missing_strata(self) -> bool:
        """Whether it can be computed on rows that lack a rare stratum."""
        return True

    @property
    def focus(self) -> int | None:
        """The column of the predictions that matters to the user. None if that is each row's own answer."""
        return 0

    def exposure_of(self, rows: Any) -> np.ndarray | None:
        return None

    def without_function(self) -> Self:
        """Return it without the user's function, which its usual scores then lack."""
        return replace(self, function=None, X=None)

    def decisions(self) -> list[Decision]:
        """List the decision rules that are worth trying, with the plain one first."""
        return [PLAIN_DECISION]

    def __call__(self, predictions: np.ndarray, rows: Any = ALL_ROWS, decision: Decision = PLAIN_DECISION) -> float:
        weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        X = _safe_indexing(self.X, rows) if self.function else np.empty((len(predictions), 0))
        return float(self._score(predictions, decision, X, self.truth[rows], weighted))

    @abstractmethod
    def assess(
        self, predictions: np.ndarray, rows: Any = ALL_ROWS, decision: Decision = PLAIN_DECISION
    ) -> Assessment: ...

    @abstractmethod
    def usual_scores(self, predictions: np.ndarray, rows: Any, decision: Decision) -> dict[str, float]:
        """Compute its own score, and those that are reported beside any."""

    @abstractmethod
    def with_one_more_mistake(self, predictions: np.ndarray, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return copies of the predictions and their rows, each with one badly predicted row added."""

    def range_of(self, name: str, decision: Decision) -> tuple[float, float]:
        """Return the worst and the best that one of its usual scores can be under that decision rule."""
        if name.startswith("<") or name in _WITHOUT_A_BEST:
            return -math.inf, math.inf
        if name.startswith("neg_"):
            return -math.inf, 0.0
        return -math.inf if name.startswith(_MAY_BE_NEGATIVE) else 0.0, 1.0

    @abstractmethod
    def with_truth_of(self, y: Any, weights: np.ndarray | None, X: Any) -> Self:
        """Do as `on` does, for rows that the problem was not made from."""

    @abstractmethod
    def _score(
        self, predictions: np.ndarray, decision: Decision, X: Any, truth: np.ndarray, weighted: dict
    ) -> float: ...

    def _with_own_score(
        self, found: dict[str, Any], predictions: np.ndarray, rows: Any, decision: Decision
    ) -> dict[str, float]:
        """Put its own score before the others. Scores that are not defined for these rows are left out."""
        if self.name not in found and (self.function or not self.name.startswith("<")):
            with suppress(Exception), unchecked_and_quiet():  # The scorer may be the user's.
                found = found | {self.name: self(predictions, rows, decision)}
        return {each: float(found[each]) for each in sorted(found, key=self.name.__ne__) if np.isfinite(found[each])}


class StandIn(BaseEstimator):
    """A stand-in for a fitted model, which knows the answers for one table."""

    def __init__(self, X: Any, answers: np.ndarray) -> None:
        self._X = X
        self._answers = answers

    def predict(self, X: Any) -> np.ndarray:
        self._require_known(X)
        return self._answers.copy()

    def _require_known(self, X: Any) -> None:
        if X is not self._X and not np.array_equal(_cells(X), _cells(self._X)):
            raise ValueError("a scorer can predict only the X that it is given. Select rows after predicting")


def require_scorer_name(scoring: Any) -> None:
    names = [*get_scorer_names(), TWEEDIE]
    if not isinstance(scoring, str) or scoring not in names:
        hint = suggestion(str(scoring), names)
        raise PiperError(f"scoring must be a scikit-learn scorer or the name of one; got {scoring!r}.{hint}")


def _cells(X: Any) -> np.ndarray:
    return np.array(find(X)) if issparse(X) else as_frame(X).to_numpy().astype(str)
