"""Windows that suit the pace of a log: hours for sensors, weeks for purchases and years for seasons."""

from dataclasses import dataclass

import numpy as np

from piper_automl.related.history.events import Events
from piper_automl.related.history.features import ALL, DAY, HOUR, MINUTE, YEAR, Window

_YEARS = [-(-years * YEAR // DAY) * DAY for years in (1, 2, 3, 5, 10)]
_LENGTHS = [
    *(minutes * MINUTE for minutes in (1, 10, 30)),
    *(hours * HOUR for hours in (1, 3, 6, 12)),
    *(days * DAY for days in (1, 3, 7, 14, 28, 56, 91, 182)),
    *_YEARS,
]
_MOST_WINDOWS = 7
# A window is of use once this share of the rows with a past have an event in it.
_LEAST_SHARE_WITH_AN_EVENT = 0.1
# Each window has to hold so many times the events of the one before it.
_LEAST_GROWTH = 1.3
# What happened just after this moment a day, a week or a year ago may happen again. 52 weeks keep the day of the week.
_SEASONS = {DAY: (HOUR, 3 * HOUR), 7 * DAY: (HOUR, DAY), 364 * DAY: (7 * DAY, 28 * DAY, 91 * DAY)}


@dataclass(frozen=True)
class Pace:
    """`fine` windows end at the row's time, and grow in length. `unit` suits the times between events."""

    fine: tuple[Window, ...] = ()
    seasonal: tuple[Window, ...] = ()
    unit: int = DAY

    @property
    def recent(self) -> tuple[Window, ...]:
        """Some of the fine windows. Short ones lie closer together, since the latest events usually say the most."""
        if len(self.fine) <= _MOST_WINDOWS:
            return self.fine
        places = np.linspace(0, 1, _MOST_WINDOWS) ** 1.3 * (len(self.fine) - 1)
        return tuple(self.fine[place] for place in np.unique(places.round().astype(int)))

    @property
    def few(self) -> tuple[Window, ...]:
        """A short window, a longer one and all of the past."""
        places = sorted({len(self.recent) // 4, 2 * len(self.recent) // 3}) if self.recent else []
        return *(self.recent[place] for place in places), ALL

    @property
    def within_a_day(self) -> tuple[Window, ...]:
        return tuple(window for window in self.recent if window.length and window.length <= DAY)

    @property
    def medium(self) -> Window:
        """The longer of the few recent windows, or all of the past if there is none."""
        return self.few[-2] if self.recent else ALL


def pace_of(events: Events) -> Pace:
    totals = events.ranges(ALL).counts
    if not events.source.has_time or not totals.any():
        return Pace()

    def is_often_filled(window: Window) -> bool:
        filled = np.count_nonzero(events.ranges(window).counts)
        return bool(filled >= _LEAST_SHARE_WITH_AN_EVENT * np.count_nonzero(totals))

    recent: list[Window] = []
    last_total = 0
    for window in map(Window, _LENGTHS):
        total = events.ranges(window).counts.sum()
        if total == totals.sum():
            break
        if recent and total == last_total:
            # Yearly figures are better read as those of the last year than as those of the last two months.
            recent[-1] = window
        elif total >= _LEAST_GROWTH * last_total and is_often_filled(window):
            recent.append(window)
            last_total = total
    seasonal = (Window(length, season - length) for season, lengths in _SEASONS.items() for length in lengths)
    is_quick = bool(recent) and (recent[0].length or 0) < 6 * HOUR
    return Pace(tuple(recent), tuple(filter(is_often_filled, seasonal)), HOUR if is_quick else DAY)
