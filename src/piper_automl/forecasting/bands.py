"""Quantiles around a forecast, which are learned from the errors of its backtests.

A quantile regression predicts the size of an error: from how much the series has moved, how far the ensemble's members
disagree, the step, and the forecast's height within its season. The errors divided by that size give the quantiles.
"""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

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
# A term is never the logarithm of less than this, since a series may not have moved at all.
_LEAST_RATIO = 0.05
# The pinball loss is smoothed over about this much of an error's logarithm.
_SMOOTHING = 0.2
# The prior counts as much as so many independent errors.
_STRENGTH_OF_THE_PRIOR = 60


@dataclass(frozen=True)
class Forecasts:
    """An ensemble's `values` and the `disagreement` of its members, each with a row for a series and its steps.

    `movements` has each series' record from `movements_of`.
    """

    values: np.ndarray
    disagreement: np.ndarray
    movements: np.ndarray

    @classmethod
    def of(cls, by_member: np.ndarray, weights: np.ndarray, movements: np.ndarray) -> "Forecasts":
        # Where all members agree, as on a constant, this gives exactly their value.
        values = by_member[0] + np.tensordot(weights, by_member - by_member[0], 1)
        return cls(values, np.tensordot(weights, np.abs(by_member - values), 1), movements)

    @classmethod
    def joined(cls, parts: list["Forecasts"]) -> "Forecasts":
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.disagreement for part in parts]),
            np.concatenate([part.movements for part in parts]),
        )

    def take(self, rows: np.ndarray) -> "Forecasts":
        return Forecasts(self.values[rows], self.disagreement[rows], self.movements[rows])


def movements_of(panel: Panel) -> np.ndarray:
    """Return a record for each series: the recent size of several kinds of change, its own size and share of zeros."""
    values, season = panel.values, panel.richest_season
    span = max(season, panel.horizon, 6)
    back = np.arange(panel.width)[::-1]
    # The small second term remembers a series that has been still for long.
    weights = 0.5 ** (back / (1.5 * span)) + 0.02 * 0.5 ** (back / (10 * span))
    is_too_short = panel.is_observed.sum(axis=1) < _FEWEST_VALUES_TO_TELL_MOVEMENT

    def usual(changes: np.ndarray) -> np.ndarray:
        return np.where(is_too_short, np.nan, mean_of(np.abs(changes), weights=weights))

    changes = values - delayed(panel.filled, 1)
    fields = {
        "in a step": usual(changes),
        "over a season": usual(values - delayed(values, season)),
        "without the season": usual(changes - delayed(changes, season)),
        "over the horizon": usual(values - delayed(values, -(-panel.horizon // season) * season)),
        "lately": mean_of(np.abs(changes), weights=0.5 ** (back / (span / 3))),
        "size": mean_of(np.abs(values), weights=weights),
        "zeros": mean_of(np.where(panel.is_observed, values == 0, np.nan), weights=weights),
    }
    return np.asarray(np.rec.fromarrays(list(fields.values()), dtype=[(name, float) for name in fields]))


class _Term(NamedTuple):
    """A term of the regression, by series and step. Without evidence, its coefficient is the `prior`."""

    values: np.ndarray
    prior: float
    bounds: tuple[float, float]
    depends_on: str = "series"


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
        forecasts = forecasts.take(some)
        errors = truth[some] - forecasts.values
        shares = forecasts.movements["in a step"] / forecasts.movements["size"]
        usual = float(np.median(shares[shares > 0])) if (shares > 0).any() else 0.1
        units, terms = _terms(forecasts, usual)
        # An error of exactly 0, as when no demand comes, says nothing of the size of the others.
        is_error = np.isfinite(errors) & (errors != 0) & (units > 0)
        sizes = np.log(np.abs(errors / units)[is_error])
        coefficients = _quantile_regression(terms, is_error, sizes, is_error.sum() / np.sqrt(truth.shape[1]))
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
        sums = {kind: np.zeros(forecasts.values.shape) for kind in ("series", "step", "height")}
        for term, coefficient in zip(terms, self.coefficients, strict=True):
            sums[term.depends_on] += coefficient * term.values
        margins = margin / np.arange(1, forecasts.values.shape[1] + 1)
        logarithms = sums["series"] + np.maximum.accumulate(sums["step"] + margins, axis=1) + sums["height"]
        is_mild = np.ptp(sums["height"], axis=1) < np.log(_MILD_SEASON)
        logarithms[is_mild] = np.maximum.accumulate(logarithms[is_mild], axis=1)
        for step in range(self.season, logarithms.shape[1]):
            logarithms[:, step] = np.maximum(logarithms[:, step], logarithms[:, step - self.season])
        spreads = units * np.exp(logarithms)
        distance_from_zero = np.log1p(np.abs(forecasts.values).mean(axis=1) / spreads.mean(axis=1))
        return spreads, np.nan_to_num(distance_from_zero - forecasts.movements["zeros"], posinf=0)


def _terms(forecasts: Forecasts, usual_movement: float) -> tuple[np.ndarray, list[_Term]]:
    """Return each series' unit, which is its change in a step, and the terms, in the order of the coefficients."""
    movements = forecasts.movements[:, None]
    size = movements["size"]
    units = np.where(np.isnan(movements["in a step"]), usual_movement * size, movements["in a step"])

    def in_units(amounts: np.ndarray) -> np.ndarray:
        return np.log(np.nan_to_num(amounts / units, nan=1, posinf=1) + _LEAST_RATIO)

    steps = np.arange(1, forecasts.values.shape[1] + 1)
    heights = np.abs(forecasts.values) + units
    usual_height = heights.mean(axis=1, keepdims=True)
    rise = np.nan_to_num(np.log(usual_height / (size + units)))
    # The size is centred on its usual value, and members usually disagree by a quarter of a change.
    smoothness = in_units(size).clip(max=5) - 2
    disagreement = in_units(4 * forecasts.disagreement.mean(axis=1, keepdims=True))
    # A series that wanders far in a horizon, for its change in a step, has errors that grow faster.
    wandering = (in_units(movements["over the horizon"]) - in_units(movements["without the season"])).clip(-1, 2)
    return units, [
        _Term(np.ones(1), 0, (-10, 10)),
        _Term(in_units(movements["over a season"]), 0.2, (-0.5, 1)),
        _Term(in_units(movements["without the season"]), 0.2, (-0.5, 1)),
        _Term(in_units(movements["over the horizon"]), 0.2, (-0.5, 1)),
        _Term(in_units(movements["lately"]), 0.1, (-0.5, 1)),
        _Term(smoothness, 0, (-1, 1)),
        _Term(rise, 0.3, (-0.5, 0.8)),
        _Term(disagreement, 0.2, (0, 1)),
        _Term(np.log(steps), 0.25, (0, 1.5), "step"),
        _Term(np.log(steps) * wandering, 0, (-0.5, 0.5), "step"),
        _Term(steps / len(steps), 0, (-1, 2), "step"),
        _Term(np.nan_to_num(np.log(heights / usual_height)), 0.5, (0, 1.2), "height"),
    ]


def _quantile_regression(terms: list[_Term], is_used: np.ndarray, sizes: np.ndarray, evidence: float) -> np.ndarray:
    """Minimize a smoothed pinball loss. The `evidence` is how many independent errors the `sizes` are worth."""
    prior = np.array([term.prior for term in terms])
    if not len(sizes):
        return prior
    inputs = np.column_stack([np.broadcast_to(term.values, is_used.shape)[is_used] for term in terms])
    # The first term is the intercept, which is free.
    pull = _STRENGTH_OF_THE_PRIOR / evidence * (np.arange(len(terms)) > 0)

    def loss_and_slopes(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        residuals = (sizes - inputs @ coefficients) / _SMOOTHING
        loss = _SMOOTHING * np.mean(_SHARE_BELOW_THE_SIZE * residuals + np.logaddexp(0, -residuals))
        slopes = (expit(-residuals) - _SHARE_BELOW_THE_SIZE) @ inputs / len(sizes)
        return loss + pull @ np.square(coefficients - prior) / 2, slopes + pull * (coefficients - prior)

    bounds = [term.bounds for term in terms]
    return minimize(loss_and_slopes, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50}).x
