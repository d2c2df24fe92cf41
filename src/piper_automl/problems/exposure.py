"""Predicting a count or an amount that is proportional to an exposure, such as the claims in a policy's years.

Operators never see the exposure. They learn the rate, which is the target divided by it, with weights that make the
rates' deviance equal to that of the totals. That is the same as an offset of the exposure's logarithm, and any learner
that takes weights can do it. A fitted pipeline multiplies its rate by the exposure last of all.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from piper_automl.errors import PiperError
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.linear_calibration import LinearCalibration
from piper_automl.problems.problem import Calibrator
from piper_automl.problems.regression import LEAST_SHARE_OF_THE_MEAN, Regression
from piper_automl.utils.stored_types import stored

# A correction has two parameters, and has to gain this much evidence for them.
_EVIDENCE_TO_CALIBRATE = 2
# A target that the exposure alone explains has no spread, and the spread is divided by.
_LEAST_SPREAD = 1e-9


@stored("deviance")
@dataclass(frozen=True)
class Deviance(Regression):
    """The loss is the Tweedie deviance of that `power`: Poisson's at 1, and the gamma distribution's at 2.

    The target has a mean of 1. Around the baseline its variance is `dispersion`, and its loss is `baseline_loss`. For
    rare events the first is far greater, and it says how little a row tells.
    """

    power: float = 1
    dispersion: float = 1
    baseline_loss: float = 1

    def loss_inputs(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.ratios(self.bounded(predictions)[:, 0], target)

    def ratios(self, predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the prediction over the target, or minus the prediction where the target is 0."""
        return predicted / np.where(target > 0, target, -1)

    def losses(self, loss_inputs: np.ndarray) -> np.ndarray:
        sizes = np.abs(loss_inputs)
        is_positive = loss_inputs > 0
        ratios = loss_inputs[is_positive]
        rising, falling = 2 - self.power, 1 - self.power
        halves = sizes**rising / (rising or 1)
        halves[is_positive] = _box_cox(ratios, rising) - _box_cox(ratios, falling)
        return 2 * halves

    def loss_factors(self, target: np.ndarray) -> np.ndarray:
        return np.where(target > 0, target, 1) ** (2 - self.power)

    def loss(self, predictions: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> float:
        losses = self.losses(self.loss_inputs(predictions, target)) * self.loss_factors(target)
        return float(np.average(losses, weights=weights))

    def in_users_unit(self, loss: float) -> float:
        return loss * self.scale ** (2 - self.power)

    def unit_of_evidence(self, loss: float) -> float:
        return 2 * self.dispersion * loss / self.baseline_loss

    def learn_calibration(
        self,
        predictions: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray | None,
        baselines: np.ndarray,
        in_time: bool,
        caution: float = 0.5,
    ) -> Calibrator | None:
        """Learn a line that moves the predictions towards their mean, and gives them the level of the target."""
        weights = np.ones(len(target)) if weights is None else weights
        if in_time or not weights @ target:
            return None
        predicted = self.bounded(predictions)
        mean = float(np.average(predicted[:, 0], weights=weights))

        def line_with(share: float) -> LinearCalibration:
            mixed = (1 - share) * predicted[:, 0] + share * mean
            level = float(np.average(target / mixed, weights=weights * mixed ** (2 - self.power)))
            return LinearCalibration(level * (1 - share), level * share * mean)

        found = minimize_scalar(
            lambda share: self.loss(line_with(share)(predicted), target, weights),
            bounds=(0, 1),
            options={"xatol": 1e-2},
        )
        line = line_with(float(found.x))
        before, after = (self.loss(each, target, weights) for each in (predictions, line(predictions)))
        needed = (_EVIDENCE_TO_CALIBRATE + caution) * self.unit_of_evidence(before)
        return line if (before - after) * weights.sum() > needed else None


@stored("regression with exposure")
@dataclass(frozen=True)
class ExposureRegression(Deviance):
    """The target and the predictions are totals. `rates` is the problem that operators solve.

    Both have a mean of 1, so a rate is the total at the mean exposure.
    """

    exposure: str = ""
    rates: Deviance = Deviance()

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "ExposureRegression":
        fields = {name: value for name, value in data.items() if name != "name"}
        return replace(cls(**fields), rates=Deviance(**data["rates"]))

    def taught_by(self, truth: np.ndarray) -> "ExposureRegression":
        self.require_a_loss_for(truth)
        if not truth.any():
            raise PiperError(f"The target is 0 in all {len(truth)} rows with an exposure, so there is nothing to learn")
        return replace(self, scale=float(truth.mean()), least=0.0)

    def limited_to(self, truth: np.ndarray, follows_time: bool) -> "ExposureRegression":
        """A bound on the totals would end their proportionality, so only the rates have any."""
        return self

    def with_rates_of(self, truth: np.ndarray, exposure: np.ndarray) -> "ExposureRegression":
        """Learn the mean rate, and how far the rows stray from it."""
        target = self.target_of(truth)
        expected = exposure / exposure.mean()
        dispersion = float(np.square(target - expected).sum() / (expected**self.power).sum())
        loss = self.loss(expected[:, None], target)
        spread: Any = {"dispersion": max(dispersion, _LEAST_SPREAD), "baseline_loss": max(loss, _LEAST_SPREAD)}
        rate = self.scale / float(exposure.mean())
        rates = Deviance(scale=rate, least=LEAST_SHARE_OF_THE_MEAN * rate, power=self.power, **spread)
        return replace(self, rates=rates, **spread)

    def require_a_loss_for(self, truth: np.ndarray) -> None:
        if count := int((truth < 0).sum()):
            raise PiperError(f"With an exposure, the target is a count or an amount, and {count} rows are below 0")

    @property
    def for_operators(self) -> Deviance:
        return self.rates

    def per_exposure(
        self, target: np.ndarray, weights: np.ndarray | None, exposure: Any
    ) -> tuple[np.ndarray, np.ndarray | None]:
        relative = self._relative(exposure)
        has_exposure = relative > 0
        rates = np.divide(target, relative, out=np.zeros(len(target)), where=has_exposure)
        return rates, (1 if weights is None else weights) * has_exposure * relative ** (2 - self.power)

    def times_exposure(self, predictions: Any, exposure: Any) -> Any:
        return predictions * self._relative(exposure)[:, None]

    def guesses(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).lognormal(size=(count, 1))

    def bounded(self, predictions: np.ndarray) -> np.ndarray:
        return np.maximum(predictions, 0)

    def answers(self, predictions: np.ndarray, decision: Decision = PLAIN_DECISION) -> np.ndarray:
        return predictions[:, 0].astype(float) * self.scale

    def learn_calibration(self, *_: Any, **__: Any) -> None:
        """Each learner's rates are calibrated already, and a line through the totals would not be proportional."""

    def _relative(self, exposure: Any) -> Any:
        return exposure * (self.rates.scale / self.scale)


def _box_cox(values: np.ndarray, power: float) -> np.ndarray:
    logs = np.log(values)
    return np.expm1(power * logs) / power if power else logs
