"""Linear regression and boosting over all series together. Both aim at the median."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from piper_automl.forecasting.backtests import Model
from piper_automl.forecasting.learners.lag_table import LagRows, Sample, future_rows, training_sample
from piper_automl.forecasting.learners.simple import LastValue
from piper_automl.forecasting.panel import Panel
from piper_automl.operators.fitted import OmitsCaches
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.stored_types import stored

# Building and binning this many rows takes about a third of a second.
_ROWS_A_SECOND = 40_000
_FEWEST_ROWS = 2000
_ROWS_FOR_REGRESSION = 40_000
_REWEIGHTINGS = 6


@stored("pooled regression")
@dataclass(frozen=True)
class PooledRegression:
    """A linear correction of the rows' simple forecast, whose coefficients change smoothly with the step."""

    coefficients: np.ndarray
    spreads: np.ndarray

    @classmethod
    def learn(cls, sample: Sample, horizon: int, penalty: float) -> "PooledRegression":
        """Least absolute deviations, by reweighting least squares."""
        rows = sample.rows
        spreads = np.sqrt(np.square(np.nan_to_num(rows.effects)).mean(axis=0)) + np.float32(1e-30)
        some = slice(None, None, 1 + len(rows) // _ROWS_FOR_REGRESSION)
        inputs = _linear_inputs(rows, spreads, some)
        inputs = np.hstack([inputs * each[:, None] for each in _shapes_over_steps(rows.steps[some], horizon).T])
        target = (sample.target - rows.start)[some]
        residuals = target
        for _ in range(_REWEIGHTINGS):
            weights = sample.weights[some] / np.maximum(np.abs(residuals), 0.1 * np.abs(residuals).mean() + 1e-6)
            weighted = inputs * np.sqrt(weights / weights.mean())[:, None]
            gram = (weighted.T @ weighted).astype(float)
            ridge = penalty * max(sample.repeats / some.step, 1) + 1e-5 * np.diag(gram)
            coefficients = np.linalg.solve(gram + np.diag(ridge), (weights / weights.mean() * target) @ inputs).astype(
                np.float32
            )
            residuals = target - inputs @ coefficients
        return cls(coefficients.reshape(3, -1).T, spreads)

    def outputs(self, rows: LagRows, horizon: int) -> np.ndarray:
        by_shape = _linear_inputs(rows, self.spreads) @ self.coefficients
        return rows.start + (by_shape * _shapes_over_steps(rows.steps, horizon)).sum(axis=1)

    def forecast(self, panel: Panel) -> np.ndarray:
        rows = future_rows(panel)
        return rows.as_forecasts(self.outputs(rows, panel.horizon), panel.horizon)


@stored("pooled boosting")
@dataclass(frozen=True)
class PooledBoosting(OmitsCaches):
    """LightGBM's trees, as its `text`. They correct the `regression`, or without one the recent median."""

    text: str
    regression: PooledRegression | None

    def forecast(self, panel: Panel) -> np.ndarray:
        rows = future_rows(panel)
        start = self.regression.outputs(rows, panel.horizon) if self.regression else np.zeros(len(rows), np.float32)
        return rows.as_forecasts(start + self._booster.predict(_tree_inputs(rows, start), num_threads=1), panel.horizon)

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)


def sample_within(panel: Panel, seconds: float, seed: int, rows: int, memory: float) -> Sample | None:
    count = int(np.clip(seconds * _ROWS_A_SECOND, _FEWEST_ROWS, rows))
    return training_sample(panel, count, memory, np.random.default_rng(seed))


def fit_regression(panel: Panel, seconds: float, seed: int, memory: float = 0.2, penalty: float = 100) -> Model:
    sample = sample_within(panel, seconds, seed, _ROWS_FOR_REGRESSION - 1, memory)
    return PooledRegression.learn(sample, panel.horizon, penalty) if sample else LastValue()


def fit_boosting(
    panel: Panel,
    seconds: float,
    seed: int,
    rows: int = 60000,
    rounds: int = 150,
    is_linear: bool = True,
    memory: float = 0.3,
    penalty: float = 100,
    leaf: int = 20,
    **more,
) -> Model:
    import lightgbm

    deadline = Deadline(seconds)
    sample = sample_within(panel, seconds, seed, rows, memory)
    if sample is None:
        return LastValue()
    regression = PooledRegression.learn(sample, panel.horizon, penalty) if is_linear else None
    start = regression.outputs(sample.rows, panel.horizon) if regression else np.zeros_like(sample.target)
    inputs = _tree_inputs(sample.rows, start)
    settings = {
        "objective": "l1",
        "learning_rate": 0.07,
        "num_leaves": 31,
        "min_data_in_leaf": round(leaf * sample.repeats),
        "feature_fraction": 0.4,
        "max_bin": 63,
        "bin_construct_sample_cnt": 10_000,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed % 2**31,
        "verbosity": -1,
    } | more
    # The calendar's parts have an order, and the user's categories, which come after them, have none.
    unordered = len(sample.rows.sizes) - len(panel.calendar.sizes_of_parts)
    categorical = list(range(inputs.shape[1] - unordered, inputs.shape[1]))
    rows_to_fit = lightgbm.Dataset(
        inputs, sample.target - start, weight=sample.weights, categorical_feature=categorical, params=settings
    )
    booster = lightgbm.Booster(settings, rows_to_fit)
    for _ in range(rounds):
        booster.update()
        if deadline.remaining < 0:
            break
    return PooledBoosting(booster.model_to_string(), regression)


def _linear_inputs(rows: LagRows, spreads: np.ndarray, some: slice = slice(None)) -> np.ndarray:
    levels = rows.levels[some] - rows.start[some, None]
    inputs = np.hstack([levels, (rows.effects[some] / spreads).clip(-8, 8), np.ones((len(levels), 1), np.float32)])
    return np.where(np.isnan(inputs), np.float32(0), inputs)


def _shapes_over_steps(steps: np.ndarray, horizon: int) -> np.ndarray:
    return np.column_stack([np.ones(len(steps)), 1 / steps, steps / horizon - 0.5]).astype(np.float32)


def _tree_inputs(rows: LagRows, start: np.ndarray) -> np.ndarray:
    return np.hstack(
        [rows.levels - start[:, None], start[:, None], rows.effects, rows.context, rows.categories], dtype=np.float32
    )
