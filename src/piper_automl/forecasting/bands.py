"""Quantiles around a forecast, which are learned from the errors of its backtests.

A quantile regression predicts the size of an error: from how much the series has moved, how far the ensemble's members
disagree, the step, and the forecast's height within its season. The errors divided by that size give the quantiles.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from piper_automl.forecasting.learners.history import delayed
from piper_automl.forecasting.panel import Panel, mean_of
from piper_automl.problems.error_quantiles import ErrorQuantiles
from piper_automl.utils.stored_types import stored

_MOST_ROWS = 30_000
_SHARE_BELOW_THE_SIZE = 0.75
_FEWEST_VALUES_TO_TELL_MOVEMENT = 4
# A season that moves the size by less than this factor never narrows the band.
_MILD_SEASON = 1.3
# Backtests flatter the ensemble that they chose. At later steps, their shorter histories make up for that. So the
# logarithm of the size gains this much, divided by the step.
_MARGIN = 0.1
# Each term of the regression has a coefficient without evidence, and its bounds. The terms are logarithms, and those
# of a series are relative to its change in a step. The last is the height, after three that depend on the step.
_TERMS = {
    "intercept": (0, -10, 10),
    "change over a season": (0.2, -0.5, 1),
    "change in a step, without the season": (0.2, -0.5, 1),
    "change over the horizon": (0.2, -0.5, 1),
    "change in the latest steps": (0.1, -0.5, 1),
    "size": (0, -1, 1),
    "rise of the forecast": (0.3, -0.5, 0.8),
    "disagreement": (0.2, 0, 1),
    "step": (0.25, 0, 1.5),
    "step, times the wandering": (0, -0.5, 0.5),
    "share of the horizon": (0, -1, 2),
    "height": (0.5, 0, 1.2),
}
_PRIOR, _LEAST, _MOST = np.array(list(_TERMS.values())).T
_OF_STEPS, _OF_HEIGHT = slice(-4, -1), -1
# The prior counts as much as so many independent errors.
_STRENGTH_OF_THE_PRIOR = 60


@dataclass(frozen=True)
class Forecasts:
    """An ensemble's `values` and the `disagreement` of its members, each with a row for a series and its steps."""

    values: np.ndarray
    disagreement: np.ndarray
    # The columns of `movements_of` each series.
    movements: np.ndarray

    @classmethod
    def of(cls, by_member: np.ndarray, weights: np.ndarray, movements: np.ndarray) -> "Forecasts":
        # Where all members agree, as on a constant, this gives exactly their value.
        values = by_member[0] + np.tensordot(weights, by_member - by_member[0], 1)
        return cls(values, np.tensordot(weights, np.abs(by_member - values), 1), movements)


def movements_of(panel: Panel) -> np.ndarray:
    """Return for each series the recent size of several kinds of change, its own size, and its share of zeros."""
    values, season = panel.values, panel.richest_season
    span = max(season, panel.horizon, 6)
    back = np.arange(panel.width)[::-1]
    weights = 0.5 ** (back / (1.5 * span)) + 0.02 * 0.5 ** (back / (10 * span))
    changes = values - delayed(panel.filled, 1)
    over_horizon = values - delayed(values, -(-panel.horizon // season) * season)
    kinds = [changes, values - delayed(values, season), changes - delayed(changes, season), over_horizon]
    movements = np.column_stack([mean_of(np.abs(each), weights=weights) for each in kinds])
    lately = mean_of(np.abs(changes), weights=0.5 ** (back / (span / 3)))
    movements[panel.is_observed.sum(axis=1) < _FEWEST_VALUES_TO_TELL_MOVEMENT] = np.nan
    zeros = np.where(panel.is_observed, values == 0, np.nan)
    return np.column_stack(
        [movements, lately, mean_of(np.abs(values), weights=weights), mean_of(zeros, weights=weights)]
    )


@stored("forecast bands")
@dataclass(frozen=True)
class Bands:
    """A new series is taken to move by the `usual_movement` times its size. `errors` is an `ErrorQuantiles`' data."""

    coefficients: np.ndarray
    usual_movement: float
    season: int
    errors: dict[str, Any]

    @classmethod
    def learn(cls, forecasts: Forecasts, truth: np.ndarray, season: int) -> "Bands":
        """`truth` is laid out as the forecasts are, with NaN where there is none."""
        some = np.random.default_rng(0).permutation(len(truth))[: max(_MOST_ROWS // truth.shape[1], 20)]
        forecasts = Forecasts(*(each[some] for each in vars(forecasts).values()))
        errors = truth[some] - forecasts.values
        shares = forecasts.movements[:, 0] / forecasts.movements[:, -2]
        usual = float(np.median(shares[shares > 0])) if (shares > 0).any() else 0.1
        units, terms = _terms(forecasts, usual)
        # An error of exactly 0, as when no demand comes, says nothing of the size of the others.
        is_error = np.isfinite(errors) & (errors != 0) & (units > 0)
        sizes = np.log(np.abs(errors / units)[is_error])
        coefficients = _quantile_regression(terms[is_error], sizes, is_error.sum() / np.sqrt(truth.shape[1]))
        spreads, kinds = cls(coefficients, usual, season, {})._spreads(forecasts, margin=0)
        is_known = np.isfinite(errors) & (spreads > 0)
        standard = (errors / spreads)[is_known]
        kinds = np.broadcast_to(kinds[:, None], errors.shape)[is_known]
        found = ErrorQuantiles.learn(kinds, standard) if is_known.any() else ErrorQuantiles.learn(*np.zeros((2, 1000)))
        return cls(coefficients, usual, season, asdict(found))

    @property
    def quantiles_of_errors(self) -> ErrorQuantiles:
        return ErrorQuantiles.from_data(self.errors)

    def band(self, forecasts: Forecasts, floor: float) -> np.ndarray:
        """Return the ends of the 80% band, or of the widest one that a few errors allow."""
        least = max(self.quantiles_of_errors.levels[0], 0.1)
        return self.around(forecasts, np.array([least, 1 - least]), floor)

    @np.errstate(all="ignore")
    def around(self, forecasts: Forecasts, levels: np.ndarray, floor: float) -> np.ndarray:
        """Return the quantiles by series, step and level. The forecast itself is the median."""
        spreads, kinds = self._spreads(forecasts, _MARGIN)
        standard = self.quantiles_of_errors.around(kinds, np.append(levels, 0.5))
        standard = standard[:, :-1] - standard[:, -1:]
        return np.maximum(forecasts.values[:, :, None] + spreads[:, :, None] * standard[:, None, :], floor)

    def _spreads(self, forecasts: Forecasts, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the size of each error, and for each series a number that says how lopsided its errors are.

        The size never falls with the step. Under a strong season, that holds for each place in the season.
        """
        units, terms = _terms(forecasts, self.usual_movement)
        parts = terms * self.coefficients
        margins = margin / np.arange(1, parts.shape[1] + 1)
        growth = np.maximum.accumulate(parts[:, :, _OF_STEPS].sum(axis=2) + margins, axis=1)
        heights = parts[:, :, _OF_HEIGHT]
        logarithms = parts[:, :, : _OF_STEPS.start].sum(axis=2) + growth + heights
        is_mild = np.ptp(heights, axis=1) < np.log(_MILD_SEASON)
        logarithms[is_mild] = np.maximum.accumulate(logarithms[is_mild], axis=1)
        for step in range(self.season, logarithms.shape[1]):
            logarithms[:, step] = np.maximum(logarithms[:, step], logarithms[:, step - self.season])
        spreads = units * np.exp(logarithms)
        distance_from_zero = np.log1p(np.abs(forecasts.values).mean(axis=1) / spreads.mean(axis=1))
        return spreads, np.nan_to_num(distance_from_zero - forecasts.movements[:, -1], posinf=0)


def _terms(forecasts: Forecasts, usual_movement: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' unit of movement, and the regression's terms by series and step."""
    *changes, size, _ = forecasts.movements.T[:, :, None]
    units = np.where(np.isnan(changes[0]), usual_movement * size, changes[0])

    def relative(amounts: np.ndarray) -> np.ndarray:
        return np.log(np.nan_to_num(amounts / units, nan=1, posinf=1) + 0.05)

    over_season, without_season, over_horizon, lately = map(relative, changes[1:])
    steps = np.arange(1, forecasts.values.shape[1] + 1)
    heights = np.abs(forecasts.values) + units
    usual_height = heights.mean(axis=1, keepdims=True)
    terms = [
        *(np.ones(1), over_season, without_season, over_horizon, lately),
        relative(size).clip(max=5) - 2,
        np.nan_to_num(np.log(usual_height / (size + units))),
        relative(4 * forecasts.disagreement.mean(axis=1, keepdims=True)),
        np.log(steps),
        # A series that wanders far in a horizon, for its change in a step, has errors that grow faster.
        np.log(steps) * (over_horizon - without_season).clip(-1, 2),
        steps / len(steps),
        np.nan_to_num(np.log(heights / usual_height)),
    ]
    return units, np.stack(np.broadcast_arrays(*terms), axis=2)


def _quantile_regression(terms: np.ndarray, sizes: np.ndarray, evidence: float) -> np.ndarray:
    """Minimize a smoothed pinball loss. The `evidence` counts the errors as if they were independent."""
    if not len(sizes):
        return _PRIOR.copy()
    pull = _STRENGTH_OF_THE_PRIOR / evidence * (np.arange(len(_PRIOR)) > 0)

    def loss_and_slopes(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        residuals = 5 * (sizes - terms @ coefficients)
        loss = np.mean(_SHARE_BELOW_THE_SIZE * residuals + np.logaddexp(0, -residuals)) / 5
        slopes = (expit(-residuals) - _SHARE_BELOW_THE_SIZE) @ terms / len(sizes)
        return loss + pull @ np.square(coefficients - _PRIOR) / 2, slopes + pull * (coefficients - _PRIOR)

    bounds = list(zip(_LEAST, _MOST, strict=True))
    return minimize(loss_and_slopes, _PRIOR, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50}).x
