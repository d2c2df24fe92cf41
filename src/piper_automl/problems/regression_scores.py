"""Scoring predicted numbers, and finding the loss that serves a score."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import metrics
from sklearn.base import RegressorMixin

from piper_automl.errors import PiperError
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression, checked_numbers
from piper_automl.problems.scorer import ALL_ROWS, TWEEDIE, Assessment, Scorer, StandIn
from piper_automl.utils.quiet import unchecked_and_quiet

RMSE = "neg_root_mean_squared_error"
MAE = "neg_mean_absolute_error"
R2 = "r2"
_MAPE = "neg_mean_absolute_percentage_error"
_OF_LOGARITHMS = ("neg_mean_squared_log_error", "neg_root_mean_squared_log_error")
POISSON = "neg_mean_poisson_deviance"
GAMMA = "neg_mean_gamma_deviance"
_DEVIANCES = (POISSON, TWEEDIE, GAMMA)
# It is halfway between those two, and is the usual choice for the costs of claims.
TWEEDIE_POWER = 1.5
_OF_MEDIANS = (MAE, _MAPE, "neg_median_absolute_error", "d2_absolute_error_score")
# No mean of a loss over the rows is exactly one of these.
_BESIDE_THE_LOSS = ("neg_median_absolute_error", "neg_max_error")
# The power of the target's unit that a score is in. These are computed in a unit near 1, where no square overflows.
_POWERS_OF_THE_UNIT = {RMSE: 1, MAE: 1, "neg_mean_squared_error": 2, _MAPE: 0, R2: 0, "explained_variance": 0}
NUMBER_SCORES = frozenset({*_POWERS_OF_THE_UNIT, *_OF_LOGARITHMS, *_DEVIANCES, *_OF_MEDIANS, *_BESIDE_THE_LOSS})
# The user's own scorer is called twice for each of these quantiles, so it gets only a sample of the rows.
_QUANTILES_TO_PROBE = np.arange(1, 20) / 20
_ROWS_TO_PROBE = 2000
# The rows are divided into bands of like targets, each of which needs enough rows to tell those quantiles apart.
_BANDS_TO_PROBE = 10
_FEWEST_ROWS_IN_A_BAND = 40
# The report's charts have about this many bins. Each has several rows, so that it gives no single row away.
_MOST_BINS = 20
_FEWEST_ROWS_IN_A_BIN = 10
# The histogram of the errors spans this share of them, since a few huge ones would squeeze the rest into one bin.
_SHARE_IN_HISTOGRAM = 0.98


@dataclass(frozen=True)
class NumberAssessment(Assessment):
    """The baseline predicts the one number that suits the rows best. Neither list tells of a single row.

    `by_prediction` has, for rows of about the same prediction, its mean, the truth's mean and its 10th and 90th
    percentiles, and the count of rows. `residuals` is a histogram of the truth less the prediction: from, to, and rows.
    """

    by_prediction: list[tuple[float, float, float, float, int]]
    residuals: list[tuple[float, float, int]]

    def suits(self, problem: Problem) -> bool:
        return isinstance(problem, Regression) and bool(self.by_prediction) and bool(self.residuals)


class _StandInRegressor(RegressorMixin, StandIn):
    pass


@dataclass(frozen=True)
class NumberScorer(Scorer):
    problem: Regression

    @property
    def follows_the_loss(self) -> bool:
        return not self.function and self.name not in _BESIDE_THE_LOSS

    def with_truth_of(self, y: Any, weights: np.ndarray | None, X: Any) -> Self:
        truth = checked_numbers(y)
        _require_scorable(self.name, truth)
        self.problem.require_a_loss_for(truth)
        return self.on(truth, weights, X)

    def assess(self, predictions: np.ndarray, rows: Any = ALL_ROWS, decision: Decision = PLAIN_DECISION) -> Assessment:
        problem = self.problem
        truth = self.truth[rows]
        answers = self.problem.answers(predictions)
        weights = None if self.weights is None else self.weights[rows]
        constant = best_constant(problem, truth, weights, self.exposure_of(rows))
        own, baseline = (self.usual_scores(each, rows, decision) for each in (predictions, constant))
        count = int(np.clip(len(truth) // _FEWEST_ROWS_IN_A_BIN, 1, _MOST_BINS))
        by_prediction = [
            (*map(float, (answers[each].mean(), truth[each].mean(), *np.quantile(truth[each], [0.1, 0.9]))), len(each))
            for each in np.array_split(np.argsort(answers, kind="stable"), count)
        ]
        reach = float(np.quantile(np.abs(truth - answers), _SHARE_IN_HISTOGRAM)) or problem.scale
        counts, edges = np.histogram(((truth - answers) / reach).clip(-1, 1), _MOST_BINS + 1, (-1, 1))
        residuals = list(zip((edges * reach).tolist(), (edges[1:] * reach).tolist(), counts.tolist(), strict=False))
        return NumberAssessment(len(truth), own, baseline, None, by_prediction, residuals)  # type: ignore[arg-type]

    def with_one_more_mistake(self, predictions: np.ndarray, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The row that adds most to the error comes twice."""
        errors = np.abs(self.problem.answers(predictions) - self.truth[rows])
        places = np.append(
            np.arange(len(rows)), (errors * (1 if self.weights is None else self.weights[rows])).argmax()
        )
        return [(predictions[places], rows[places])]

    def _score(self, predictions: np.ndarray, decision: Decision, X: Any, truth: np.ndarray, weighted: dict) -> float:
        answers = self.problem.answers(predictions)
        if self.function:
            return self.function(_StandInRegressor(X, answers), X, truth, **weighted)
        power = _POWERS_OF_THE_UNIT.get(self.name)
        unit = 1 if power is None else _unit_near(truth)
        score = _scorer_named(self.name)(_StandInRegressor(X, answers / unit), X, truth / unit, **weighted)
        return score * unit ** (power or 0)

    def usual_scores(self, predictions: np.ndarray, rows: Any, decision: Decision) -> dict[str, float]:
        """Compute them without scikit-learn's checks of the input, which resampling would repeat many times."""
        mean = partial(np.average, weights=None if self.weights is None else self.weights[rows])
        unit = _unit_near(self.truth[rows])
        with unchecked_and_quiet():
            truth = self.truth[rows] / unit
            errors = self.problem.answers(predictions) / unit - truth
            squared = mean(errors**2)
            spread = mean((truth - mean(truth)) ** 2) * bool(np.ptp(truth))
            # The baseline's R² is 0 but for rounding.
            found = {RMSE: -unit * squared**0.5, MAE: -unit * mean(np.abs(errors)), R2: round(1 - squared / spread, 12)}
        return self._with_own_score(found, predictions, rows, PLAIN_DECISION)


def best_constant(problem: Problem, truth: np.ndarray, weights: np.ndarray | None, exposure: Any) -> np.ndarray:
    """Predict what suits these rows best as a whole. With an exposure, that is one rate."""
    learned = problem.per_exposure(problem.target_of(truth), problem.learning_weights(truth, weights), exposure)
    return problem.times_exposure(np.tile(problem.baseline(*learned), (len(truth), 1)), exposure)


def _scorer_named(name: str) -> Any:
    if name == TWEEDIE:
        return metrics.make_scorer(metrics.mean_tweedie_deviance, power=TWEEDIE_POWER, greater_is_better=False)
    return metrics.get_scorer(name)


def _unit_near(truth: np.ndarray) -> float:
    return np.exp2(np.frexp(np.abs(truth).max())[1] - 1)


def regression_for(y: Any, scoring: Any, allow_negative: bool = False, X: Any = None) -> tuple[Regression, np.ndarray]:
    """Return the problem whose loss serves the score, still to be taught, and the truth. A scorer may need X."""
    truth = checked_numbers(y)
    name = _name_among_scikit_learns(scoring)
    _require_scorable(name, truth)
    least = 1.0 if name in _DEVIANCES else None if allow_negative and name not in _OF_LOGARITHMS else 0.0
    problem = Regression(0, 1, 0.5 if name in _OF_MEDIANS else None, name in _OF_LOGARITHMS, name == _MAPE, least)
    taught = problem.taught_by(truth)
    if name is None and callable(scoring):
        problem = replace(problem, quantile=_quantile_that_serves(NumberScorer("", taught, scoring).on(truth, None, X)))
    return problem, truth


def _name_among_scikit_learns(scoring: Any) -> str | None:
    """It also recognizes what `make_scorer` made of the same metric, for which there is no public way to ask."""
    if isinstance(scoring, str):
        return scoring
    metric = getattr(scoring, "_score_func", None)
    names = sorted(NUMBER_SCORES - {TWEEDIE})
    return next((name for name in names if metrics.get_scorer(name)._score_func is metric), None)


def _quantile_that_serves(scorer: NumberScorer) -> float | None:
    """Return the quantile that scores best within bands of like targets, or None if the mean does as well.

    A band stands for what a model leaves unexplained. The whole target is far wider, and there a relative error would
    favour a much lower quantile than it does for a model. It only settles ties, as among a few whole numbers.
    """
    rows = np.arange(0, len(scorer.truth), 1 + len(scorer.truth) // _ROWS_TO_PROBE)
    rows = rows[np.argsort(scorer.truth[rows], kind="stable")]
    target = scorer.problem.target_of(scorer.truth[rows])
    counts = int(np.clip(len(rows) // _FEWEST_ROWS_IN_A_BAND, 1, _BANDS_TO_PROBE)), 1

    def score(quantile: float | None, count: int) -> float:
        bands = np.array_split(target, count)
        values = [each.mean() if quantile is None else np.quantile(each, quantile) for each in bands]
        return float(f"{scorer(np.repeat(values, list(map(len, bands)))[:, None], rows):.9g}")

    try:
        with unchecked_and_quiet():
            return max([None, *_QUANTILES_TO_PROBE.tolist()], key=lambda each: [score(each, n) for n in counts])
    except Exception:  # The engine tries the scorer too, and tells of its error.
        return None


def _require_scorable(name: str | None, truth: np.ndarray) -> None:
    if name in (*_OF_LOGARITHMS, *_DEVIANCES) and (count := int((truth < 0).sum())):
        raise PiperError(f"{name} is not defined for a negative target, which {count} of the {len(truth)} rows have")
    if name in (_MAPE, GAMMA) and (count := int((truth == 0).sum())):
        raise PiperError(f"{name} is not defined for a target of 0, which {count} of the {len(truth)} rows have")
