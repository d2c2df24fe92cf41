"""Scoring predictions that are proportional to an exposure, and choosing the deviance that serves a score."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance, mean_tweedie_deviance

from piper_automl.errors import PiperError, warn
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.exposure import ExposureRegression
from piper_automl.problems.regression import checked_numbers
from piper_automl.problems.regression_scores import GAMMA, POISSON, R2, TWEEDIE_POWER, NumberScorer, best_constant
from piper_automl.problems.scorer import ALL_ROWS, TWEEDIE, Assessment
from piper_automl.tables.constrained_columns import exposure_in
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import as_frame

# scikit-learn has a function of this name, though its baseline knows no exposure.
EXPLAINED = "d2_tweedie_score"
_POWERS_BY_NAME = {POISSON: 1.0, TWEEDIE: TWEEDIE_POWER, GAMMA: 2.0}
# Counts that are often 0 are seldom large. Where most other values exceed this, they are amounts such as claims' costs.
_COMMON_ZEROS = 0.05
_LARGEST_USUAL_COUNT = 30


@dataclass(frozen=True)
class ExposureScorer(NumberScorer):
    """It scores totals. A row without exposure is predicted as 0 and has no deviance, so it does not count."""

    problem: ExposureRegression
    exposure: Any = None

    @property
    def follows_the_loss(self) -> bool:
        return _power_of(self.function or self.name) == self.problem.power

    def on(self, truth: np.ndarray, weights: np.ndarray | None, X: Any, positions: np.ndarray | None = None) -> Self:
        exposure = exposure_in(as_frame(X), self.problem.exposure, Conventions())
        exposure = exposure if positions is None else exposure[positions]
        if not exposure.all():
            weights = (1.0 if weights is None else weights) * (exposure > 0)
        return replace(super().on(truth, weights, X, positions), exposure=exposure)

    def with_truth_of(self, y: Any, weights: np.ndarray | None, X: Any) -> Self:
        scorer = super().with_truth_of(y, weights, X)
        if count := int((scorer.exposure == 0).sum()):
            warn(f"{count} of the {len(scorer.exposure)} rows have an exposure of 0, and are not scored")
        return scorer

    def exposure_of(self, rows: Any) -> np.ndarray:
        return self.exposure[rows]

    def __call__(self, predictions: np.ndarray, rows: Any = ALL_ROWS, decision: Decision = PLAIN_DECISION) -> float:
        return super().__call__(*self._with_exposure(predictions, rows), decision)

    def assess(self, predictions: np.ndarray, rows: Any = ALL_ROWS, decision: Decision = PLAIN_DECISION) -> Assessment:
        return super().assess(*self._with_exposure(predictions, rows), decision)

    def usual_scores(self, predictions: np.ndarray, rows: Any, decision: Decision) -> dict[str, float]:
        """The share of the deviance that is explained takes the place of R², which the exposure alone would decide."""
        predictions, rows = self._with_exposure(predictions, rows)
        if not len(predictions):
            return {}
        scores = super().usual_scores(predictions, rows, decision)
        scores = {name: score for name, score in scores.items() if name != R2 or name == self.name}
        truth = self.truth[rows]
        weights = None if self.weights is None else self.weights[rows]
        one_rate = best_constant(self.problem, truth, weights, self.exposure[rows])
        own, baseline = (
            self.problem.loss(each, self.problem.target_of(truth), weights) for each in (predictions, one_rate)
        )
        # The baseline's share is 0 but for rounding.
        return scores | {EXPLAINED: round(1 - own / baseline, 12)} if baseline > 0 and predictions.all() else scores

    def _with_exposure(self, predictions: np.ndarray, rows: Any) -> tuple[np.ndarray, Any]:
        has_exposure = self.exposure[rows] > 0
        if has_exposure.all():
            return predictions, rows
        return predictions[has_exposure], np.arange(len(self.truth))[rows][has_exposure]


def deviance_for(y: Any) -> str:
    """Name the score that suits a target: Poisson deviance for counts, and Tweedie deviance for amounts."""
    truth = checked_numbers(y)
    positive = truth[truth > 0]
    has_zeros = 0 < len(positive) < (1 - _COMMON_ZEROS) * len(truth)
    are_amounts = (truth % 1).any() or (has_zeros and np.median(positive) > _LARGEST_USUAL_COUNT)
    return TWEEDIE if are_amounts else POISSON


def exposure_regression_for(y: Any, scoring: Any, exposure: str) -> tuple[ExposureRegression, np.ndarray]:
    """Return the problem, still to be taught, and the truth. Under any other score, the target decides the deviance."""
    truth = checked_numbers(y)
    power = _power_of(scoring)
    power = _POWERS_BY_NAME[deviance_for(truth)] if power is None else power
    if not (isinstance(power, Real) and 1 <= float(power) <= 2):
        raise PiperError(f"With an exposure, the power of a Tweedie deviance must be from 1 to 2; got {power!r}")
    if power == 2 and (count := int((truth == 0).sum())):
        raise PiperError(f"The gamma deviance is not defined for a target of 0, which {count} rows have")
    problem = ExposureRegression(power=float(power), exposure=exposure)
    problem.require_a_loss_for(truth)
    return problem, truth


def _power_of(scoring: Any) -> Any:
    """It also recognizes what `make_scorer` made of a deviance, for which there is no public way to ask."""
    if isinstance(scoring, str):
        return _POWERS_BY_NAME.get(scoring)
    metric = getattr(scoring, "_score_func", None)
    if metric is mean_tweedie_deviance:
        return scoring._kwargs.get("power", 0)
    return 1.0 if metric is mean_poisson_deviance else 2.0 if metric is mean_gamma_deviance else None
