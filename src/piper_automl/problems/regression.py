"""The problem of predicting a number."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from piper_automl.errors import PiperError
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.linear_calibration import LinearCalibration
from piper_automl.problems.problem import Calibrator, Problem
from piper_automl.tables.value_range import ValueRange
from piper_automl.utils.stored_types import stored

# A few strata are enough to give every fold low and high targets, and each needs a few rows for every fold.
_MOST_STRATA = 5
_FEWEST_ROWS_IN_A_STRATUM = 10
# The strata's edges come from a sample of about this size, since sorting a large target is slow.
_ROWS_TO_FIND_STRATA = 10_000
# This bound is in units of the target's spread. It keeps the square of an error finite in single precision.
_FARTHEST = 1e9
# The exponential of a larger number would soon overflow.
_LARGEST_LOGARITHM = 700
# Deviances need a prediction above 0, which is then at least this share of the mean.
LEAST_SHARE_OF_THE_MEAN = 1e-3


@stored("regression")
@dataclass(frozen=True)
class Regression(Problem):
    """The truth is in the user's unit. The target is the truth, or log(1 + truth) if `is_logged`, less `centre` and
    divided by `scale`.

    The loss is the squared error, or with a `quantile` twice the pinball loss, which at a half is the absolute error.
    If it `is_relative`, a row counts in inverse proportion to its truth. No answer is below `least`, nor
    outside the bounds of the truth's `range`.
    """

    centre: float = 0
    scale: float = 1
    quantile: float | None = None
    is_logged: bool = False
    is_relative: bool = False
    least: float | None = None
    range: ValueRange | None = None

    name = "regression"
    small_loss = 1e-6
    scores_have_a_unit = True

    def taught_by(self, truth: np.ndarray) -> "Regression":
        """Learn the scale. A floor of 0 is dropped if the truth is below it, and one above 0 follows the mean."""
        self.require_a_loss_for(truth)
        if not len(truth) or truth.min() == truth.max():
            raise PiperError(
                f"The target is constant: its {len(truth)} sample(s) have one value, so there is nothing to learn"
            )
        values = np.log1p(truth) if self.is_logged else truth
        # Dividing first keeps the squares of a very large or small unit within a float's range.
        size = np.abs(values).max()
        least = None if truth.min() < 0 else self.least and float(LEAST_SHARE_OF_THE_MEAN * truth.mean())
        centre, scale = (float(each * size) for each in ((values / size).mean(), (values / size).std()))
        return replace(self, centre=centre, scale=scale, least=least, range=None)

    def limited_to(self, truth: np.ndarray, follows_time: bool) -> "Regression":
        """Bounds on each column are not enough: where columns are nearly copies, large weights cancel, and one odd
        value is magnified.
        """
        found = ValueRange.around(truth.min(), np.median(truth), truth.max())
        return replace(self, range=found.for_trends(may_fall=True) if found and follows_time else found)

    def require_a_loss_for(self, truth: np.ndarray) -> None:
        if self.is_logged and (count := int((truth < 0).sum())):
            raise PiperError(f"A logarithmic error is not defined for a negative target, which {count} rows have")
        if self.is_relative and (count := int((truth == 0).sum())):
            raise PiperError(f"A percentage error is not defined for a target of 0, which {count} rows have")

    @property
    def outputs(self) -> int:
        return 1

    @property
    def loss_name(self) -> str:
        return "loss"

    @property
    def signature(self) -> Any:
        """Run folders record it. The range follows from the truth, which they record too."""
        return {name: value for name, value in self.as_data().items() if name != "range"}

    @property
    def zero(self) -> float:
        """The target where the truth is 0."""
        return -self.centre / self.scale

    def as_data(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Regression":
        fields = {name: value for name, value in data.items() if name != "name"}
        return replace(cls(**fields), range=ValueRange.from_data(data.get("range")))

    def truth_of(self, y: Any) -> np.ndarray:
        return checked_numbers(y)

    def target_of(self, truth: np.ndarray) -> np.ndarray:
        return ((np.log1p(truth) if self.is_logged else truth) - self.centre) / self.scale

    def learning_weights(self, truth: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        if not self.is_relative:
            return weights
        relative = (1 if weights is None else weights) * np.abs(truth).min() / np.abs(truth)
        return relative / relative[relative > 0].mean()

    def strata(self, truth: np.ndarray) -> np.ndarray:
        """Bin the rows by rank, so that equal values stay together."""
        ordered = np.sort(truth[:: 1 + len(truth) // _ROWS_TO_FIND_STRATA])
        count = np.clip(len(truth) // _FEWEST_ROWS_IN_A_STRATUM, 2, _MOST_STRATA)
        ranks = (ordered.searchsorted(truth, "left") + ordered.searchsorted(truth, "right")) / 2
        bins = np.minimum(ranks * count // len(ordered), count - 1).astype(int)
        return (np.cumsum(np.bincount(bins) > 0) - 1)[bins]

    def statistics(self, target: np.ndarray) -> np.ndarray:
        return target[:, None]

    def baseline(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if self.quantile is None:
            return np.array([np.average(target, weights=weights)])
        return np.quantile(target, [self.quantile], weights=weights, method="inverted_cdf")

    def perfect(self, target: np.ndarray) -> np.ndarray:
        return target[:, None]

    def guesses(self, count: int) -> np.ndarray:
        return self.bounded(np.random.default_rng(0).normal(size=(count, 1)))

    def bounded(self, predictions: np.ndarray) -> np.ndarray:
        floor, ceiling = (self.range.floor, self.range.ceiling) if self.range else (-np.inf, np.inf)
        floor = floor if self.least is None else max(floor, self.least)
        low, high = self.target_of(np.array([floor, ceiling])).clip(-_FARTHEST, _FARTHEST)
        return predictions.clip(low, high)

    def repaired(self, predictions: np.ndarray) -> np.ndarray:
        return self.bounded(np.where(np.isfinite(predictions), predictions, 0))

    def answers(self, predictions: np.ndarray, decision: Decision = PLAIN_DECISION) -> np.ndarray:
        values = predictions[:, 0].astype(float) * self.scale + self.centre
        values = np.expm1(np.minimum(values, _LARGEST_LOGARITHM)) if self.is_logged else values
        return np.nan_to_num(values if self.least is None else np.maximum(values, self.least))

    def outcomes(self, predictions: np.ndarray) -> np.ndarray:
        return self.answers(predictions)[:, None]

    def position_of(self, label: Any, role: str) -> int:
        raise PiperError(f"{role} is for classification, and this is a regression model; got {label!r}")

    def loss_inputs(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return predictions[:, 0] - target

    def losses(self, loss_inputs: np.ndarray) -> np.ndarray:
        if self.quantile is None:
            return np.square(loss_inputs)
        return np.abs(loss_inputs) + (1 - 2 * self.quantile) * loss_inputs

    @property
    def calibrates_every_learner(self) -> bool:
        return self.quantile is not None

    def in_users_unit(self, loss: float) -> float:
        """Take the root of a squared error, and undo the scaling."""
        return (loss**0.5 if self.quantile is None else loss) * self.scale

    def unit_of_evidence(self, loss: float) -> float:
        """Take the errors to be normal, or Laplace's for a quantile, with the spread that the loss shows."""
        return 2 * loss if self.quantile is None else loss

    def learn_calibration(
        self,
        predictions: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray | None,
        baselines: np.ndarray,
        in_time: bool,
        caution: float = 0.5,
    ) -> Calibrator | None:
        """Learn a line, which also turns a learner's means into the quantile that is wanted, or the reverse."""
        # That earlier models ran high or low in later periods says nothing of the next one.
        if (in_time and self.quantile is None) or len(target) < _FEWEST_ROWS_IN_A_STRATUM:
            return None
        line = LinearCalibration.learn(predictions[:, 0], target, weights, self.quantile)
        before, after = (self.loss(each, target, weights) for each in (predictions, line(predictions)))
        return line if (before - after) * len(target) > (2 + caution) * self.unit_of_evidence(before) else None


def checked_numbers(y: Any) -> np.ndarray:
    if y is None:
        raise PiperError("Fitting requires y to be passed, but the target y is None")
    y = y if isinstance(y, pd.Series | list) else np.asarray(y)
    given = pd.Series(y if np.ndim(y) == 1 else column_or_1d(y, warn=True))
    if given.dtype.kind == "c":
        raise PiperError("Complex data not supported: the target holds complex numbers")
    if given.dtype.kind in "mM":
        raise PiperError("The target holds dates or durations. Give them as numbers, such as days")
    numbers = pd.to_numeric(given.astype(object) if given.dtype.kind == "O" else given, errors="coerce")
    if (words := given[numbers.isna() & given.notna()]).size:
        raise PiperError(f"{len(words)} values of the target are no numbers, such as {words.iloc[0]!r}")
    truth = numbers.to_numpy(float, na_value=np.nan)
    if unusable := int((~np.isfinite(truth)).sum()):
        raise PiperError(
            f"{unusable} of the {len(truth)} values of the target are missing or infinite. "
            "Drop those rows or fill them in"
        )
    return truth
