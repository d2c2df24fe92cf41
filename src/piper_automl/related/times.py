"""The times of rows and of events, as instants that can be compared across tables."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.dates import read_dates_at_fit
from piper_automl.tables.kind_detection import words_of_name
from piper_automl.tables.value_reader import ValueReader
from piper_automl.validation.time_columns import columns_of, counter_columns, date_columns, read_times

DAY = 86400.0
_YEAR = 365.25 * DAY
# Times that are plain numbers count the unit that their column is named for, and otherwise days.
_SECONDS_OF_UNITS = {
    "seconds?|sec": 1.0,
    "minutes?|min": 60.0,
    "hours?|hr": 3600.0,
    "days?": DAY,
    "weeks?|wk": 7 * DAY,
    "months?|mnth": 30 * DAY,
    "quarters?|qtr": 90 * DAY,
    "years?|yr|fy|season": 365 * DAY,
}
# Nanoseconds since 1970 end 292 years away. This leaves room for windows and delays.
_MOST_SECONDS = 250 * _YEAR
# Numbers between these, in a column that counts years, are years of the calendar.
_FIRST_YEAR, _LAST_YEAR = 1750, 2200
# This matches a time of day that a zone follows.
_WITH_A_ZONE = r"(?i).*\d:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.? ?)?(z|[+-]\d\d?(:?\d\d)?|[a-z]{3,4}\b|\w+/\w+).*"
_MONTH_OR_WEEKDAY = r"(?i)\b(jan|feb|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)\b"
_UNIX_TICKS = (1, 1e3, 1e6, 1e9)
_ROWS_AT_A_GLANCE = 2000


@dataclass(frozen=True)
class TimeColumn:
    """A column of times, and how the fit read it.

    `unit` is None for dates. For plain numbers it is the seconds that 1 counts as, and `origin` is the number that
    counts as 1970. `day_first` says how 01/02/2020 was read.
    """

    name: str
    unit: float | None = None
    origin: float = 0
    day_first: bool | None = None


@dataclass(frozen=True)
class Instants:
    """`values` are datetime64, in UTC if the column `has_zone`. A missing or unreadable time is NaT."""

    values: np.ndarray
    has_zone: bool


def glance(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a few rows from all over a table."""
    return frame.iloc[:: 1 + len(frame) // _ROWS_AT_A_GLANCE].reset_index(drop=True)


def dates_among(frame: pd.DataFrame, conventions: Conventions) -> list[str]:
    """Name the columns of dates. A year and a month count as one, unless there are whole dates too."""
    names = [each.name for each in date_columns(glance(frame), conventions)]
    return [name for name in names if name in frame.columns] or names


def counters_among(frame: pd.DataFrame) -> list[str]:
    """Name the columns that count time in plain numbers, such as "week"."""
    return [each.name for each in counter_columns(glance(frame))]


def describe_times(
    frame: pd.DataFrame, name: str, conventions: Conventions, like: TimeColumn | None = None
) -> TimeColumn:
    """Decide how to read a column of times. Plain numbers count the same unit as those that they are `like`."""
    column = frame[columns_of(name, frame)[-1]]
    day_first = conventions.day_first
    if not _is_typed(column) and cells.matches(cells.sample_texts(column), r"(.* )?\d\d?[./-]\d\d?[./-]\d.*").any():
        distinct = cells.DistinctTexts.of(column).texts.rename(name)
        day_first = ValueReader(frame, conventions).spelling_of_dates(*read_dates_at_fit(distinct)).is_european
    some = frame.loc[column.iloc[:: 1 + len(column) // _ROWS_AT_A_GLANCE].dropna().index]
    times = read_times(some if len(some) else frame, name, replace(conventions, day_first=day_first))
    if times.is_dated or np.isnan(times.values).all():
        return TimeColumn(name, day_first=day_first)
    if like and like.unit:
        if len({_unit_named_in(name), _unit_named_in(like.name)} - {None}) > 1:
            raise PiperError(f"The times in {name!r} and {like.name!r} count different units. Convert one of them")
        return replace(like, name=name)
    unit = _unit_named_in(name) or DAY
    lowest, highest = np.nanmin(times.values), np.nanmax(times.values)
    if unit == 365 * DAY and lowest >= _FIRST_YEAR and highest <= _LAST_YEAR:
        return TimeColumn(name, unit, origin=1970)
    # Later rows need room too.
    return TimeColumn(name, unit if 2 * max(-lowest, highest) * unit < _MOST_SECONDS else 1.0)


def read_instants(frame: pd.DataFrame, time: TimeColumn, conventions: Conventions) -> Instants:
    column = frame[columns_of(time.name, frame)[-1]]
    if _is_typed(column) and time.unit is None:
        has_zone = column.dt.tz is not None
        return Instants(_within_range((column.dt.tz_convert(None) if has_zone else column).to_numpy()), has_zone)
    if not column.count():
        return Instants(np.full(len(column), "NaT", "M8[us]"), has_zone=False)
    if conventions.day_first is None:
        conventions = replace(conventions, day_first=time.day_first)
    times = read_times(frame, time.name, conventions)
    if times.is_dated != (time.unit is None) and not np.isnan(times.values).all():
        now, then = ("dates", "plain numbers") if times.is_dated else ("plain numbers", "dates")
        raise PiperError(f"Column {time.name!r} holds {now}, and it held {then} at fit")
    seconds = times.values if time.unit is None else (times.values - time.origin) * time.unit
    if time.unit and (np.abs(seconds) > _MOST_SECONDS).any():
        raise PiperError(f"Column {time.name!r} holds numbers that are too large to be times. Give dates")
    values = np.round(seconds.clip(-_MOST_SECONDS, _MOST_SECONDS) * 1e6).astype("M8[us]")
    return Instants(values, time.unit is None and _has_zone(column, times.values))


def require_comparable(table: str, time: TimeColumn, events: Instants, row_time: TimeColumn, rows: Instants) -> None:
    if np.isnat(events.values).all():
        return
    own, theirs = f"column {time.name!r} of {table!r}", f"column {row_time.name!r} of the main table"
    if (time.unit is None) != (row_time.unit is None):
        dates, numbers = (own, theirs) if time.unit is None else (theirs, own)
        raise PiperError(
            f"Cannot compare the dates in {dates} with the plain numbers in {numbers}. Convert one of them"
        )
    if events.has_zone != rows.has_zone:
        zoned, plain = (own, theirs) if events.has_zone else (theirs, own)
        raise PiperError(
            f"The times in {zoned} have a time zone, and those in {plain} have none, so an event could be taken for "
            "hours earlier than it was. Give both a zone, as in 2024-05-01T09:30+02:00, or neither"
        )


def seconds_of(values: np.ndarray | np.datetime64) -> np.ndarray:
    return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def time_in_words(seconds: float, time: TimeColumn) -> str:
    if time.unit:
        return f"{seconds / time.unit + time.origin:.10g}"
    return str(pd.Timestamp(round(seconds), unit="s")).removesuffix(" 00:00:00")


def _unit_named_in(name: str) -> float | None:
    words = words_of_name(name)
    return next((size for word, size in _SECONDS_OF_UNITS.items() if re.search(rf"\b({word})\b", words)), None)


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype)


def _within_range(values: np.ndarray) -> np.ndarray:
    """A placeholder such as the year 9999 stays later than any row, and can still be counted in nanoseconds."""
    first, last = (np.datetime64(int(sign * _MOST_SECONDS), "s").astype(values.dtype) for sign in (-1, 1))
    is_within = not len(values) or not (np.fmin.reduce(values) < first or np.fmax.reduce(values) > last)
    return values if is_within else values.clip(first, last)


def _has_zone(column: pd.Series, seconds: np.ndarray) -> bool:
    rows = slice(None, None, 1 + len(column) // _ROWS_AT_A_GLANCE)
    some = column.iloc[rows]
    if cells.is_quantity(column):
        # Unix times count from an instant, unlike dates that are written as 20201231.
        numbers = some.to_numpy(float, na_value=np.nan)
        return any(np.isclose(numbers, seconds[rows] * per_second, rtol=1e-9).any() for per_second in _UNIX_TICKS)
    texts = cells.as_text(some).dropna()
    texts = texts[cells.matches(texts, r".*\d:\d\d.*")]
    has_zone = cells.matches(texts.str.replace(_MONTH_OR_WEEKDAY, "", regex=True), _WITH_A_ZONE)
    if has_zone.any() and not has_zone.all():
        raise PiperError(
            f"Column {column.name!r} has times with a zone, such as {texts[has_zone].iloc[0]!r}, and times without "
            f"one, such as {texts[~has_zone].iloc[0]!r}. Write all of them in one way"
        )
    return bool(has_zone.any())
