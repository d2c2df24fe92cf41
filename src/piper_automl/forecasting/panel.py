"""Many series as arrays, with a row for each series and a column for each step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from piper_automl.forecasting.calendar import DAY, Calendar
from piper_automl.operators.fitted import OmitsCaches
from piper_automl.utils.stored_types import stored

# A forecast reads this many of the longest seasons or this many horizons, and at least this many steps.
_SEASONS_TO_READ, _HORIZONS_TO_READ, _FEWEST_STEPS_TO_READ = 3, 8, 240


@stored("panel")
@dataclass(frozen=True, eq=False)
class Panel(OmitsCaches):
    """The last column of `values` is at each series' own step in `ends`, which is the origin of its forecast.

    NaN stands for a missing value, and for the time before a series began. `past` has such a matrix for each column
    that is known only for the past, and `known` one for each column that is known ahead, which is `horizon` steps
    wider. `facts` has a row for each fixed fact. `known_categories` and `fact_categories` have the number of
    categories in each of those columns, or 0 for a number.
    """

    calendar: Calendar
    horizon: int
    values: np.ndarray
    ends: np.ndarray
    known: np.ndarray
    past: np.ndarray
    facts: np.ndarray
    known_categories: tuple[int, ...]
    fact_categories: tuple[int, ...]
    # A quantity that has never been negative stays at or above 0, which is decided over all series.
    floor: float = -np.inf

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def season(self) -> int:
        """The shortest season, which seasonal naive repeats. It is 1 if there is none."""
        return min(self.calendar.seasons, default=1)

    @property
    def richest_season(self) -> int:
        """The season to take out of a series. Hours follow the whole week, once there are a few weeks of them."""
        calendar = self.calendar
        has_week = calendar.unit == "seconds" and calendar.pace < DAY and len(calendar.seasons) > 1
        return calendar.seasons[1] if has_week and self.width >= 3 * calendar.seasons[1] else self.season

    def take(self, series: Any) -> "Panel":
        arrays = {name: getattr(self, name)[:, series] for name in ("known", "past", "facts")}
        return replace(self, values=self.values[series], ends=self.ends[series], **arrays)

    def ending_at(self, ends: np.ndarray, width: int) -> "Panel":
        """Return the `width` steps up to other ends. Nothing later remains, but for the horizon's known values."""
        starts = self.width - width + ends - self.ends
        return replace(
            self,
            ends=ends,
            values=_window(self.values, starts, width),
            known=_window(self.known, starts, width + self.horizon),
            past=_window(self.past, starts, width),
        )

    def until(self, origins: Any) -> "Panel":
        """Return what was known at a step, or at one for each series."""
        ends = np.minimum(self.ends, origins)
        return self.ending_at(ends, max(int((self.ages + ends - self.ends).max()), 1)).with_floor()

    def with_floor(self) -> "Panel":
        return replace(self, floor=-np.inf if (self.values < 0).any() else 0.0)

    def recent(self, copy: bool = False) -> "Panel":
        """Return the part of the history that a forecast reads. A `copy` lets go of the memory of the rest."""
        longest = max(self.calendar.seasons, default=1)
        steps = max(_SEASONS_TO_READ * longest + 2, _HORIZONS_TO_READ * self.horizon, _FEWEST_STEPS_TO_READ)
        # Every series keeps its last value, however long ago that was.
        steps += int(self.is_observed[:, ::-1].argmax(axis=1).max())
        recent = self if steps >= self.width else self.ending_at(self.ends, steps)
        return recent.take(np.arange(len(self))) if copy else recent

    def values_after(self, origins: Any) -> np.ndarray:
        """Return each series' values in the horizon after a step, or after one for each series."""
        return _window(self.values, self.width + origins - self.ends, self.horizon)

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """What learners have computed from this panel, so that the members of an ensemble compute it once."""
        return {}

    @cached_property
    def is_observed(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def ages(self) -> np.ndarray:
        """The steps from each series' first value to its end, both counted. It is 0 for a series without a value."""
        return (self.width - self.is_observed.argmax(axis=1)) * self.is_observed.any(axis=1)

    @cached_property
    def filled(self) -> np.ndarray:
        return filled(self.values)

    @cached_property
    def is_constant(self) -> np.ndarray:
        return ~(np.ptp(self.filled, axis=1) > 0)

    @cached_property
    def scales(self) -> np.ndarray:
        """The divisor of each series' MASE, which is the mean error of seasonal naive on its past.

        Where that is 0 or unknown, it is the mean change from step to step, or else the size of the values, or 1.
        """
        values = self.values
        scales = np.zeros(len(self))
        for differences in (
            lambda rows: values[rows, self.season :] - values[rows, : -self.season],
            lambda rows: np.diff(self.filled[rows]) * np.where(self.is_observed[rows, :-1], 1, np.nan),
            lambda rows: values[rows],
        ):
            lacking = ~(scales > 0)
            scales[lacking] = mean_of(np.abs(differences(lacking)))
        return np.where(scales > 0, scales, 1)


def mean_of(values: np.ndarray, axis: int = -1, weights: Any = 1.0) -> np.ndarray:
    """Return the weighted mean of the values that are not missing, or NaN where there are none."""
    is_there = ~np.isnan(values)
    totals = (is_there * weights).sum(axis)
    return (np.where(is_there, values, 0) * weights).sum(axis) / np.where(totals > 0, totals, np.nan)


def filled(values: np.ndarray) -> np.ndarray:
    """Replace each missing value by the last one before it in its row, and those at the start by the first."""
    is_there = ~np.isnan(values)
    if is_there.all():
        return values
    sources = np.where(is_there, np.arange(values.shape[-1]), is_there.argmax(axis=-1)[..., None])
    return np.take_along_axis(values, np.maximum.accumulate(sources, axis=-1), axis=-1)


def by_cycle(values: np.ndarray, season: int) -> np.ndarray:
    """Fold each row into whole seasons, of which the last ends at the origin. Place 0 in a season is step 1's."""
    padded = np.pad(values, ((0, 0), (-values.shape[1] % season, 0)), constant_values=np.nan)
    return padded.reshape(len(values), -1, season)


def _window(array: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """Return `width` columns of each series from its own start, with NaN beyond the array's edges."""
    distinct = np.unique(starts)
    if len(distinct) == 1 and 0 <= distinct[0] <= array.shape[-1] - width:
        return array[..., distinct[0] : distinct[0] + width]
    window = np.full((*array.shape[:-1], width), np.nan, array.dtype)
    for start in distinct:
        first, stop = max(start, 0), min(start + width, array.shape[-1])
        if first < stop:
            window[..., starts == start, first - start : stop - start] = array[..., starts == start, first:stop]
    return window
