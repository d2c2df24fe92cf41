"""The times of one log as plain numbers, called ticks, in which cutoffs and horizons are counted exactly."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.related.times import describe_times, read_instants
from piper_automl.tables.cells import plain_number
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.durations import length_of
from piper_automl.validation.time_columns import read_times

_TICKS_IN_A_SECOND = 10**6
_TICKS_IN_A_DAY = 86400 * _TICKS_IN_A_SECOND
# Events are strays if they lie beyond all but this share of the others, by this share of the log's span.
_SHARE_OF_STRAYS = 0.01
_SHARE_OF_THE_SPAN = 0.5


@dataclass(frozen=True)
class LogClock:
    """A tick is a microsecond since 1970 if the log `is_dated`, and otherwise the log's own unit."""

    is_dated: bool
    zone: tzinfo | None = None
    counts_whole_numbers: bool = False

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, conventions: Conventions) -> tuple["LogClock", np.ndarray, np.ndarray]:
        """Return the clock, the ticks of the events, and a mask of those that have a time."""
        time = describe_times(frame, name, conventions)
        if time.unit:
            numbers = read_times(frame, name, conventions).values
            return cls(False, counts_whole_numbers=not np.nansum(numbers % 1)), numbers, ~np.isnan(numbers)
        instants = read_instants(frame, time, conventions)
        zone = getattr(frame[name].dtype, "tz", UTC) if instants.has_zone else None
        return cls(True, zone), instants.values.astype("M8[us]").view(np.int64), ~np.isnat(instants.values)

    def length(self, name: str, given: Any) -> float:
        length = length_of(name, given, self.is_dated)
        if (ticks := round(length * _TICKS_IN_A_SECOND) if self.is_dated else length) <= 0:
            raise PiperError(f"{name} must be longer than 0; got {given!r}")
        return ticks

    def moment(self, name: str, given: Any) -> float:
        """Return the tick of a time that the user gave. One without a zone is in the log's."""
        if not self.is_dated:
            number = plain_number(given) if isinstance(given, str) else given
            if not isinstance(number, Real) or not np.isfinite(float(number)):
                raise PiperError(f"{name} must be plain numbers, as the log's times are; got {given!r}")
            return float(number)
        moment = pd.NaT if isinstance(given, Real) else pd.to_datetime(given, format="ISO8601", errors="coerce")
        if not isinstance(moment, pd.Timestamp):
            raise PiperError(f"{name} must be written as 2024-05-01 or 2024-05-01T09:30; got {given!r}")
        if moment.tz is not None and self.zone is None:
            raise PiperError(f"{name} has a time zone, and the log's times have none; got {given!r}")
        moment = moment if moment.tz else moment.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return int(moment.as_unit("us").asm8.view(np.int64))

    def start_of(self, ticks: np.ndarray) -> float:
        """Return the first of the sorted ticks, unless that is a stray such as the year 1900."""
        return ticks[ticks.searchsorted(self._usual_range(ticks)[0])]

    def around_the_end(self, ticks: np.ndarray, horizon: float) -> tuple[float, float]:
        """Return the time up to which a log is surely complete, and the first such time after all its events."""
        last = ticks[-1]
        if last > (usual := self._usual_range(ticks)[1]) + horizon:
            raise PiperError(
                f"The log has a few events up to {self.in_words(last)}, long after the others end, at about "
                f"{self.in_words(ticks[ticks.searchsorted(usual, 'right') - 1])}. Say up to when it is complete, "
                "with end= or --end"
            )
        if not self.is_dated:
            return last, last + 1 if self.counts_whole_numbers else np.nextafter(last, np.inf)
        if horizon < _TICKS_IN_A_DAY:
            return last - last % horizon, last - last % horizon + horizon
        day = self.as_column(np.array([last]))[0].tz_localize(None).normalize()
        return self.moment("end", day), self.moment("end", day + pd.Timedelta(days=1))

    def as_column(self, ticks: np.ndarray) -> pd.Index:
        if not self.is_dated:
            return pd.Index(ticks.astype(np.int64) if not (ticks % 1).any() else ticks)
        times = pd.DatetimeIndex(ticks.astype(np.int64).view("M8[us]"))
        return times if self.zone is None else times.tz_localize("UTC").tz_convert(self.zone)

    def in_words(self, tick: float) -> str:
        return str(self.as_column(np.array([tick]))[0]).removesuffix(" 00:00:00")

    @staticmethod
    def _usual_range(ticks: np.ndarray) -> tuple[float, float]:
        strays = int(_SHARE_OF_STRAYS * len(ticks))
        first, last = ticks[strays], ticks[-1 - strays]
        return first - _SHARE_OF_THE_SPAN * (last - first), last + _SHARE_OF_THE_SPAN * (last - first)
