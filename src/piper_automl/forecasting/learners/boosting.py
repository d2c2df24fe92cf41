"""Boosted trees over all series together, which aim at the median."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from piper_automl.forecasting.learners.lag_table import LagRows, Sample, future_rows
from piper_automl.forecasting.learners.regression import PooledRegression, fit_regression
from piper_automl.forecasting.panel import Panel
from piper_automl.operators.fitted import OmitsCaches
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.stored_types import stored

_FEWEST_VALUES_IN_A_LEAF = 20
_SETTINGS = {
    "objective": "l1",
    "feature_fraction": 0.35,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@stored("pooled boosting")
@dataclass(frozen=True)
class PooledBoosting(OmitsCaches):
    """LightGBM's trees, as its `text`. They correct the `regression`, or without one the series' recent median."""

    text: str
    regression: PooledRegression | None

    def forecast(self, panel: Panel) -> np.ndarray:
        rows = future_rows(panel)
        start, inputs = _start_and_inputs(rows, self.regression)
        return rows.as_forecasts(start + self._booster.predict(inputs, num_threads=1))

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)


def fit_boosting(
    sample: Sample, deadline: Deadline, seed: int, rounds: int, linear: bool, **settings: Any
) -> PooledBoosting:
    """The `settings` are LightGBM's."""
    import lightgbm

    regression = fit_regression(sample, deadline, seed) if linear else None
    start, inputs = _start_and_inputs(sample.rows, regression)
    settings |= _SETTINGS | {"min_data_in_leaf": round(_FEWEST_VALUES_IN_A_LEAF * sample.repeats), "seed": seed % 2**31}
    unordered = list(range(inputs.shape[1] - sample.rows.unordered, inputs.shape[1]))
    dataset = lightgbm.Dataset(
        inputs, sample.target - start, weight=sample.weights, categorical_feature=unordered, params=settings
    )
    booster = lightgbm.Booster(settings, dataset)
    for _ in range(rounds):
        booster.update()
        if deadline.remaining < 0:
            break
    return PooledBoosting(booster.model_to_string(), regression)


def _start_and_inputs(rows: LagRows, regression: PooledRegression | None) -> tuple[np.ndarray, np.ndarray]:
    start = regression.outputs(rows) if regression else np.zeros_like(rows.start)
    parts = [rows.levels - start[:, None], start[:, None], rows.effects, rows.context, rows.categories]
    return start, np.hstack(parts, dtype=np.float32)
