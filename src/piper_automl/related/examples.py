"""Turning a log of events into a table to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, require_boolean, warn
from piper_automl.related.declaration import column_of, main_frame
from piper_automl.related.keys import key_codes
from piper_automl.related.log_clock import LogClock
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.durations import Duration
from piper_automl.tables.frames import has_names
from piper_automl.tables.value_reader import numbers_in

TIME, TARGET = "at", "target"
# More rows than this would fill the memory before a fit could take a sample of them.
_MOST_ROWS = 100_000_000


def examples_from_events(
    events: Any,
    key: str | Sequence[str],
    time: str,
    horizon: Duration,
    target: str = "any",
    *,
    every: Duration | None = None,
    cutoffs: Sequence[Any] | None = None,
    active_within: Duration | None = None,
    end: Any = None,
    return_today: bool = False,
) -> Any:
    """Turn a log of events into a table X and a target y to learn.

    A cutoff is a time in the past from which to predict. X has a row for each cutoff and each key with an event before
    that cutoff. Its columns are the key and the cutoff, which is named "at". The target describes the events from the
    cutoff until just before the horizon ends. A cutoff is left out if the log ends before its horizon does. Give the
    log to `fit` as a related table.

    Parameters
    ----------
    events : table
        The log, as a pandas, polars or pyarrow table.
    key : str or list of str
        The columns that say what to predict for, such as the customer.
    time : str
        The column that says when each event happened.
    horizon : str, timedelta or number
        How far ahead to predict, such as "28D". It is a number if the times are plain numbers.
    target : str, default="any"
        What to predict about the events within the horizon: "any" for whether there is one, "none" for whether
        there is none, "count", or "sum:COLUMN".
    every : str, timedelta or number, optional
        The time between cutoffs. The default is the horizon, so that outcomes never overlap.
    cutoffs : list, optional
        The times from which to predict, instead of evenly spaced ones.
    active_within : str, timedelta or number, optional
        If given, a key gets a row only if it had an event within this time before the cutoff.
    end : date or number, optional
        The time up to which the log is complete. The default is the start of the day of the last event.
    return_today : bool, default=False
        Whether to also return a table with the rows to predict as of the end of the log.

    Examples
    --------
    >>> days = ["2024-01-01", "2024-01-03", "2024-01-09", "2024-01-16", "2024-01-22"]
    >>> lines = pd.DataFrame({"customer": ["ann", "bo", "ann", "bo", "ann"], "day": pd.to_datetime(days)})
    >>> X, y = examples_from_events(lines, key="customer", time="day", horizon="7D")
    >>> X.assign(target=y)
      customer         at  target
    0      ann 2024-01-08    True
    1       bo 2024-01-08   False
    2      ann 2024-01-15   False
    3       bo 2024-01-15    True
    """
    require_boolean("return_today", return_today)
    if not has_names(events):
        raise PiperError(f"The events must be a table with named columns; got {type(events).__name__}")
    log = EventLog.of(main_frame(events), key, time, target, Conventions())
    X, y, today = log.examples(Schedule(horizon, every, cutoffs, active_within, end))
    return (X, y, today) if return_today else (X, y)


@dataclass(frozen=True)
class Schedule:
    """The parameters of `examples_from_events` that say when to ask, and about which keys."""

    horizon: Duration
    every: Duration | None
    cutoffs: Sequence[Any] | None
    active_within: Duration | None
    end: Any


@dataclass(frozen=True)
class EventLog:
    """The events in the order of their `ticks`. Each one's code is the row of its key in `keys`."""

    keys: pd.DataFrame
    codes: np.ndarray
    ticks: np.ndarray
    amounts: np.ndarray | None
    target: str
    clock: LogClock

    @classmethod
    def of(
        cls, frame: pd.DataFrame, key: str | Sequence[str], time: str, target: str, conventions: Conventions
    ) -> "EventLog":
        names = [column_of(frame, str(name), "The log") for name in (key if isinstance(key, list | tuple) else [key])]
        if not names or {TIME, TARGET} & set(names) or len(set(names)) < len(names):
            raise PiperError(f"key must name different columns, and none called {TIME!r} or {TARGET!r}; got {key!r}")
        amounts = _amounts(frame, target, conventions)
        clock, ticks, has_time = LogClock.of(frame, column_of(frame, str(time), "The log"), conventions)
        codes = key_codes(frame[names])
        rows = np.flatnonzero(has_time & (codes >= 0))
        if not len(rows):
            raise PiperError(f"The log has no event with both a key in {names[0]!r} and a time in {time!r}")
        if len(rows) < len(frame):
            warn(f"Leaving out {len(frame) - len(rows)} of {len(frame)} events, which have no key or no time")
        rows = rows[np.argsort(ticks[rows], kind="stable")]
        firsts = pd.Series(codes[rows]).drop_duplicates()
        keys = frame[names].iloc[rows[firsts.index]].set_axis(firsts.to_numpy())
        keys = keys.sort_values(names, key=lambda column: column.astype(str) if column.dtype == object else column)
        places = np.zeros(codes.max() + 1, np.int32)
        places[keys.index] = np.arange(len(keys))
        in_order = None if amounts is None else amounts[rows]
        return cls(keys.reset_index(drop=True), places[codes[rows]], ticks[rows], in_order, target, clock)

    def examples(self, schedule: Schedule) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
        """Return X, y and the rows to predict at the end of the log."""
        horizon = self.clock.length("horizon", schedule.horizon)
        active_within = schedule.active_within
        lately = None if active_within is None else self.clock.length("active_within", active_within)
        if schedule.end is None:
            end, today = self.clock.around_the_end(self.ticks, horizon)
        else:
            end = today = self.clock.moment("end", schedule.end)
        cutoffs = self._cutoffs(schedule, horizon, end)
        *asked, asked_today = self._active_keys([*cutoffs, today], lately)
        if not sum(map(len, asked)):
            raise PiperError(
                "No key has an event before any of the cutoffs. Give later ones, or a longer active_within"
            )
        y = np.concatenate([self._outcomes(cutoff, horizon)[own] for cutoff, own in zip(cutoffs, asked, strict=True)])
        return self._rows(cutoffs, asked), pd.Series(y, name=TARGET), self._rows(np.array([today]), [asked_today])

    def _cutoffs(self, schedule: Schedule, horizon: float, end: float) -> np.ndarray:
        if schedule.cutoffs is None:
            step = horizon if schedule.every is None else self.clock.length("every", schedule.every)
            count = max(int(-((self.clock.start_of(self.ticks) - end + horizon) // step)), 0)
            self._require_few_enough(count, schedule)
            cutoffs = end - horizon - step * np.arange(count)[::-1]
        elif schedule.every is not None:
            raise PiperError("Give either cutoffs or every")
        else:
            listed = [schedule.cutoffs] if np.ndim(schedule.cutoffs) == 0 else schedule.cutoffs
            given = np.unique([self.clock.moment("cutoffs", each) for each in listed])
            cutoffs = given[given + horizon <= end]
            self._require_few_enough(len(cutoffs), schedule)
            if 0 < len(cutoffs) < len(given):
                warn(f"Leaving out {len(given) - len(cutoffs)} of the cutoffs, whose outcomes are not yet complete")
        if not len(cutoffs):
            raise PiperError(
                f"The log runs from {self.clock.in_words(self.ticks[0])} to {self.clock.in_words(end)}, so no cutoff "
                f"has both an earlier event and a complete horizon of {schedule.horizon} after it"
            )
        if (np.diff(cutoffs) < horizon * (1 - 1e-9)).any():
            warn(
                "The cutoffs lie less than a horizon apart, so their outcomes overlap. Fit with a gap of one horizon "
                f"(gap={schedule.horizon!r} or --gap {schedule.horizon}), or the scores will be too good"
            )
        return cutoffs

    def _require_few_enough(self, cutoffs: int, schedule: Schedule) -> None:
        if cutoffs * (len(self.keys) if schedule.active_within is None else 1000) > _MOST_ROWS:
            raise PiperError(
                f"{len(self.keys):,} keys at {cutoffs:,} cutoffs would make too many rows. Ask less often, with every "
                "or cutoffs, or about fewer keys, with active_within"
            )

    def _active_keys(self, cutoffs: Sequence[float], lately: float | None) -> list[np.ndarray]:
        """Return the keys to ask about at each of the sorted cutoffs. None is there for the sake of a later event."""
        last_rows = np.full(len(self.keys), -1)
        done = 0
        active = []
        for cutoff in cutoffs:
            stop = int(self.ticks.searchsorted(cutoff))
            np.maximum.at(last_rows, self.codes[done:stop], np.arange(done, stop))
            done = stop
            active.append(np.flatnonzero(last_rows >= (self.ticks.searchsorted(cutoff - lately) if lately else 0)))
        return active

    def _outcomes(self, cutoff: float, horizon: float) -> np.ndarray:
        period = slice(*self.ticks.searchsorted([cutoff, cutoff + horizon]))
        totals = np.bincount(self.codes[period], None if self.amounts is None else self.amounts[period], len(self.keys))
        return {"any": totals > 0, "none": totals == 0}.get(self.target, totals)

    def _rows(self, cutoffs: np.ndarray, asked: Sequence[np.ndarray]) -> pd.DataFrame:
        rows = self.keys.iloc[np.concatenate(asked)].reset_index(drop=True)
        return rows.assign(**{TIME: self.clock.as_column(np.repeat(cutoffs, list(map(len, asked))))})


def _amounts(frame: pd.DataFrame, target: str, conventions: Conventions) -> np.ndarray | None:
    if target in ("any", "none", "count"):
        return None
    if not isinstance(target, str) or not target.startswith("sum:"):
        raise PiperError(f"target must be 'any', 'none', 'count' or 'sum:COLUMN'; got {target!r}")
    name = column_of(frame, target.removeprefix("sum:"), "The log")
    amounts = numbers_in(frame, name, conventions)
    if lacking := int(np.isnan(amounts).sum()):
        if lacking == len(frame):
            raise PiperError(f"Column {name!r} holds no numbers to sum")
        warn(f"{lacking} of {len(frame)} events have no number in {name!r}, and add nothing to a sum")
    return np.nan_to_num(amounts)
