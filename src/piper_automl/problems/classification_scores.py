"""Scoring probabilities, and the classes that a decision makes of them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import ClassifierMixin

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.problems.classification import Classification, log_loss
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.labels import MOST_AMBIGUOUS_NUMBERS, positions_among
from piper_automl.problems.problem import Problem
from piper_automl.problems.ranking import Cut, Ranking, area_under_roc, cuts_of
from piper_automl.problems.scorer import ALL_ROWS, Assessment, Scorer, StandIn
from piper_automl.tables.conventions import ColumnFormat
from piper_automl.tables.numbers import read_numbers, unit_of

# Scores for which nothing beats honest probabilities and the most likely class.
_FOLLOW_PROBABILITIES = ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "top_k", "d2_")
OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")
# These see two classes as the positive one and the rest.
_OF_TWO_CLASSES = (*OF_ONE_CLASS, "roc_auc", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")
# If they are told the classes, these also work on rows that lack one.
_TOLD_THE_CLASSES = {
    "neg_log_loss": metrics.log_loss,
    "neg_brier_score": metrics.brier_score_loss,
    "d2_log_loss_score": metrics.d2_log_loss_score,
    "d2_brier_score": metrics.d2_brier_score,
}
# Scores such as balanced accuracy and F1 want a rare class predicted more often than it is likely. Missing a class
# costs its share raised to one of these.
_POWERS_OF_SHARES = (-0.25, -0.5, -0.75, -1, 0.25, 0.5)
# Two classes of equal shares may still want another threshold, so their shares count as at least this far apart.
_LEAST_LOG_ODDS = 1.5
# A calibration curve has a point for each tenth of the probabilities, as is usual.
_CALIBRATION_BINS = 10
# The mean of the user's costs over the rows, negated as scikit-learn's losses are.
COST = "neg_cost"


@dataclass(frozen=True)
class ClassAssessment(Assessment):
    """The baseline predicts the classes' shares.

    `confusion` has a true class, a predicted one and a count of rows. `calibration` has, for each tenth of the
    probabilities, their mean, the share of rows for which they came true, and the rows. Those probabilities are of the
    `positive` class, or of the predicted one where there are more than two. `new_classes` are those that the model
    lacks, which are numbered after its own. `cuts` are of the positive class. Under the user's costs, `plain_cost` is
    what the most likely class would have cost for a row, and the baseline's cost is that of the cheapest one class.
    If the classes are numbers, `errors_as_amounts` has the mean absolute error of the model and of the best constant.
    """

    confusion: list[tuple[int, int, int]]
    calibration: list[tuple[float, float, int]]
    positive: int | None
    new_classes: tuple[str, ...] = ()
    cuts: list[Cut] = field(default_factory=list)
    plain_cost: float | None = None
    errors_as_amounts: tuple[float, float] | None = None

    @property
    def ranking(self) -> Ranking | None:
        """It is None unless the model has two classes, and the rows have both."""
        if self.positive is None or not self.cuts or min(self.cuts[0][1:]) <= 0:
            return None
        return Ranking(self.cuts, self.positive)

    def suits(self, problem: Problem) -> bool:
        named = {self.positive or 0, *(label for cell in self.confusion for label in cell[:2])}
        return isinstance(problem, Classification) and bool(self.confusion) and named <= set(range(problem.outputs))


class _StandInClassifier(ClassifierMixin, StandIn):
    def __init__(self, X: Any, classes: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray) -> None:
        super().__init__(X, classes[predicted])
        self.classes_ = classes
        self._probabilities = probabilities

    def predict_proba(self, X: Any) -> np.ndarray:
        self._require_known(X)
        return self._probabilities.copy()


@dataclass(frozen=True)
class ClassScorer(Scorer):
    """The truth has positions in the problem's classes, and then in `new_classes`, which the model lacks."""

    problem: Classification
    new_classes: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.name in OF_ONE_CLASS and self.problem.outputs == 2 and self._positive is None:
            raise PiperError(f"{self.name} needs positive_class (--positive), one of {quoted(self.problem.signature)}")

    @property
    def follows_the_loss(self) -> bool:
        return follows_probabilities(self.name)

    @property
    def bears_missing_strata(self) -> bool:
        return self.name == "accuracy" or self.name in _TOLD_THE_CLASSES

    @property
    def focus(self) -> int | None:
        return self._positive_of_two if self.problem.outputs == 2 else None

    def decisions(self) -> list[Decision]:
        if self.follows_the_loss:
            return [PLAIN_DECISION]
        shares = self.problem.baseline(self.truth, self.weights)
        logs = np.log(shares.clip(shares[shares > 0].min()))
        if len(logs) == 2 and np.ptp(logs) < _LEAST_LOG_ODDS:
            logs = _LEAST_LOG_ODDS * (np.arange(2) != (logs.argmin() if self._positive is None else self._positive))
        costs = (np.exp(power * (logs - logs.mean())) for power in _POWERS_OF_SHARES)
        return [PLAIN_DECISION, *(Decision(tuple(each.tolist())) for each in costs)]

    def with_truth_of(self, y: Any, weights: np.ndarray | None, X: Any) -> Self:
        """A row of a class that the model lacks is one that it gets wrong."""
        labels = positions_among(self.problem.classes, y)
        is_new = labels < 0
        if is_new.all():
            raise PiperError(f"No row has one of the model's classes, which are {quoted(self.problem.class_names)}")
        numbers, new_classes = pd.factorize(pd.Series(y)[is_new])
        labels[is_new] = self.problem.outputs + numbers
        if is_new.any():
            warn(
                f"{is_new.sum()} of {len(y)} rows count as errors, since the model lacks their classes",
                new_classes.tolist(),
            )
        return replace(self.on(labels, weights, X), new_classes=tuple(new_classes))

    def assess(self, predictions: np.ndarray, rows: Any = ALL_ROWS, decision: Decision = PLAIN_DECISION) -> Assessment:
        labels = self.truth[rows]
        weights = None if self.weights is None else self.weights[rows]
        count = self.problem.outputs
        predicted = decision(predictions)
        shares = np.bincount(labels, weights, count)[:count] + np.finfo(float).tiny
        pairs, counts = np.unique(labels * count + predicted, return_counts=True)
        positive = self.focus if decision.threshold is None else decision.positive
        watched = predicted if positive is None else np.full(len(labels), positive)
        probabilities = predictions[np.arange(len(labels)), watched]
        came_true = labels == watched
        by_shares = np.broadcast_to(shares / shares.sum(), predictions.shape)
        baseline = self.usual_scores(by_shares, rows, PLAIN_DECISION)
        plain_cost = None
        if decision.costs:
            baseline[COST] = -_cost(decision, labels, Decision(costs=decision.costs)(by_shares), weights)
            plain_cost = _cost(decision, labels, PLAIN_DECISION(predictions), weights)
        return ClassAssessment(
            rows=len(labels),
            scores=self.usual_scores(predictions, rows, decision),
            baseline=baseline,
            period=None,
            confusion=np.column_stack([*np.divmod(pairs, count), counts]).tolist(),
            calibration=_calibration_curve(probabilities, came_true, weights),
            positive=positive,
            new_classes=tuple(map(str, self.new_classes)),
            cuts=[]
            if positive is None
            else cuts_of(probabilities, came_true, weights, decision.threshold_for(positive)),
            plain_cost=plain_cost,
            errors_as_amounts=_errors_as_amounts(self._amounts, labels, predicted, weights),
        )

    def range_of(self, name: str, decision: Decision) -> tuple[float, float]:
        """A negative cost is a gain, and where a decision can gain something, a cost of 0 is not the best."""
        if name == COST and any(cost < 0 for *_, cost in decision.costs):
            return -np.inf, np.inf
        return super().range_of(name, decision)

    def with_one_more_mistake(self, predictions: np.ndarray, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """A row of the rarest class gets the prediction of a typical other row, or the other way round."""
        labels = self.truth[rows]
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        sizes = np.bincount(labels, weights)
        rarest = int(np.where(sizes > 0, sizes, np.inf).argmin())
        probabilities = self._with_new_classes(predictions)[:, rarest]
        sides = [np.flatnonzero(mask & (weights > 0)) for mask in (labels == rarest, labels != rarest)]
        rare, other = (_median_place(probabilities, side, weights) if len(side) else None for side in sides)
        assert rare is not None
        if other is None:  # All rows have one class, so any other is a mistake.
            return [(np.vstack([predictions, np.roll(predictions[rare], 1)]), np.append(rows, rows[rare]))]
        return [
            (np.vstack([predictions, predictions[predicted]]), np.append(rows, rows[true]))
            for predicted, true in ((other, rare), (rare, other))
        ]

    @property
    def _positive(self) -> int | None:
        """Without one from the user, scores of one class are about the class 1, as in scikit-learn."""
        if self.problem.positive is None and self.name in OF_ONE_CLASS and 1 in self.problem.signature:
            return int(self.problem.signature.index(1))
        return self.problem.positive

    @property
    def _amounts(self) -> np.ndarray | None:
        """The number that each class is, if there are so few that they may as well be amounts."""
        if not 2 < self.problem.outputs <= MOST_AMBIGUOUS_NUMBERS:
            return None
        names = pd.Series([*self.problem.class_names, *map(str, self.new_classes)], dtype="string")
        amounts = read_numbers(names, ColumnFormat(unit=unit_of(names)), False).values()
        return amounts if np.isfinite(amounts).all() else None

    @property
    def _positive_of_two(self) -> int:
        return 1 if self._positive is None else self._positive

    def _with_new_classes(self, predictions: np.ndarray) -> np.ndarray:
        return np.pad(predictions, [(0, 0), (0, len(self.new_classes))]) if self.new_classes else predictions

    def _score(self, predictions: np.ndarray, decision: Decision, X: Any, truth: np.ndarray, weighted: dict) -> float:
        classes = self.problem.classes
        predicted = decision(predictions)
        if self.function:
            names = np.append(classes, self.new_classes) if self.new_classes else classes
            return self.function(_StandInClassifier(X, classes, predictions, predicted), X, names[truth], **weighted)
        predictions = self._with_new_classes(predictions)
        if self.name in _OF_TWO_CLASSES and len(classes) == 2:
            truth, predicted = ((each == self._positive_of_two).astype(int) for each in (truth, predicted))
            of_positive = predictions[:, self._positive_of_two]
            predictions = np.column_stack([1 - of_positive, of_positive])
        numbers = np.arange(predictions.shape[1])
        function = metrics.get_scorer(self.name)
        if metric := _TOLD_THE_CLASSES.get(self.name):
            is_gain = not self.name.startswith("neg_")
            function = metrics.make_scorer(
                metric, greater_is_better=is_gain, response_method="predict_proba", labels=numbers
            )
        return function(_StandInClassifier(X, numbers, predictions, predicted), X, truth, **weighted)

    def usual_scores(self, predictions: np.ndarray, rows: Any, decision: Decision) -> dict[str, float]:
        labels = self.truth[rows]
        weights = None if self.weights is None else self.weights[rows]
        predicted = decision(predictions)
        is_right = predicted == labels
        sizes = np.bincount(labels, weights)
        hits = np.bincount(labels, is_right * (1 if weights is None else weights))
        found = {
            "accuracy": hits.sum() / sizes.sum(),
            "balanced_accuracy": (hits[sizes > 0] / sizes[sizes > 0]).mean(),
            "neg_log_loss": -log_loss(self._with_new_classes(predictions), labels, weights),
        }
        if self.problem.outputs == np.count_nonzero(sizes[:2]) == 2:
            positive = self._positive_of_two
            found["roc_auc"] = area_under_roc(predictions[:, positive], labels == positive, weights)
        if decision.costs:
            found[COST] = -_cost(decision, labels, predicted, weights)
        return self._with_own_score(found, predictions, rows, decision)


def _median_place(values: np.ndarray, places: np.ndarray, weights: np.ndarray) -> int:
    """Return the one of those places that has the weighted median of the values."""
    ordered = places[np.argsort(values[places], kind="stable")]
    totals = np.cumsum(weights[ordered])
    return int(ordered[totals.searchsorted(totals[-1] / 2)])


def _errors_as_amounts(
    amounts: np.ndarray | None, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
) -> tuple[float, float] | None:
    if amounts is None:
        return None
    truth = amounts[labels]
    median = np.quantile(truth, 0.5, weights=weights, method="inverted_cdf")
    own, constant = (float(np.average(np.abs(truth - each), weights=weights)) for each in (amounts[predicted], median))
    return own, constant


def _cost(decision: Decision, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.average(decision.costs_of(labels, predicted), weights=weights))


def follows_probabilities(scoring: str) -> bool:
    return scoring.startswith(_FOLLOW_PROBABILITIES)


def depends_on_the_decision(scoring: str) -> bool:
    return scoring == "accuracy" or not follows_probabilities(scoring)


def _calibration_curve(
    probabilities: np.ndarray, came_true: np.ndarray, weights: np.ndarray | None
) -> list[tuple[float, float, int]]:
    weights = np.ones(len(probabilities)) if weights is None else weights
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    total, expected, true, rows = (
        np.bincount(bins, each) for each in (weights, weights * probabilities, weights * came_true, None)
    )
    return [(float(expected[i] / total[i]), float(true[i] / total[i]), int(rows[i])) for i in np.flatnonzero(total)]
