"""The regular times at which series are observed, and their seasons. A step is the number of one such time."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.forecasting.times import RowTimes, as_dates, as_seconds, as_tzinfo, on_local_clock
from piper_automl.utils.stored_types import stored

HOUR, DAY, WEEK, YEAR = 3600, 86400, 604800, 31556952
# A time counts for the nearest step if it is within this share of the pace, as a Tuesday does for a Monday.
_TOLERANCE = 0.3
# The pace is the shortest distance between neighbouring times that has this share of the commonest one's count.
_SHARE_OF_THE_COMMONEST = 0.25
_SERIES_TO_TELL_THE_PACE = 500
# Times of the week that never occur are left out only if the others nearly always do.
_LEAST_SHARE_PRESENT = 0.8
_ENDS_OF_MONTHS = {"ME": "last day", "BME": "last working day", "BMS": "first working day"}
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60, "second": 1}


@stored("calendar")
@dataclass(frozen=True)
class Calendar:
    """Steps are `pace` units apart. In each `period` they fall on the `slots`, which may leave out nights or weekends.

    A month is dated on its `day`, which is a number or one of pandas' offsets, at the `time_of_day`. With a `zone`,
    steps follow its clock if the calendar `is_local`, and otherwise UTC. `seasons` are lengths in steps, ascending.
    """

    unit: Literal["seconds", "months", "numbers"]
    pace: float
    period: float
    slots: tuple[float, ...]
    day: int | str = 1
    time_of_day: float = 0
    zone: str | int | None = None
    is_local: bool = True
    seasons: tuple[int, ...] = ()

    @classmethod
    def found_in(cls, times: RowTimes, series: np.ndarray) -> "Calendar":
        """Find the calendar of some rows. The local clock is preferred, since people's days follow it."""
        if times.zone is None:
            return _calendar_of(times.distinct, times, series)
        local = replace(_calendar_of(on_local_clock(times.distinct, times.zone), times, series), zone=times.zone)
        universal = replace(_calendar_of(times.distinct, times, series), zone=times.zone, is_local=False)
        return min(local, universal, key=lambda each: np.count_nonzero(each.steps_of(times)[1]))

    def steps_of(self, times: RowTimes) -> tuple[np.ndarray, np.ndarray]:
        """Return the step of each distinct time, and its distance from that step, which is infinite if it is far."""
        if times.is_dated != (self.unit != "numbers"):
            raise PiperError(f"The times must be {'numbers' if times.is_dated else 'dates'}, as they were at fit")
        zone = times.zone if self.zone is None or times.zone is None else self.zone
        return self._nearest(on_local_clock(times.distinct, zone) if zone and self.is_local else times.distinct)

    def times_of(self, steps: np.ndarray) -> pd.Index:
        """Return the steps as the user writes them."""
        clock = self._clock_of(steps)
        if self.unit == "numbers":
            return pd.Index(clock if (clock % 1).any() else clock.astype(int))
        if self.zone is None:
            return as_dates(clock)
        zone = as_tzinfo(self.zone)
        return as_dates(clock).tz_localize(zone if self.is_local else "UTC", False, "shift_forward").tz_convert(zone)

    def after(self, ends: np.ndarray, horizon: int) -> tuple[pd.Index, np.ndarray]:
        """Return the `horizon` times after each of the ends, one end after another, and how many steps ahead each is.

        When the clocks change, two times share a step of the local clock, or a step has no time.
        """
        ahead = np.tile(np.arange(1, horizon + 1), len(ends))
        origins = np.repeat(ends, horizon)
        if not self.spare_steps:
            return self.times_of(origins + ahead), ahead
        times = self.times_of(origins) + pd.to_timedelta(ahead * self.pace, "s").as_unit("us")
        steps, _ = self._nearest(as_seconds(times.tz_localize(None)))
        return times, (steps - origins).clip(1, horizon + self.spare_steps)

    @property
    def spare_steps(self) -> int:
        """The steps that the local clock may skip within a horizon."""
        is_continuous = self.unit == "seconds" and self.pace <= HOUR and len(self.slots) * self.pace == self.period
        has_changes = isinstance(self.zone, str) and self.zone != "UTC" and self.is_local
        return math.ceil(HOUR / self.pace) if is_continuous and has_changes else 0

    def may_repeat(self, steps: np.ndarray) -> np.ndarray:
        """Mark the steps that come twice when the clocks go back. Without a zone, a few Sunday nights may."""
        if self.unit != "seconds" or self.pace > HOUR or not self.is_local:
            return np.zeros(len(steps), bool)
        dates = as_dates(self._clock_of(steps))
        if self.zone is not None:
            return dates.tz_localize(as_tzinfo(self.zone), "NaT", "shift_forward").isna()
        weeks = ((dates.month == 10) & (dates.day > 24)) | (dates.month.isin([4, 11]) & (dates.day < 8))
        return weeks & (dates.day_of_week == 6) & dates.hour.isin([1, 2, 3])

    def parts_of(self, steps: np.ndarray) -> np.ndarray:
        """Return a row for each part of the date that varies, such as the weekday, in whole numbers from 0."""
        if self.unit != "seconds":
            return np.array([steps % season for season in self.seasons], int).reshape(-1, len(steps))
        dates = as_dates(self._clock_of(steps))
        days = dates.day_of_year - 1
        return np.array([days // 7, dates.month - 1, dates.day_of_week, dates.day - 1, days, dates.hour])[
            : len(self.sizes_of_parts)
        ]

    @property
    def sizes_of_parts(self) -> list[int]:
        if self.unit != "seconds":
            return list(self.seasons)
        return [53, 12, 7, 31, 366, 24][: 2 if self.pace >= WEEK else 5 if self.pace >= DAY else 6]

    def in_words(self, step: Any) -> str:
        return str(self.times_of(np.array([step]))[0]).removesuffix(" 00:00:00")

    @property
    def frequency(self) -> str:
        """A phrase such as "every week, on Mondays"."""
        if self.unit == "numbers":
            return f"in steps of {self.pace:g}"
        if self.unit == "months":
            name = {1: "month", 3: "quarter", 12: "year"}.get(int(self.pace), f"{self.pace:g} months")
            day = f"the {_ENDS_OF_MONTHS[self.day]}" if isinstance(self.day, str) else f"day {self.day}"
            return f"every {name}, on {day} of the month"
        unit = next((unit for unit, seconds in _UNITS.items() if self.pace % seconds == 0), "second")
        count = self.pace / _UNITS[unit]
        words = f"every {unit}" if count == 1 else f"every {count:g} {unit}s"
        days = as_dates(np.array(self.slots))
        if unit == "week" or (self.period == WEEK and len(set(days.day_of_week)) < 7):
            words += f", on {', '.join(f'{name}s' for name in days[days.day_of_week.argsort()].day_name().unique())}"
        if self.pace < DAY and len(self.slots) * self.pace < self.period:
            words += f", at {len(self.slots)} times of the week"
        return words + (", by the local clock" if self.spare_steps else "")

    def _nearest(self, clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions = _months_of(clock) if self.unit == "months" else clock
        slots = np.array(self.slots)
        periods = (positions - slots[0] + self.pace / 2) // self.period
        within = positions - periods * self.period
        slot = np.searchsorted((slots[1:] + slots[:-1]) / 2, within)
        distances = np.abs(within - slots[slot]).round(6)
        if self.unit == "months":
            # Another day of the month counts for that month, and lies a little off its step.
            distances += _TOLERANCE * (clock // DAY * DAY != _days_of(positions, self.day))
        return (periods * len(slots) + slot).astype(int), np.where(
            distances > _TOLERANCE * self.pace, np.inf, distances
        )

    def _clock_of(self, steps: np.ndarray) -> np.ndarray:
        periods, slot = np.divmod(steps, len(self.slots))
        positions = periods * self.period + np.array(self.slots)[slot]
        if self.unit != "months":
            return positions.round(6)
        return _days_of(positions, self.day) + self.time_of_day


def _calendar_of(clock: np.ndarray, times: RowTimes, series: np.ndarray) -> Calendar:
    rows = np.flatnonzero(series < _SERIES_TO_TELL_THE_PACE)
    rows = rows[np.lexsort((clock[times.codes[rows]], series[rows]))]

    def distances_in(positions: np.ndarray) -> np.ndarray:
        found = np.diff(positions[times.codes[rows]])[np.diff(series[rows]) == 0].round(6)
        return found[found > 0]

    distances = distances_in(clock)
    if not len(distances):
        raise PiperError("No series has rows at two different times, so there is no past to forecast from")
    pace = _pace_of(distances)
    if not times.is_dated:
        return Calendar("numbers", pace, pace, (_commonest(clock % pace),))
    if pace >= 28 * DAY:
        months = _months_of(clock)
        days = clock // DAY * DAY
        candidates: list[int | str] = ["ME", int(_commonest(as_dates(clock).day.to_numpy())), "BME", "BMS"]
        day = max(candidates, key=lambda each: np.mean(_days_of(months, each) == days))
        # Periods of four weeks, or of 30 days, drift through the month.
        if (distances % pace).any() or (_days_of(months, day) == days).all():
            pace = _pace_of(distances_in(months))
            seasons = (int(12 // pace),) if pace < 12 and 12 % pace == 0 else ()
            slots = (_commonest(months % pace),)
            return Calendar("months", pace, pace, slots, day, _commonest(clock % DAY), seasons=seasons)
    phase = _commonest(clock % pace)
    if WEEK % pace:
        return Calendar("seconds", pace, pace, (phase,), seasons=(round(YEAR / pace),) if 2 * pace < YEAR else ())
    week = np.arange(phase, WEEK, pace)
    in_use = week[np.isin(week, clock % WEEK)]
    weeks = np.ptp(clock) / WEEK
    if weeks > 1.5 and len(np.unique(clock)) >= _LEAST_SHARE_PRESENT * weeks * len(in_use) and len(in_use) > 1:
        week = in_use
    by_day = np.unique(week // DAY, return_counts=True)[1]
    lengths = {1 if np.ptp(by_day) else int(by_day[0]), len(week), 52 * len(week)}
    period, week = (pace, week[:1]) if len(week) * pace == WEEK else (WEEK, week)
    return Calendar("seconds", pace, period, tuple(week.tolist()), seasons=tuple(sorted(lengths - {1})))


def _pace_of(distances: np.ndarray) -> float:
    values, counts = np.unique(distances, return_counts=True)
    return float(values[counts >= _SHARE_OF_THE_COMMONEST * counts.max()][0])


def _commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values.round(6), return_counts=True)
    return float(distinct[counts.argmax()])


def _months_of(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype(int).astype("datetime64[s]").astype("datetime64[M]").astype(float)


def _days_of(months: np.ndarray, day: int | str) -> np.ndarray:
    """Return the seconds at which that day of each month begins."""
    first, last = (
        (months.astype(int) + each).astype("datetime64[M]").astype("datetime64[D]") - each for each in (0, 1)
    )
    if day in ("BMS", "BME"):
        dates = np.busday_offset(first, 0, "forward") if day == "BMS" else np.busday_offset(last, 0, "backward")
    else:
        dates = last if day == "ME" else np.minimum(first + int(day) - 1, last)
    return dates.astype(float) * DAY
