"""Forecasts that repeat earlier values: the last one, those of the last season, or the median of the recent ones."""

from dataclasses import dataclass

import numpy as np

from piper_automl.forecasting.panel import Panel, by_cycle, filled
from piper_automl.utils.stored_types import stored


@stored("last value forecast")
@dataclass(frozen=True)
class LastValue:
    def forecast(self, panel: Panel) -> np.ndarray:
        return np.repeat(panel.filled[:, -1:], panel.horizon, axis=1)


@stored("seasonal naive forecast")
@dataclass(frozen=True)
class SeasonalNaive:
    """Each step gets the latest value from the same place in the season."""

    def forecast(self, panel: Panel) -> np.ndarray:
        latest = filled(by_cycle(panel.values, panel.season).transpose(0, 2, 1))[:, :, -1]
        return latest[:, np.arange(panel.horizon) % panel.season]


@stored("intermittent demand forecast")
@dataclass(frozen=True)
class IntermittentDemand:
    """The median of the past values, whose weights halve every `half_life` steps.

    Like Teunter, Syntetos and Babai's method, it smooths the chance of a demand and its size. That method gives their
    product, which is the mean, whereas the absolute error is least at the median. That is 0 while demand is rare.
    """

    half_life: float

    def forecast(self, panel: Panel) -> np.ndarray:
        values = panel.values[:, -round(8 * self.half_life) :]
        order = np.argsort(values, axis=1)
        ascending = np.take_along_axis(values, order, axis=1)
        totals = np.cumsum(0.5 ** ((values.shape[1] - order) / self.half_life) * ~np.isnan(ascending), axis=1)
        middle = (totals >= totals[:, -1:] / 2).argmax(axis=1)
        return np.repeat(np.take_along_axis(ascending, middle[:, None], axis=1), panel.horizon, axis=1)
