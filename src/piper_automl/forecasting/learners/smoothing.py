"""Exponential smoothing and Theta, for all series and a whole grid of parameters at once.

Both remove the season, smooth what is left, and average the forecasts of the grid by their likelihood. A library that
optimizes each series by itself takes far longer, which leaves no time for backtests.
"""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from scipy.ndimage import convolve1d

from piper_automl.forecasting.panel import Panel, by_cycle, mean_of
from piper_automl.utils.stored_types import stored

_LEVEL_RATES = (0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_SERIES_OF_AN_EVEN_PRIOR = 30
_SEASONS_TO_READ, _FEWEST_STEPS_TO_READ = 10, 120
# The states of so many series and parameters fit into the processor's cache.
_STATES_AT_ONCE = 30_000


@stored("exponential smoothing forecast")
@dataclass(frozen=True)
class ExponentialSmoothing:
    """The season's past cycles lose half their weight every `memory` cycles.

    If it `multiplies`, the season of a series that is above 0 grows with its level.
    """

    multiplies: bool
    memory: float

    # Each has a rate of smoothing, a damping, the share of the history's slope that it returns to, and the
    # log-likelihood that it has to gain.
    trends: ClassVar[list[tuple[float, ...]]] = [
        (0, 0, 0, 0),
        (0, 0, 1, 1.5),
        (0.03, 0.98, 0, 1),
        (0.1, 0.95, 0, 1),
        (0.3, 0.85, 0, 1),
        (0.1, 0.9, 0.7, 2),
    ]

    def forecast(self, panel: Panel) -> np.ndarray:
        season = panel.richest_season
        values = panel.values[:, -max(_SEASONS_TO_READ * season, _FEWEST_STEPS_TO_READ) :]
        is_logged = self.multiplies & ~(values <= 0).any(axis=1, keepdims=True)
        values = np.where(is_logged, np.log(values), values)
        pattern = seasonal_pattern(values, season, self.memory, panel.ends)
        adjusted = values - pattern[:, np.arange(-values.shape[1], 0) % season]
        # A trend in logarithms would grow without bound, so only the season is measured in them.
        adjusted = np.where(is_logged, np.exp(adjusted), adjusted)
        centre = mean_of(adjusted)[:, None]
        scale = mean_of(np.abs(adjusted - centre))[:, None] + 1e-300
        standard = ((adjusted - centre) / scale).astype(np.float32)
        grid = np.array([(rate, *trend) for rate, trend in product(_LEVEL_RATES, self.trends)], np.float32)
        parts = np.array_split(standard, 1 + len(standard) * len(grid) // _STATES_AT_ONCE)
        forecasts = centre + scale * np.vstack([_smoothed(part, grid, panel.horizon) for part in parts])
        ahead = pattern[:, np.arange(panel.horizon) % season]
        return np.where(is_logged, forecasts * np.exp(ahead), forecasts + ahead)


@stored("theta forecast")
@dataclass(frozen=True)
class Theta(ExponentialSmoothing):
    """The Theta method is simple exponential smoothing with half of the history's slope as its drift."""

    trends: ClassVar[list[tuple[float, ...]]] = [(0, 0, 0.5, 0)]


def seasonal_pattern(values: np.ndarray, season: int, memory: float, ends: np.ndarray) -> np.ndarray:
    """Return how far each place in the season lies above the trend, beginning with the first step after the origin.

    A series' own pattern is shrunk, as far as it is noisy, towards its share of the pattern that all series have.
    """
    if season == 1:
        return np.zeros((len(values), 1))
    kernel = np.convolve(np.ones(season), [0.5, 0.5]) if season % 2 == 0 else np.ones(season)
    is_there = ~np.isnan(values)
    totals, counts = (convolve1d(each, kernel, mode="constant") for each in (np.nan_to_num(values), 1.0 * is_there))
    # Within half a season of either end, the average would hold a part of the season, so the nearest whole one serves.
    first = is_there.argmax(axis=1)[:, None]
    inner = np.maximum(np.arange(values.shape[1]), first + season // 2).clip(
        max=max(values.shape[1] - 1 - season // 2, 0)
    )
    trend = np.take_along_axis(totals / counts, inner, axis=1)
    slopes = np.nan_to_num(mean_of(values[:, season:] - values[:, :-season]) / season)[:, None]
    cycles = by_cycle(values - trend - slopes * (np.arange(values.shape[1]) - inner), season)
    weights = 0.5 ** (np.arange(cycles.shape[1])[::-1, None] / memory) * ~np.isnan(cycles)
    own = mean_of(cycles, 1, weights)
    total = weights.sum(axis=1)
    # This is the variance of a weighted mean, as a share of that of one value.
    share = np.where(total > 0, np.square(weights).sum(axis=1) / np.square(total), 1)
    freedom = (total * (1 - share)).sum(axis=1)
    noise = np.nansum(weights * np.square(cycles - own[:, None]), axis=(1, 2)) / freedom
    own = np.nan_to_num(own - mean_of(own)[:, None])
    uncertainty = np.where(freedom > 0.5, noise * share.mean(axis=1), np.inf)[:, None]
    shared = _share_of_common_pattern(own, ends)
    rest = own - shared
    trust = np.nan_to_num(1 - uncertainty / np.square(rest).mean(axis=1, keepdims=True)).clip(0, 1)
    return shared + trust * rest


def _share_of_common_pattern(own: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Regress each series' pattern on the mean pattern of the others, at the same times of the calendar."""
    season = own.shape[1]
    places = (np.arange(season) + ends[:, None]) % season
    standard = np.nan_to_num(own / own.std(axis=1, keepdims=True))
    others = np.bincount(places.ravel(), standard.ravel(), season)[places] - standard
    fitted = others * np.nan_to_num((own * others).sum(axis=1) / np.square(others).sum(axis=1)).clip(0)[:, None]
    unexplained = np.square(own - fitted).sum(axis=1) / max(season - 2, 1)
    return fitted * np.nan_to_num(1 - unexplained / np.square(fitted).sum(axis=1)).clip(0, 1)[:, None]


def _smoothed(values: np.ndarray, grid: np.ndarray, horizon: int) -> np.ndarray:
    """Run every row of the grid over every series, and return the forecasts' mean by their Laplace likelihood."""
    level_rate, trend_rate, damping, share_of_slope, penalty = (column[:, None] for column in grid.T)
    is_there = ~np.isnan(values)
    times = np.where(is_there, np.arange(values.shape[1]), np.nan)
    times -= mean_of(times)[:, None]
    counts = is_there.sum(axis=1)
    slope = (np.nan_to_num(mean_of(times * values) / mean_of(times * times)) * (counts > 3)).astype(np.float32)
    drift = share_of_slope * slope
    level = np.zeros_like(drift)
    trend = (trend_rate > 0) * (slope - drift)
    total_error = np.zeros_like(drift)
    seen = np.cumsum(is_there, axis=1, dtype=np.float32).T
    for value, present, count in zip(np.nan_to_num(values).T, is_there.T, seen, strict=True):
        trend *= np.where(count > 0, damping, np.float32(1))
        level += trend + drift
        error = (value - level) * present
        # At the start the level is the mean of the values so far, so it needs no estimate of its own.
        level += np.maximum(level_rate, 1 / np.maximum(count, 1)) * error
        error *= count > 1
        trend += trend_rate * level_rate * error
        total_error += np.abs(error)
    likelihood = -counts * np.log(total_error + 1e-6) - penalty
    weights = np.exp(likelihood - likelihood.max(axis=0))
    # A short series says little of its parameters, so those that suit the other series get more weight.
    weights *= (weights / weights.sum(axis=0)).sum(axis=1, keepdims=True) + _SERIES_OF_AN_EVEN_PRIOR / len(grid)
    weights /= weights.sum(axis=0)
    steps = np.arange(1, horizon + 1)
    from_trend = (weights * trend).T @ np.cumsum(damping**steps, axis=1)
    return (weights * level).sum(axis=0)[:, None] + (weights * drift).sum(axis=0)[:, None] * steps + from_trend
