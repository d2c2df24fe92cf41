"""A linear regression over all series together, which aims at the median. Boosting and the network start from it."""

from dataclasses import dataclass

import numpy as np

from piper_automl.forecasting.learners.lag_table import LagRows, Sample, future_rows
from piper_automl.forecasting.panel import Panel
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.stored_types import stored

_MOST_ROWS = 40_000
_REWEIGHTINGS = 6
# An effect is clipped at so many times its usual size.
_FARTHEST_EFFECT = 8


@stored("pooled regression")
@dataclass(frozen=True)
class PooledRegression:
    """A linear correction of the rows' simple forecast. Each coefficient is a sum of a few shapes over the steps."""

    coefficients: np.ndarray
    spreads: np.ndarray

    def outputs(self, rows: LagRows) -> np.ndarray:
        return rows.start + (_inputs(rows, self.spreads) @ self.coefficients * _shapes(rows)).sum(axis=1)

    def forecast(self, panel: Panel) -> np.ndarray:
        rows = future_rows(panel)
        return rows.as_forecasts(self.outputs(rows))


def fit_regression(sample: Sample, deadline: Deadline, seed: int, penalty: float = 100) -> PooledRegression:
    """Find the least absolute deviations by reweighting least squares. The ridge `penalty` counts values."""
    rows = sample.rows
    spreads = np.sqrt(np.square(np.nan_to_num(rows.effects)).mean(axis=0)) + np.float32(1e-30)
    stride = -(-len(rows) // _MOST_ROWS)
    plain, shapes = _inputs(rows, spreads)[::stride], _shapes(rows)[::stride]
    inputs = np.hstack([plain * shape[:, None] for shape in shapes.T])
    residuals = target = (sample.target - rows.start)[::stride]
    for _ in range(_REWEIGHTINGS):
        weights = sample.weights[::stride] / np.maximum(np.abs(residuals), 0.1 * np.abs(residuals).mean() + 1e-6)
        weights /= weights.mean()
        weighted = inputs * np.sqrt(weights)[:, None]
        gram = (weighted.T @ weighted).astype(float)
        # The second term outweighs the rounding of single precision.
        ridge = penalty * max(sample.repeats / stride, 1) + 1e-5 * np.diag(gram)
        coefficients = np.linalg.solve(gram + np.diag(ridge), (weights * target) @ inputs).astype(np.float32)
        residuals = target - inputs @ coefficients
        if deadline.remaining < 0:
            break
    return PooledRegression(coefficients.reshape(shapes.shape[1], -1).T, spreads)


def _inputs(rows: LagRows, spreads: np.ndarray) -> np.ndarray:
    effects = (rows.effects / spreads).clip(-_FARTHEST_EFFECT, _FARTHEST_EFFECT)
    inputs = np.hstack([rows.levels - rows.start[:, None], effects, np.ones((len(rows), 1), np.float32)])
    return np.where(np.isnan(inputs), np.float32(0), inputs)


def _shapes(rows: LagRows) -> np.ndarray:
    return np.column_stack([np.ones(len(rows)), 1 / rows.steps, rows.steps / rows.horizon - 0.5]).astype(np.float32)
