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
import pyarrow.compute as pc
from dateutil import parser

from piper_automl.errors import warn
from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import ParsedColumn
from piper_automl.tables.conventions import ColumnFormat

# Arrow takes as long to fail on a column as to read it, so it is tried on this many rows first.
_FIRST_ROWS = 500
_SECONDS_IN_A_DAY = 86400
_AMBIGUITY = "the day or the month first{}. Write dates as 2020-12-31, or give --day-first or --month-first"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th|\.)?"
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
# These are the hours east of Greenwich, for the zones of RFC 2822 and for other common abbreviations.
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10}
_ZONES |= {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
# A spreadsheet counts days from the end of 1899. With five digits, from 1927 on, that cannot be taken for a year.
_SERIAL = r"\d{5}([.,]\d+)?"
_SERIAL_OF_1970 = 25569
# No table has such years, so they tell the short ones from those that were written out.
_MARKED_CENTURY = ColumnFormat(first_year=2150)
# A century is less likely by this much for each year by which its dates end after the present, or before it.
_COST_OF_FUTURE = 2
_COST_OF_PAST = 0.25


def holds_dates(column: pd.Series) -> bool:
    """Return whether the cells are dates by their type, and not as text."""
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime", "period")


def has_a_date(texts: pd.Series) -> bool:
    return bool(cells.matches(texts, _LIKE_A_DATE).any())


def read_dates(column: pd.Series, spelling: ColumnFormat) -> ParsedColumn:
    """Read each cell both with the month first and with the day first."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
        return ParsedColumn.plain(column, _seconds_of_timestamps(column))
    if (seconds := _seconds_if_all_iso(column)) is not None:
        return ParsedColumn.plain(column, seconds)

    distinct = cells.DistinctTexts.of(column)
    texts = _with_full_years(cells.in_ascii(distinct.texts).str.removesuffix(".0"), spelling.first_year)
    texts = texts.str.replace(_YEAR_FIRST, r"\1\2-\3-\4", regex=True)
    american = _seconds_of_texts(texts.str.replace(_YEAR_LAST, r"\1\4-\2-\3\5", regex=True))
    european = american.copy()
    is_year_last = cells.matches(texts, _YEAR_LAST)
    european[is_year_last] = _seconds_of_texts(texts[is_year_last].str.replace(_YEAR_LAST, r"\1\4-\3-\2\5", regex=True))
    if spelling.reads_stand_ins and (is_serial := cells.matches(texts, _SERIAL)).any():
        days = texts[is_serial].str.replace(",", ".").to_numpy(float) - _SERIAL_OF_1970
        american[is_serial] = european[is_serial] = (days * _SECONDS_IN_A_DAY).round()
    is_stray = np.isnan(american) & np.isnan(european) & ~cells.matches(texts, cells.NO_VALUE)
    has_points = cells.matches(texts[np.abs(american - european) > 0], r"(.* )?\d\d?\.\d\d?\.\d{4}\b.*")
    return ParsedColumn(
        column,
        distinct.spread(american),
        distinct.spread(european),
        distinct.spread(is_stray, False),
        _AMBIGUITY,
        custom=True if has_points.any() else None,
        defies_custom=not has_points.all(),
        may_mix=False,
    )


def read_dates_at_fit(column: pd.Series) -> tuple[ParsedColumn, ColumnFormat]:
    """Read the dates, and choose the century for years of two digits, both in this column and in later tables."""
    readings = read_dates(column, _MARKED_CENTURY)
    seconds = readings.values()
    days = pd.unique(seconds[~np.isnan(seconds)].astype(np.int64) // _SECONDS_IN_A_DAY)
    years = days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    if not len(years):
        return readings, ColumnFormat()
    is_short = (years - _MARKED_CENTURY.first_year) // 100 == 0
    spelling = ColumnFormat(first_year=_first_year_of_century(np.unique(years[is_short]), years[~is_short]))
    return read_dates(column, spelling) if is_short.any() else readings, spelling


def _first_year_of_century(short_years: np.ndarray, full_years: np.ndarray) -> int:
    """Find the hundred years that keep all years close together and near the present, rather before it than after."""
    first_years = np.arange(1800, 2100)[:, None]
    # The most extreme full years may be placeholders, such as 9999.
    ends = np.percentile(full_years, [2, 98]) if len(full_years) else np.empty(0)
    years = np.hstack([first_years + (short_years - first_years) % 100, np.tile(ends, (len(first_years), 1))])
    earliest, latest = years.min(axis=1), years.max(axis=1)
    ahead = latest - date.today().year
    best = np.argmin(latest - earliest + np.maximum(_COST_OF_FUTURE * ahead, -_COST_OF_PAST * ahead))
    # Of the centuries that read this column alike, the one around its middle leaves the most room for later tables.
    alike = first_years[(years == years[best]).all(axis=1)]
    return int(np.clip((earliest + latest)[best] // 2 - 49, alike.min(), alike.max()))


def _with_full_years(texts: pd.Series, first_year: int) -> pd.Series:
    def in_full(parts: re.Match[str]) -> str:
        return f"{parts[1]}{first_year + (int(parts[2]) - first_year) % 100}{parts[3] or ''}"

    is_short = cells.matches(texts, _SHORT_YEAR)
    return texts.mask(is_short, texts[is_short].str.replace(_SHORT_YEAR, in_full, regex=True))


def _seconds_of_timestamps(column: pd.Series) -> np.ndarray:
    in_utc = np.asarray(column.array, "datetime64[us]")
    return np.where(np.isnat(in_utc), np.nan, in_utc.view(np.int64) / 1e6)


def _seconds_if_all_iso(column: pd.Series) -> np.ndarray | None:
    """Arrow reads the dates that programs write, provided that either all or none of them have a zone."""
    texts = pa.array(cells.as_written(column).array)
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    for timestamp in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:_FIRST_ROWS].cast(timestamp)
            return np.array(texts.cast(timestamp).cast(pa.int64())) / 1e6
    return None


def _seconds_of_texts(texts: pd.Series) -> np.ndarray:
    """Read texts that have the year first, or the month as a word."""
    # pandas would read "now" and "today" from the clock.
    with_digits = texts.where(cells.matches(texts, r"\d.*"))
    seconds = _seconds_of_timestamps(pd.to_datetime(with_digits, errors="coerce", utc=True, format="ISO8601"))
    has_words = cells.matches(texts.where(np.isnan(seconds), ""), _WITH_WORDS)
    if has_words.any():
        seconds[has_words] = list(map(_seconds_of_words, texts[has_words].replace(_FOR_DATEUTIL, regex=True)))
    return seconds


def _seconds_of_words(text: str) -> float:
    """Return NaN unless the year is written in full. The text may end in a zone such as Europe/Berlin."""
    with_region = re.fullmatch(r"(.*) ([A-Z][a-z]+/[A-Z][\w/]+)", text)
    written, region = with_region.groups() if with_region else (text, "UTC")
    with suppress(ValueError, OverflowError, ZoneInfoNotFoundError):
        moment = parser.parse(written, default=datetime.min, tzinfos=_offset_of)
        if f"{moment.year:04}" in written:
            return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(region)).timestamp()
    return np.nan


def _offset_of(zone: str | None, offset: int | None) -> int | None:
    if zone and offset is None and zone not in _ZONES:
        warn("Times in an unknown or ambiguous zone are read as UTC. Write its offset, as in +05:30", [zone])
    return 3600 * _ZONES[zone] if offset is None and zone in _ZONES else offset
