"""The days or months that a log's events are dated by.

An event that is dated 5 May may have happened at any time of that day, so a row at noon must not see it.
"""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from piper_automl.related.times import DAY
from piper_automl.tables.frames import same_name

_EVENTS_AT_A_GLANCE = 2000


@dataclass(frozen=True)
class Period:
    """So many `months`, or a day if that is 0. One of them begins in `first_month`, counted from the year 0."""

    months: int = 0
    first_month: int = 0

    @classmethod
    def of(cls, events: np.ndarray, zone: tzinfo | None) -> "Period | None":
        """Return the period that the events are dated by, or None if they have times of day."""
        local = _in_zone(events[:: 1 + len(events) // _EVENTS_AT_A_GLANCE], zone).dropna()
        if not len(local) or not local.is_normalized:
            return None
        months = np.unique(_months_of(local))
        # Even two dates that both fall on the first of a month seldom do so by chance.
        if (local.day == 1).all() and len(months) > 1:
            return cls(int(np.gcd.reduce(np.diff(months))), int(months[0]))
        return cls()

    @property
    def name(self) -> str:
        return {0: "day", 1: "month", 3: "quarter", 12: "year"}.get(self.months, "period")

    @property
    def most_seconds(self) -> float:
        return min(31 * self.months, 366) * DAY or DAY

    def begins_at_all(self, rows: np.ndarray, zone: tzinfo | None) -> bool:
        """Whether each of the rows' times is the start of such a period."""
        moments = _in_zone(pd.unique(rows), zone)
        if not (self.months and moments.is_normalized):
            return bool(moments.is_normalized)
        return bool(((moments.day == 1) & ((_months_of(moments) - self.first_month) % self.months == 0)).all())


def zone_of(frame: pd.DataFrame, time: str) -> tzinfo | None:
    return getattr(frame.dtypes.get(time if time in frame else same_name(time, frame.columns)), "tz", None)


def _in_zone(instants: np.ndarray, zone: tzinfo | None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(instants)
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def _months_of(times: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(times.year * 12 + times.month)
