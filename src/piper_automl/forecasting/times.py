"""Reading the time column of a table of series, with its time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.validation.series import codes_of
from piper_automl.validation.time_columns import columns_of, read_times

_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|([+-])(\d\d):?(\d\d)?)$"
_ISO_WEEK = r"\d{4}-?W\d\d"
# So many times of a table are compared with each zone of the world.
_TIMES_TO_TELL_A_ZONE = 200


@dataclass(frozen=True)
class RowTimes:
    """Row `i` has the time `distinct[codes[i]]`: seconds since 1970 if it `is_dated`, and otherwise a plain number.

    With a `zone`, which is a name or the seconds east of Greenwich, the seconds are those of UTC.
    """

    codes: np.ndarray
    distinct: np.ndarray
    is_dated: bool
    zone: str | int | None

    @classmethod
    def read(cls, frame: pd.DataFrame, name: str, conventions: Conventions) -> "RowTimes":
        """Each distinct cell is read once, since many series repeat the same few times."""
        columns = columns_of(name, frame)
        codes = codes_of(frame, columns)
        some = frame[columns].iloc[row_of_each(codes)].reset_index(drop=True)
        column = some[columns[-1]]
        if column.dtype.kind in "OU" and cells.matches(texts := cells.as_text(column), _ISO_WEEK).all():
            some[name] = pd.to_datetime(texts.str.replace("-", "") + "1", format="%GW%V%u", errors="coerce")
        times = read_times(some, name, conventions)
        if (is_missing := np.isnan(times.values)).any():
            raise PiperError(
                f"Column {name!r} needs a date or a number in every row. {is_missing[codes].sum()} lack one, such as "
                f"{column[is_missing].iloc[0]!r}"
            )
        return cls(codes, times.values, times.is_dated, _zone_of(column, times.values) if times.is_dated else None)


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
