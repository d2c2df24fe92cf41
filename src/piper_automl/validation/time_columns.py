"""The columns that may be a table's time, and their values, however those are written.

This decides only the order of the rows. How a column becomes features is decided by `tables.kinds`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.kind_detection import is_named_as_time, words_of_name
from piper_automl.tables.value_reader import dates_in, numbers_in

# This joins the names of columns that hold one time between them, as in "year + month".
JOINER = " + "

# A number between these may be a year.
_FIRST_YEAR = 1900
_LAST_YEAR = 2100
# Any other cells may be missing or notes, but numbers are dates only if nearly all of them can be.
_LEAST_SHARE_OF_DATES = 0.98
# These are the years 1990 and 2040. In any other range, seconds since 1970 are likelier to be a duration.
_UNIX_SECONDS = 6.3e8, 2.2e9
# Each spelling is tried on only so many cells before the whole column is read by it.
_CELLS_TO_TELL_A_SPELLING = 20

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = r"(?:fy ?)?(?P<year>(?:19|20)\d\d)"
_ANY_YEAR = r"(?:fy ?|')?(?P<year>(?:19|20)?\d\d)"
_BREAK = "[-_/., ]*"
_CLOCK = r"[t _-]?(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?z?"
_PARTS_OF_A_YEAR = (
    rf"(?P<month>{_MONTH_NAME})",
    r"q(?P<quarter>[1-4])",
    r"[hs](?P<half>[12])",
    r"(?:w|wk|cw|week) ?(?P<week>\d\d?)",
)
_SPELLINGS = (
    rf"{_YEAR}(?P<month>\d\d)(?:(?P<day>\d\d)(?:{_CLOCK})?)?",
    rf"{_YEAR}(?:[-_/. ]m?|m)(?P<month>\d\d?)",
    rf"(?P<month>\d\d?)[-_/. ]{_YEAR}",
    rf"{_YEAR}{_BREAK}(?P<month>{_MONTH_NAME}){_BREAK}(?P<day>\d\d?)",
    rf"{_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일])?",
    rf"(?P<quarter>[1-4])q{_BREAK}{_ANY_YEAR}",
    *(f"{part}{_BREAK}{_ANY_YEAR}" for part in _PARTS_OF_A_YEAR),
    *(f"{_ANY_YEAR}{_BREAK}{part}" for part in _PARTS_OF_A_YEAR),
)
# These could be any numbers, so the column's name has to say that they are dates.
_SPELLINGS_OF_NAMED_DATES = (
    rf"{_YEAR}[-_]?(?P<week>\d\d)",
    rf"{_YEAR}[-_.]?(?P<quarter>[1-4])",
    rf"(?P<day>\d?\d)(?P<month>\d\d){_YEAR}",
    rf"(?P<month>\d?\d)(?P<day>\d\d){_YEAR}",
    rf"{_YEAR}[-/]\d\d(?:\d\d)?",
    r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)",
)
# This matches a text such as "week 3" or "FY2018".
_LABELLED_NUMBER = r"(?:day|week|wk|month|quarter|year|period|fy|q)[-_ ]?(\d+)"

_DATE_WORD = re.compile(r"\b(date\w*|timestamp|ts|dt|year\w*|month|week|quarter|period|season|ym|yyyy\w*)\b|\w at$")
_CODE_WORD = re.compile(r"\b(id|no|nr|number|code|key|zip\w*|post\w*|pin\w*|sku|store|shop|item|product|account)\b")
_UNITS = {"year": "year|yr|fy", "quarter": "quarter|qtr", "month": "month|mnth", "week": "week|wk", "day": "day"}
# A time of day starts again every day.
_CLOCK_WORD = re.compile(r"\b(second|minute|hour|hr)\b")


@dataclass(frozen=True)
class Times:
    """The `values` are seconds since 1970 if it `is_dated`, or else any numbers that grow with time, or NaN."""

    values: np.ndarray
    is_dated: bool


@dataclass(frozen=True)
class TimeCandidate:
    """A column, or several joined, that may be a table's time.

    One that `may_cycle`, as the day of the month does, is in order within each month without being the time.
    """

    name: str
    may_cycle: bool = False


def columns_of(name: str, frame: pd.DataFrame) -> list[str]:
    return [name] if name in frame.columns else name.split(JOINER)


def is_named_as_code(name: str) -> bool:
    """Whether a column of numbers with that name identifies things, as "store" and "zip_code" do."""
    return bool(_CODE_WORD.search(words_of_name(name)))


def read_times(frame: pd.DataFrame, name: str, conventions: Conventions) -> Times:
    columns = columns_of(name, frame)
    if len(columns) > 1:
        parts = pd.DataFrame({_unit_of(each): _counts(frame, each, conventions) for each in columns})
        if "year" in parts and parts["year"].dropna().between(_FIRST_YEAR, _LAST_YEAR).all():
            return Times(_seconds(parts), True)
        return Times(parts.to_numpy() @ 100.0 ** np.arange(len(columns))[::-1], False)
    dates = _dates(frame, name, conventions)
    return Times(_counts(frame, name, conventions), False) if dates is None else Times(dates, True)


def date_columns(frame: pd.DataFrame, conventions: Conventions) -> list[TimeCandidate]:
    """Return the columns that hold dates in these rows. Columns of a year and of its parts count as one."""
    found = []
    for name in _worth_reading(frame):
        with suppress(PiperError):  # They are dates, and only other rows can say whether the day or month comes first.
            if _dates(frame, name, conventions) is None:
                continue
        found.append(TimeCandidate(name))
    return found + [
        TimeCandidate(JOINER.join(parts)) for parts in _calendar_parts(frame) if _unit_of(parts[0]) == "year"
    ]


def counter_columns(frame: pd.DataFrame) -> list[TimeCandidate]:
    """Return the columns whose names or labels say that they count time, such as "day", with the coarsest first."""
    joined = [JOINER.join(parts) for parts in _calendar_parts(frame) if _unit_of(parts[0]) != "year"]
    names = [name for name in frame.columns if is_named_as_time(name) or _has_labels_of_time(frame[name])]
    place_of = {unit: place for place, unit in enumerate([*_UNITS, None])}
    names.sort(key=lambda name: place_of[_unit_of(name)])
    return [TimeCandidate(name) for name in joined] + [
        TimeCandidate(name, may_cycle=bool(place or joined or _CLOCK_WORD.search(words_of_name(name))))
        for place, name in enumerate(names)
    ]


def _worth_reading(frame: pd.DataFrame) -> Iterator[str]:
    """A table may have thousands of columns of numbers, which their first values rule out all at once."""
    is_number = np.array([dtype.kind in "biufcm" for dtype in frame.dtypes])
    is_real = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    first = frame.iloc[:_CELLS_TO_TELL_A_SPELLING, is_real].to_numpy(float, na_value=np.nan)
    may_be_date = ~is_number
    with np.errstate(invalid="ignore"):
        may_be_date[is_real] = ((first >= _FIRST_YEAR * 10) & ((first % 1 == 0) | (first > _UNIX_SECONDS[0]))).any(0)
    yield from frame.columns[may_be_date]


def _dates(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray | None:
    """Return seconds since 1970, also for periods such as 2020Q1 and for Unix times, or None if these are no dates."""
    column = frame[name]
    words = words_of_name(name)
    is_named = bool(_DATE_WORD.search(words)) or is_named_as_time(name)
    dates = dates_in(frame, name, conventions)
    if dates is not None and np.isfinite(dates).sum() >= _LEAST_SHARE_OF_DATES * column.count():
        return dates
    if cells.is_binary(column) or (is_named_as_code(name) and not is_named):
        return dates
    first = _texts(column.dropna().iloc[:_CELLS_TO_TELL_A_SPELLING]).texts
    for spelling in (*_SPELLINGS, *_SPELLINGS_OF_NAMED_DATES) if is_named else _SPELLINGS:
        if 2 * sum(bool(re.fullmatch(spelling, text)) for text in first) > len(first):
            distinct = _texts(column)
            seconds = _seconds(distinct.texts.str.extract(f"^(?:{spelling})$").apply(_as_numbers))
            is_date = ~np.isnan(seconds)
            if distinct.counts[is_date].sum() >= _LEAST_SHARE_OF_DATES * distinct.counts.sum():
                return distinct.spread(seconds)
    if dates is None and is_named and column.dtype.kind in "iuf":
        return _unix_times(column.to_numpy(float, na_value=np.nan))
    return dates


def _unix_times(numbers: np.ndarray) -> np.ndarray | None:
    for per_second in (1, 1e3, 1e6, 1e9):
        seconds = numbers / per_second
        if _UNIX_SECONDS[0] <= np.fmin.reduce(seconds) and np.fmax.reduce(seconds) <= _UNIX_SECONDS[1]:
            return seconds
    return None


def _counts(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray:
    if not _has_labels_of_time(frame[name]):
        return numbers_in(frame, name, conventions)
    distinct = _texts(frame[name])
    return distinct.spread(_as_numbers(distinct.texts.str.replace(f"^{_LABELLED_NUMBER}$", r"\1", regex=True)))


def _has_labels_of_time(column: pd.Series) -> bool:
    if column.dtype.kind not in "OU":
        return False
    first = column.iloc[:_CELLS_TO_TELL_A_SPELLING].dropna().tolist()
    # "Q1" may as well be a question or a quartile.
    label = _LABELLED_NUMBER if is_named_as_time(str(column.name)) else _LABELLED_NUMBER.replace("|q)", ")")
    return bool(first) and all(re.fullmatch(f"(?i){_MONTH_NAME}|{label}", str(cell).strip()) for cell in first)


def _texts(column: pd.Series) -> cells.DistinctTexts:
    """Return the texts in lower case, and without the ".0" that whole numbers get beside missing values."""
    distinct = cells.DistinctTexts.of(column)
    return replace(distinct, texts=distinct.texts.str.lower().str.removesuffix(".0"))


def _as_numbers(texts: pd.Series) -> pd.Series:
    months = texts.str[:3].map(dict(zip(_MONTHS, range(1, 13), strict=True))).astype(float)
    return pd.to_numeric(texts, errors="coerce").astype(float).fillna(months)


def _seconds(parts: pd.DataFrame) -> np.ndarray:
    """Join a year and any of its parts. The result is NaN where they name no date, as the 13th month does."""

    def part(name: str, first: int, last: int) -> pd.Series:
        """Count the part from 0."""
        values = parts[name].fillna(first) if name in parts else pd.Series(first, parts.index)
        return values.where(values.between(first, last)) - first

    # As in POSIX, a year of two digits lies between 1969 and 2068.
    year = parts["year"].mask(parts["year"] < 100, 1969 + (parts["year"] - 69) % 100)
    month = 1 + part("month", 1, 12) + 3 * part("quarter", 1, 4) + 6 * part("half", 1, 2)
    calendar = pd.DataFrame({"year": year, "month": month, "day": 1 + part("day", 1, 31)})
    digits = (calendar @ np.array([10_000, 100, 1])).astype("Int64", errors="ignore").astype(str)
    days = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
    seconds = (days - pd.Timestamp(0)).dt.total_seconds() + 7 * 86400 * part("week", 1, 53)
    return (seconds + 3600 * part("hour", 0, 23) + 60 * part("minute", 0, 59) + part("second", 0, 60)).to_numpy(float)


def _unit_of(name: str) -> str | None:
    words = words_of_name(name).replace("day of month", "day")
    found = (unit for unit, word in _UNITS.items() if re.search(rf"(^| )({word})( (no|nr|num|number))?$", words))
    return None if re.search(r"\b(of|per)\b", words) else next(found, None)


def _calendar_parts(frame: pd.DataFrame) -> Iterator[list[str]]:
    """Yield columns such as "order_year", "order_month" and "order_day", whose names differ only in the unit."""
    by_prefix: dict[str, dict[str, str]] = {}
    any_unit = "|".join(_UNITS.values())
    for name in frame.columns:
        if re.search(f"(?i){any_unit}", name) and (unit := _unit_of(name)):
            prefix = re.split(rf"\b(?:{any_unit})\b", words_of_name(name))[0]
            by_prefix.setdefault(prefix, {}).setdefault(unit, name)
    for named in by_prefix.values():
        for units in ("year month day", "year week", "year month", "year quarter", "month day"):
            if named.keys() >= set(units.split()):
                yield [named[unit] for unit in units.split()]
                break
