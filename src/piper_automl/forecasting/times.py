"""Reading the time column of a table of series, with its time zone."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables import cells
from piper_automl.tables.conventions import ColumnFormat, Conventions
from piper_automl.tables.dates import has_a_date, holds_dates, read_dates
from piper_automl.validation.series import codes_of
from piper_automl.validation.time_columns import columns_of, read_times

_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|([+-])(\d\d):?(\d\d)?)$"
_YEAR_AND_WEEK = (
    r"^\D*(?P<year>(?:19|20)\d\d)(?:\D+|(?=\d\d$))(?P<week>\d\d?)$",
    r"^\D*(?P<week>\d\d?)\D+(?P<year>(?:19|20)\d\d)$",
)
# So many times of a table are compared with each zone of the world.
_TIMES_TO_TELL_A_ZONE = 200


@dataclass(frozen=True)
class RowTimes:
    """Row `i` has the time `distinct[codes[i]]`: seconds since 1970 if it `is_dated`, and otherwise a plain number.

    With a `zone`, which is a name or the seconds east of Greenwich, the seconds are those of UTC. `day_first` is the
    order of dates such as 01/02/2024, and `in_weeks` says that the times were years with the numbers of weeks.
    """

    codes: np.ndarray
    distinct: np.ndarray
    is_dated: bool
    zone: str | int | None
    day_first: bool | None = None
    in_weeks: bool = False

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        name: str,
        conventions: Conventions,
        day_first: bool | None = None,
        in_weeks: bool = False,
    ) -> "RowTimes":
        """Each distinct cell is read once, since many series repeat the same few times.

        `day_first` and `in_weeks` are those of an earlier table. They settle what these cells leave open.
        """
        columns = columns_of(name, frame)
        codes = codes_of(frame, columns)
        some = frame[columns].iloc[row_of_each(codes)].reset_index(drop=True)
        if (mondays := _mondays_of(some, name, conventions, in_weeks)) is not None:
            return cls(codes, mondays, True, None, in_weeks=True)
        column = some[columns[-1]]
        day_first = _day_first_in(column, conventions, day_first)
        times = read_times(some, name, replace(conventions, day_first=day_first))
        if (is_missing := np.isnan(times.values)).any():
            raise PiperError(
                f"Column {name!r} needs a date or a number in every row. {is_missing[codes].sum()} lack one, such as "
                f"{column[is_missing].iloc[0]!r}"
            )
        zone = _zone_of(column, times.values) if times.is_dated else None
        return cls(codes, times.values, times.is_dated, zone, day_first)


def row_of_each(codes: np.ndarray) -> np.ndarray:
    """Return a row for each of the codes, which count from 0."""
    rows = np.empty(codes.max() + 1, int)
    rows[codes] = np.arange(len(codes))
    return rows


def as_tzinfo(zone: str | int) -> tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def as_dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))


def as_seconds(dates: pd.DatetimeIndex) -> np.ndarray:
    return dates.as_unit("us").asi8 / 1e6


def on_local_clock(seconds: np.ndarray, zone: str | int) -> np.ndarray:
    return as_seconds(as_dates(seconds).tz_localize(UTC).tz_convert(as_tzinfo(zone)).tz_localize(None))


def _day_first_in(column: pd.Series, conventions: Conventions, earlier: bool | None) -> bool | None:
    """Return the order that the user has named, or else the one that the cells show, or else the earlier one."""
    if conventions.day_first is not None or column.dtype.kind not in "OU" or not has_a_date(cells.sample_texts(column)):
        return conventions.day_first
    shown = read_dates(column, ColumnFormat()).shown
    if not shown:
        return earlier
    return shown.pop() if len(shown) == 1 else None


def _mondays_of(some: pd.DataFrame, name: str, conventions: Conventions, in_weeks: bool) -> np.ndarray | None:
    """Read times such as 2024-W05 and 202405 as ISO weeks, or return None if they are no years and weeks.

    `read_times` counts weeks from 1 January. That keeps their order, but puts each year's on another weekday.
    """
    if any(holds_dates(column) for _, column in some.items()):
        return None
    first, *others = (cells.as_text(column).str.removesuffix(".0").fillna("") for _, column in some.items())
    texts = first.str.cat(others, sep=" ") if others else first
    pattern = next((each for each in _YEAR_AND_WEEK if all(map(re.compile(each).match, texts))), None)
    if pattern is None:
        return None
    years, weeks = (texts.astype(object).str.extract(pattern)[part].to_numpy(int) for part in ("year", "week"))
    new_years = (years - 1970).astype("datetime64[Y]").astype("datetime64[D]")
    if not (in_weeks or re.search(r"week|\bwk\b", name.lower())):
        counted = (new_years + 7 * (weeks - 1)).astype("datetime64[s]").astype(float)
        if weeks.max() == 1 or not np.array_equal(read_times(some, name, conventions).values, counted):
            return None
    # The first week of a year is the one that has 4 January.
    mondays = pd.DatetimeIndex(np.busday_offset(new_years + 3, weeks - 1, "backward", weekmask="Mon"))
    if (is_beyond := mondays.isocalendar()["week"].to_numpy(int) != weeks).any():
        raise PiperError(
            f"The weeks in {name!r} are read as ISO weeks, and {years[is_beyond][0]} has no week "
            f"{weeks[is_beyond][0]}. Give the date on which each week begins"
        )
    return as_seconds(mondays)


def _zone_of(column: pd.Series, seconds: np.ndarray) -> str | int | None:
    """Text has only offsets, such as +01:00. Where they change, they are taken for a zone that changes alike."""
    if column.dtype.kind in "iuf" or (column.dtype.kind == "M" and column.dt.tz is None):
        return None
    if column.dtype.kind == "M" and str(column.dt.tz) in available_timezones():
        return str(column.dt.tz)
    texts = cells.as_text(column)
    if not cells.matches(texts, f".*{_OFFSET}").all():
        return None
    sign, hours, minutes = (part.fillna("0") for _, part in texts.str.extract(_OFFSET).items())
    offsets = np.where(sign == "-", -1, 1) * (3600 * hours.to_numpy(int) + 60 * minutes.to_numpy(int))
    if not np.ptp(offsets):
        return int(offsets[0])
    order = np.argsort(seconds)
    changes = np.flatnonzero(np.diff(offsets[order]))[-_TIMES_TO_TELL_A_ZONE:]
    telling = order[np.concatenate([changes, changes + 1, [0, -1]])]
    for name in sorted(available_timezones()):
        found = (datetime.fromtimestamp(each, ZoneInfo(name)).utcoffset() for each in seconds[telling])
        if all(each == timedelta(seconds=int(given)) for each, given in zip(found, offsets[telling], strict=True)):
            return name
    return 0
