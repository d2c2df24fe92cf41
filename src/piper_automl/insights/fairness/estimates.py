"""Rates and means with intervals, and the ratios between them.

Each is a ratio of two weighted sums, whose variance has a closed form. A share gets Wilson's interval, on the number of
independent rows that would give the same variance (Korn and Graubard, 1998). It holds for a small group with no error
at all, where resampling would show no doubt. The interval of a ratio is recovered from those of its two sides (Donner
and Zou, 2012).
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from piper_automl.problems.score_intervals import FEWEST_ROWS, UPPER_TAIL

Interval = tuple[float, float]
# A 95% interval leaves this much on each side.
TAIL = 1 - UPPER_TAIL


@dataclass(frozen=True)
class Measure:
    """The weighted sum of `above` over that of `below`, each of which has an entry for every row.

    `title` heads a column, and `phrase` names it in a sentence.
    It is a share if every entry is true or false. `variances` are what the model itself expects of each `above`.
    """

    title: str
    phrase: str
    above: np.ndarray
    below: np.ndarray
    variances: np.ndarray | None = None

    @property
    def is_share(self) -> bool:
        return self.above.dtype == bool and self.below.dtype == bool

    @property
    def has_ratios(self) -> bool:
        return bool(self.above.min() >= 0)

    def estimate(self, rows: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> "Estimate | None":
        """Return None if none of the rows counts, as for the false positives of a group with only positive rows."""
        rows = rows[(self.below[rows] > 0) | (self.above[rows] != 0)]
        below = weights[rows] * self.below[rows]
        if not (total := below.sum()):
            return None
        value = float((weights[rows] * self.above[rows]).sum() / total)
        # In units of the value, so that the squares of very large or small amounts stay within a float's range.
        scale = 1.0 if self.is_share else abs(value) or 1.0
        residuals = (weights[rows] * self.above[rows] - value * below) / (total * scale)
        variance = float(residuals @ residuals)
        shares = below / total
        degrees = math.inf
        if groups is not None and (units := pd.factorize(groups[rows])[0]).max() + 1 < len(rows):
            degrees = int(units.max())
            sums = np.bincount(units, residuals)
            variance = max(variance, float(sums @ sums) * (degrees + 1) / max(degrees, 1))
            if not variance or not value or (self.is_share and math.isclose(value, 1)):
                shares = np.bincount(units, shares)  # Nothing shows whether a group's rows go together, so they do.
        if self.is_share:
            spread = value * (1 - value)
            dispersion = max(float(shares @ shares), variance / spread if spread > 1e-12 else 0)
        elif not self.has_ratios:
            dispersion = variance
        else:
            dispersion = variance if value else 0.0
            if self.variances is not None:
                dispersion = max(dispersion, float((weights[rows] / total) ** 2 @ self.variances[rows]) / scale)
        has_interval = degrees > 0 and (self.is_share or self.variances is not None or len(rows) >= FEWEST_ROWS)
        return Estimate(self, value, len(rows), scale, dispersion if has_interval and dispersion else None, degrees)


@dataclass(frozen=True)
class Estimate:
    """A measure's `value` on so many `rows`. It has no interval if its `dispersion` is None.

    In units of `scale`, the variance is the dispersion times v(1 - v) for a share v, and times v for any other value
    that cannot be negative.
    """

    measure: Measure
    value: float
    rows: int
    scale: float
    dispersion: float | None
    degrees_of_freedom: float

    def interval(self, tail: float = TAIL) -> Interval | None:
        """Return the values from which the observed one is not too far, each judged by its own variance."""
        if self.dispersion is None:
            return None
        degrees = self.degrees_of_freedom
        spread = float(ndtri(1 - tail) if math.isinf(degrees) else stdtrit(degrees, 1 - tail)) ** 2 * self.dispersion
        value = self.value / self.scale
        if self.measure.is_share:
            centre = (value + spread / 2) / (1 + spread)
            reach = math.sqrt(spread * max(value * (1 - value), 0) + spread**2 / 4) / (1 + spread)
            return min(max(centre - reach, 0), value), max(min(centre + reach, 1), value)
        if not self.measure.has_ratios:
            return self.value - self.scale * math.sqrt(spread), self.value + self.scale * math.sqrt(spread)
        centre, reach = value + spread / 2, math.sqrt(spread * value + spread**2 / 4)
        return self.scale * max(centre - reach, 0), self.scale * (centre + reach)


def interval_of_ratio(above: Estimate, below: Estimate, tail: float = TAIL) -> Interval | None:
    """The upper end is infinite if the value below may be 0."""
    first, second = above.interval(tail), below.interval(tail)
    if first is None or second is None:
        return None
    inverse = _lowest_ratio(below.value, second[0], above.value, first[1])
    return _lowest_ratio(above.value, first[0], below.value, second[1]), 1 / inverse if inverse else math.inf


def _lowest_ratio(above: float, lowest_above: float, below: float, highest_below: float) -> float:
    if not (above and lowest_above):
        return 0.0
    fall, rest = lowest_above / above, below / highest_below
    product = fall * (2 - fall)
    return above / highest_below * product / (rest + math.sqrt(max(rest**2 - product * (2 * rest - 1), 0)))
