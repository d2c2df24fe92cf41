"""Dates as people write them, read as seconds since 1970.

A year of two digits lies in the century that keeps the column's years together and near the present.
"""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from piper_automl.tables import cells
from piper_automl.tables.conventions import Spelling
from piper_automl.tables.readings import Readings

_FIRST_ROWS = 500
_DATE_DOUBT = "the day or the month first{}. Write dates as 2020-12-31, or give --day-first or --month-first"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY, _ORDINAL = "(?:[a-z]+,? )?", r"\d\d?(?:st|nd|rd|th|\.)?"
_DAY_AND_MONTH = f"{_WEEKDAY}{_ORDINAL}[ -]?{_MONTH}[ ,-]*"
_WITH_WORDS = rf"(?i){_DAY_AND_MONTH}\d\d.*|{_WEEKDAY}{_MONTH} ({_ORDINAL},? )?\d{{4}}.*|\d{{4}}-.*( ?[ap]m| utc)"
_YEAR_FIRST = r"^(\d{4})[./](\d\d?)[./](\d\d?)\b"
_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}),?( .*)?$"
# Between points, a short year needs a day and month of two digits: 1.2.10 is a version.
_SHORT_YEAR = rf"(?i)^(\d\d?/\d\d?/|\d\d?-\d\d?-|\d\d\.\d\d\.|{_DAY_AND_MONTH})(\d\d)(,? .*)?$"
_LIKE_A_DATE = rf"\d{{4}}[./-]\d\d?[./-]\d.*|\d{{4}}-\d\d|{_YEAR_LAST}|{_SHORT_YEAR}|{_WITH_WORDS}"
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
    with suppress(pa.ArrowInvalid):  # The quick way, for the dates that programs write.
        written = pa.array(column.astype("string").replace("", None))
        written[:_FIRST_ROWS].cast(pa.timestamp("us"))  # Arrow is slow to fail.
        return Readings.plain(column, np.array(written.cast(pa.timestamp("us")).cast(pa.int64())) / 1e6)
    distinct = cells.Distinct.of(column)
    texts = _with_full_years(cells.in_ascii(distinct.texts), spelling.first_year)
    texts = texts.str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
    american = _seconds(texts.str.replace(_YEAR_LAST, r"\3-\1-\2\4", regex=True))
    european, is_year_last = american.copy(), cells.matches(texts, _YEAR_LAST)
    european[is_year_last] = _seconds(texts[is_year_last].str.replace(_YEAR_LAST, r"\3-\2-\1\4", regex=True))
    if spelling.reads_stand_ins and (is_serial := cells.matches(texts, _SERIAL)).any():
        days = texts[is_serial].str.replace(",", ".").to_numpy(float) - _SERIAL_OF_1970
        american[is_serial] = european[is_serial] = (days * 86400).round()
    is_stray = np.isnan(american) & np.isnan(european) & ~cells.matches(texts, cells.NO_VALUE)
    has_points = cells.matches(texts[(american < european) | (american > european)], r"\d+\..*")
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
    """Text is ISO 8601, or has the month's name."""

    def parsed(part: pd.Series, form: str) -> np.ndarray:
        moments = pd.to_datetime(part, errors="coerce", utc=True, format=form).dt.as_unit("us")
        return np.array((moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds(), float)

    if column.dtype.kind == "M":
        return parsed(column, "ISO8601")
    # pandas would read "now" and "today" from the clock.
    seconds = parsed(column.where(cells.matches(column, r"\d.*")), "ISO8601")
    if (is_worded := cells.matches(column, _WITH_WORDS)).any():
        seconds[is_worded] = parsed(column[is_worded], "mixed")
    return seconds
