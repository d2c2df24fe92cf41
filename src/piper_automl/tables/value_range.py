"""The range of a column's training values, and the bounds that keep a far value from ruining a prediction."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piper_automl.utils.stored_types import stored

# The ends are rounded outwards by up to this share of the range, so that neither is an individual's exact value.
_ROUNDING = 1 / 16
# A trend in time is followed for this many times the length of the training period.
_PERIODS_AHEAD = 10
# A value is isolated if it is at least this many times as far from the other values as their range is wide.
_LEAST_ISOLATION = 10
# Codes for "unknown" are few, and can be told only beside many ordinary values.
_MOST_ISOLATED_AT_AN_END, _FEWEST_ORDINARY_VALUES = 3, 10
# An isolated value that fewer rows have is more likely a slip than a code, and could identify those rows.
_FEWEST_ROWS_OF_A_PLACEHOLDER = 5
# Outside these widths, the arithmetic on a range would leave that of a float.
_NARROWEST, _WIDEST = 1e-300, 1e300


@stored("value range")
@dataclass(frozen=True)
class ValueRange:
    """The ordinary training values lie between `low` and `high`. A value outside `floor` and `ceiling` is far.

    `placeholders` are isolated values that several training rows had, such as -9999 for "unknown". Each gets an
    indicator of its own, so that it does not flatten a model's slope for the ordinary values.

    >>> ValueRange.of_column(np.array([-9999] * 5 + list(range(20, 71)), float))
    ValueRange(low=18.0, high=72.0, floor=-8.0, ceiling=98.0, placeholders=(-9999.0,))
    """

    low: float
    high: float
    floor: float
    ceiling: float
    placeholders: tuple[float, ...] = ()

    @classmethod
    def around(cls, least: float, median: float, most: float) -> "ValueRange | None":
        """The bounds leave room for half the range again, and for up to all of it on the side of a long tail."""
        width = float(most) - float(least)
        if not _NARROWEST < width < _WIDEST:
            return None
        step = 2.0 ** math.floor(math.log2(width * _ROUNDING))
        low, high = (math.ceil(least / step) - 1) * step, (math.floor(most / step) + 1) * step
        below, above = (math.ceil(max(tail, width / 2) / step) * step for tail in (median - least, most - median))
        return cls(max(low, 0.0) if least >= 0 else low, high, low - below, high + above)

    @classmethod
    def of_column(cls, ordered: np.ndarray) -> "ValueRange | None":
        """Return the range of sorted values without the isolated ones, or None if there is only one value."""
        if not len(ordered):
            return None
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        start, stop = _ordinary_part(distinct)
        isolated = np.concatenate([distinct[:start], distinct[stop:]])
        counts = ordered.searchsorted(isolated, "right") - ordered.searchsorted(isolated, "left")
        least, most = distinct[start], distinct[stop - 1]
        median = ordered[(ordered.searchsorted(least, "left") + ordered.searchsorted(most, "right")) // 2]
        found = cls.around(least, median, most)
        return found and replace(found, placeholders=tuple(isolated[counts >= _FEWEST_ROWS_OF_A_PLACEHOLDER].tolist()))

    @classmethod
    def from_data(cls, data: dict[str, Any] | None) -> "ValueRange | None":
        return replace(cls(**data), placeholders=tuple(data["placeholders"])) if data else None

    def for_trends(self, may_fall: bool = False) -> "ValueRange":
        """Leave room for a trend in time. Time itself only rises, while a target that follows it `may_fall`."""
        room = _PERIODS_AHEAD * (self.high - self.low)
        return replace(self, floor=self.floor - room * may_fall, ceiling=self.ceiling + room)

    def is_far(self, values: Any) -> Any:
        """It also serves ONNX's tensors."""
        ordinary = self.without_placeholders(values)
        return (ordinary < self.floor) | (ordinary > self.ceiling)

    def without_placeholders(self, values: Any) -> Any:
        """Put NaN in their place. It also serves ONNX's tensors."""
        for placeholder in self.placeholders:
            values = np.where(values == placeholder, np.nan, values)
        return values


def isolating_distance(distinct: np.ndarray) -> float:
    """Return how far from these sorted values another must be to be isolated. A long tail allows wider spaces."""
    width = float(distinct[-1] - distinct[0])
    quarter = len(distinct) // 4
    return width * max(_LEAST_ISOLATION, width / float(distinct[-1 - quarter] - distinct[quarter]))


def _ordinary_part(distinct: np.ndarray) -> tuple[int, int]:
    """Return where the sorted distinct values start and stop once the isolated ones at both ends are left out."""
    count = len(distinct)
    spare = _MOST_ISOLATED_AT_AN_END
    if count <= _FEWEST_ORDINARY_VALUES:
        return 0, count
    if distinct[-1] - distinct[0] < _LEAST_ISOLATION * (distinct[-1 - spare] - distinct[spare]):  # As in most columns.
        return 0, count
    for start, cut in sorted(np.ndindex(spare + 1, spare + 1), key=sum, reverse=True):
        stop = count - cut
        if stop - start < _FEWEST_ORDINARY_VALUES:
            continue
        below = distinct[start] - distinct[start - 1] if start else np.inf
        above = distinct[stop] - distinct[stop - 1] if cut else np.inf
        if min(below, above) > isolating_distance(distinct[start:stop]):
            return start, stop
    return 0, count
