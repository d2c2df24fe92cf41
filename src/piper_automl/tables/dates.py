"""Dates as people write them, read as seconds since 1970.

A year of two digits lies in the century that keeps the column's years together and near the present.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import parser

from piper_automl.errors import warn
from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import Readings
from piper_automl.tables.conventions import Spelling

_FIRST_ROWS = 500
_DATE_DOUBT = "the day or the month first{}. Write dates as 2020-12-31, or give --day-first or --month-first"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY, _ORDINAL = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?", r"\d\d?(?:st|nd|rd|th|\.)?"
# A weekday and a time may stand before the date, in either order. This opens the first group of each pattern.
_BEFORE = rf"(?i)^({_WEEKDAY}(?:\d\d?(?::\d\d| ?[ap]\.?m).{{0,20}}? )?{_WEEKDAY}"
_YEAR_FIRST = rf"{_BEFORE})(\d{{4}})[./](\d\d?)[./](\d\d?)\b"
_YEAR_LAST = rf"{_BEFORE})(\d\d?)[./-](\d\d?)[./-](\d{{4}}),?( .*)?$"
# Between points, a short year needs a day and month of two digits: 1.2.10 is a version.
_DAY_AND_MONTH = rf"\d\d?/\d\d?/|\d\d?-\d\d?-|\d\d\.\d\d\.|{_ORDINAL}[ /-]?{_MONTH}[ ,/-]*|{_MONTH} {_ORDINAL}, "
_SHORT_YEAR = rf"{_BEFORE}(?:{_DAY_AND_MONTH}))(\d\d)(,? .*)?$"
# Only these go to dateutil, which would guess at any others, and would take 2020-13-01 for the 13th of January.
_NAMED_MONTH = rf"({_ORDINAL}( of)?\W?)?{_MONTH}[ ,/-]*(\d.{{0,30}})?\d{{4}}|\d{{4}}\W{_MONTH}"
_WITH_WORDS = rf"{_BEFORE})(\d{{4}}-(0?\d|1[0-2])-\d\d?([ T,]|$)|{_NAMED_MONTH}).{{0,80}}"
_LIKE_A_DATE = rf"\d{{4}}[./-]\d\d?[./-]\d.*|\d{{4}}-\d\d|{_YEAR_FIRST}.*|{_YEAR_LAST}|{_SHORT_YEAR}|{_WITH_WORDS}"
# dateutil reads GMT+2 as POSIX does, two hours behind, and knows no zone's name after an offset or colon after a year.
_FOR_DATEUTIL = {r"(GMT|UTC)([+-])": r"\2", r"([+-][\d:]{4,5}) ?([\[(].*|[A-Z]+)$": r"\1", r"(\d{4}):| · ": r"\1 "}
# The hours east of Greenwich, for the zones of RFC 2822 and for other common abbreviations.
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10}
_ZONES |= {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
# A spreadsheet counts days from the end of 1899. With five digits, from 1927 on, that cannot be taken for a year.
_SERIAL, _SERIAL_OF_1970 = r"\d{5}([.,]\d+)?", 25569
# No table has such years, so they tell the short ones from those that were written out.
_MARKED_CENTURY = Spelling(first_year=2150)
# How much less likely it makes a century that the dates end a year after the present, or a year before it.
_COST_OF_FUTURE, _COST_OF_PAST = 2, 0.25


def is_moment(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime", "period")


def has_a_date(texts: pd.Series) -> bool:
    return bool(cells.matches(texts, _LIKE_A_DATE).any())


def read_dates(column: pd.Series, spelling: Spelling) -> Readings:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
        return Readings.plain(column, _seconds(column))
    written = pa.array(cells.as_written(column).replace("", None))
    for timestamp in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):  # The quick way, for the dates that programs write.
            written[:_FIRST_ROWS].cast(timestamp)  # Arrow is slow to fail.
            return Readings.plain(column, np.array(written.cast(timestamp).cast(pa.int64())) / 1e6)
    distinct = cells.Distinct.of(column)
    texts = _with_full_years(cells.in_ascii(distinct.texts).str.removesuffix(".0"), spelling.first_year)
    texts = texts.str.replace(_YEAR_FIRST, r"\1\2-\3-\4", regex=True)
    american = _seconds(texts.str.replace(_YEAR_LAST, r"\1\4-\2-\3\5", regex=True))
    european, is_year_last = american.copy(), cells.matches(texts, _YEAR_LAST)
    european[is_year_last] = _seconds(texts[is_year_last].str.replace(_YEAR_LAST, r"\1\4-\3-\2\5", regex=True))
    if spelling.reads_stand_ins and (is_serial := cells.matches(texts, _SERIAL)).any():
        days = texts[is_serial].str.replace(",", ".").to_numpy(float) - _SERIAL_OF_1970
        american[is_serial] = european[is_serial] = (days * 86400).round()
    is_stray = np.isnan(american) & np.isnan(european) & ~cells.matches(texts, cells.NO_VALUE)
    has_points = cells.matches(texts[(american < european) | (american > european)], r"(.* )?\d\d?\.\d\d?\.\d{4}\b.*")
    custom = True if has_points.any() else None
    by_row = distinct.spread(american), distinct.spread(european), distinct.spread(is_stray, False)
    return Readings(column, *by_row, _DATE_DOUBT, custom, not has_points.all(), may_mix=False)


def read_dates_at_fit(column: pd.Series) -> tuple[Readings, Spelling]:
    """In the century that keeps the column's years close together and near the present, rather before than after."""
    readings = read_dates(column, _MARKED_CENTURY)
    seconds = readings.values()
    days = pd.unique(seconds[~np.isnan(seconds)].astype(np.int64) // 86400)
    years = days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    if not len(years):
        return readings, Spelling()
    is_short = (years - _MARKED_CENTURY.first_year) // 100 == 0
    firsts = np.arange(1800, 2100)[:, None]
    # The ends of the full years may be marks, such as 9999.
    full = np.percentile(years[~is_short], [2, 98]) if not is_short.all() else np.empty(0)
    choices = np.hstack([firsts + (np.unique(years[is_short]) - firsts) % 100, np.tile(full, (len(firsts), 1))])
    least, most, now = choices.min(axis=1), choices.max(axis=1), date.today().year
    costs = most - least + np.maximum(_COST_OF_FUTURE * (most - now), _COST_OF_PAST * (now - most))
    best = costs.argmin()
    alike = firsts[(choices == choices[best]).all(axis=1)]
    spelling = Spelling(first_year=int(np.clip((least + most)[best] // 2 - 49, alike.min(), alike.max())))
    return read_dates(column, spelling) if is_short.any() else readings, spelling


def _with_full_years(texts: pd.Series, first_year: int) -> pd.Series:
    def in_full(parts: re.Match[str]) -> str:
        return f"{parts[1]}{first_year + (int(parts[2]) - first_year) % 100}{parts[3] or ''}"

    is_short = cells.matches(texts, _SHORT_YEAR)
    return texts.mask(is_short, texts[is_short].str.replace(_SHORT_YEAR, in_full, regex=True))


def _seconds(column: pd.Series) -> np.ndarray:
    # pandas would read "now" and "today" from the clock.
    written = column if column.dtype.kind == "M" else column.where(cells.matches(column, r"\d.*"))
    moments = pd.to_datetime(written, errors="coerce", utc=True, format="ISO8601").dt.as_unit("us")
    seconds = np.array((moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds(), float)
    if (
        column.dtype.kind != "M"
        and (is_worded := cells.matches(column.where(np.isnan(seconds), ""), _WITH_WORDS)).any()
    ):
        seconds[is_worded] = list(map(_seconds_of_words, column[is_worded].replace(_FOR_DATEUTIL, regex=True)))
    return seconds


def _seconds_of_words(text: str) -> float:
    """NaN unless the year is written in full. The text may end in a zone such as Europe/Berlin."""
    written, region, *_ = *re.split(r" ([A-Z][a-z]+/[A-Z][\w/]+)$", text), "UTC"
    with suppress(ValueError, OverflowError, ZoneInfoNotFoundError):
        moment = parser.parse(written, default=datetime.min, tzinfos=_offset_of)
        if f"{moment.year:04}" in written:
            return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(region)).timestamp()
    return np.nan


def _offset_of(zone: str | None, offset: int | None) -> int | None:
    if zone and offset is None and zone not in _ZONES:
        warn("Times in an unknown or ambiguous zone are read as UTC. Write its offset, as in +05:30", [zone])
    return 3600 * _ZONES[zone] if offset is None and zone in _ZONES else offset
