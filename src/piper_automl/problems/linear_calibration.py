"""A straight line that corrects predicted numbers."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from piper_automl.utils.stored_types import stored

# A quantile's line is found by a search, and two parameters need no more rows than this.
_MOST_ROWS = 5000
# A negative slope would only read back what each fold's training rows were short of.
_SLOPES = (0, 3)


@stored("line")
@dataclass(frozen=True)
class LinearCalibration:
    slope: float
    offset: float

    @classmethod
    def learn(
        cls, predicted: np.ndarray, target: np.ndarray, weights: np.ndarray | None, quantile: float | None
    ) -> "LinearCalibration":
        """Find the line with the least squared error, or with the least pinball loss for a quantile."""
        weights = np.ones(len(target)) if weights is None else weights
        if not weights.any():
            return cls(1.0, 0.0)
        if quantile is None:
            centred = predicted - np.average(predicted, weights=weights)
            slope = float(np.clip((weights * centred) @ target / ((weights * centred) @ centred or np.inf), *_SLOPES))
            return cls(slope, float(np.average(target - slope * predicted, weights=weights)))
        rows = np.flatnonzero(weights)[:: 1 + np.count_nonzero(weights) // _MOST_ROWS]
        predicted = predicted[rows]
        target = target[rows]
        weights = weights[rows]

        def offset_for(slope: float) -> float:
            return float(np.quantile(target - slope * predicted, quantile, weights=weights, method="inverted_cdf"))

        def loss(slope: float) -> float:
            errors = slope * predicted + offset_for(slope) - target
            return float(weights @ (np.abs(errors) + (1 - 2 * quantile) * errors))

        slope = float(minimize_scalar(loss, bounds=_SLOPES, options={"xatol": 1e-3}).x)
        return cls(slope, offset_for(slope))

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return self.slope * predictions + self.offset
