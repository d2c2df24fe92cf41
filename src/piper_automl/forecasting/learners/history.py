"""Running averages of a panel's series, and the choice of the values that pooled learners learn from.

A running average has read nothing after its own column, so one matrix serves every origin.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from piper_automl.forecasting.panel import Panel, by_cycle

# An outlier in a series that hardly moves would otherwise outweigh all other rows. This is in units of its changes.
FARTHEST = 40
_MOST_WEIGHT = 3
# At 1, each series would count alike in training, and at 0 each value.
_EQUALITY_OF_SERIES = 0.7
_CYCLES_OF_MEMORY = 4


class SeasonalIndex(NamedTuple):
    """`shares` say how far each place in the season has lain above the trend so far, as a share of the `unit`.

    A trailing mean lags behind a trend, so all shares have the same `offset`. `expected` is what the season before
    said of each value, and `trust` how far that has held, from 0 to 1.
    """

    shares: np.ndarray
    offset: np.ndarray
    unit: np.ndarray
    expected: np.ndarray
    trust: np.ndarray


class History:
    """A panel with the running averages that its learners share. `span` is the number of steps that count as recent."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.span = max(panel.season, panel.horizon, 6)

    @cached_property
    def changes(self) -> np.ndarray:
        panel = self.panel
        return panel.values - delayed(np.where(self.ages > 0, panel.filled, np.nan), 1)

    @cached_property
    def ages(self) -> np.ndarray:
        return self.panel.ages[:, None] + np.arange(1 - self.panel.width, 1)

    @cached_property
    def size(self) -> np.ndarray:
        return smoothed(np.abs(self.panel.values), self.span)

    @cached_property
    def scale(self) -> np.ndarray:
        """The recent size of the changes. It is 0 for a series that has not changed yet."""
        movement = np.nan_to_num(smoothed(np.abs(self.changes), 2 * self.span))
        return movement + (movement > 0) * 0.002 * self.size

    def weights_at(self, series: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return the weights under which an absolute error in units of `scale` counts as it does in the MASE."""
        return np.nan_to_num(self.scale[series, origins] / self.panel.scales[series]).clip(0, _MOST_WEIGHT)

    def seasonal_index(self, season: int) -> SeasonalIndex:
        panel = self.panel
        is_whole = self.ages >= season
        trend, unit = (
            np.where(is_whole, moving_mean(each, season), np.nan) for each in (panel.filled, np.abs(panel.filled))
        )
        shares = (panel.values - trend) / np.where(unit > 0, unit, np.nan)
        index = by_place(shares, season, _CYCLES_OF_MEMORY)
        offset = moving_mean(np.nan_to_num(index), season) / moving_mean(~np.isnan(index), season)
        expected = delayed(index, season) - delayed(offset, 1)
        agreement, variance = (
            smoothed(expected * each, _CYCLES_OF_MEMORY * max(season, 8))
            for each in (shares - delayed(offset, 1), expected)
        )
        trust = np.nan_to_num(agreement / variance, nan=0.5).clip(0, 1)
        return SeasonalIndex(index, offset, unit, np.nan_to_num(expected * unit), trust)

    def drawn_values(self, count: int, memory: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw the series and the columns of values that have an earlier one.

        A value's chance halves with every `memory` of its series' length that it lies back.
        """
        panel = self.panel
        half_life = np.maximum(memory * panel.ages, 2 * panel.horizon)[:, None]
        chances = 0.5 ** (np.arange(panel.width)[::-1] / half_life) * (panel.is_observed & (self.ages > 1))
        chances /= np.maximum(chances.sum(axis=1, keepdims=True), 2 * panel.horizon) ** _EQUALITY_OF_SERIES
        totals = np.cumsum(chances)
        marks = (np.arange(count) + random.random(count)) * totals[-1] / count if totals[-1] else np.empty(0)
        return np.divmod(np.searchsorted(totals, marks).clip(max=len(totals) - 1), panel.width)


def smoothed(values: np.ndarray, half_life: float) -> np.ndarray:
    """Return the running mean along the second axis, whose weights halve every `half_life`. It skips missing values."""
    from scipy.signal import lfilter  # It is slow to import, and loading any other model should not wait for it.

    denominator = [1, -(0.5 ** (1 / half_life))]
    is_missing = np.isnan(values)
    totals = lfilter([1], denominator, np.where(is_missing, 0, values), axis=1)
    is_alike = (is_missing == is_missing[:1]).all()
    return totals / lfilter([1], denominator, ~(is_missing[:1] if is_alike else is_missing), axis=1)


def by_place(values: np.ndarray, season: int, half_life: float) -> np.ndarray:
    """Return the running mean of the values at the same place in the season. The half-life counts cycles."""
    return smoothed(by_cycle(values, season), half_life).reshape(len(values), -1)[:, -values.shape[1] :].copy()


def moving_mean(values: np.ndarray, length: int) -> np.ndarray:
    totals = np.cumsum(values, axis=1, dtype=float)
    return (totals - np.nan_to_num(delayed(totals, length))) / length


def delayed(values: np.ndarray, lag: int) -> np.ndarray:
    later = np.full(values.shape, np.nan)
    later[:, lag:] = values[:, :-lag]
    return later
