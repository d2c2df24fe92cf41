"""Reading dates, and the calendar, in ONNX. The formulas are those of the proleptic Gregorian calendar's 400 years."""

from typing import Any

import numpy as np

from piper_automl.operators.generators.dates import share_of
from piper_automl.operators.generators.keys import DAY, HOUR
from piper_automl.serving.onnx.categories import split
from piper_automl.tables.columns import CALENDAR

_DAY_OF_EVERY_YEAR = r"(0[1-9]|1[012])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[012])-(29|30)|(0[13578]|1[02])-31"
_MULTIPLE_OF_FOUR = "(0[48]|[2468][048]|[13579][26])"
_LEAP_DAY = rf"(\d\d{_MULTIPLE_OF_FOUR}|{_MULTIPLE_OF_FOUR}00)-02-29"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_ISO = rf"(\d{{4}}-({_DAY_OF_EVERY_YEAR})|{_LEAP_DAY})([T ]{_CLOCK}(Z|\+00:00)?)?"
# Years begin in March here, which puts the leap day last.
_DAYS_BEFORE_1970, _DAYS_IN_400_YEARS = 719_468, 146_097


def seconds_of(texts: Any, column: str) -> Any:
    """A text that is no real date in ISO 8601 and UTC makes the run fail, and not a wrong prediction.

    ONNX has no way to raise an error but to let a node fail. The runtime then shows that node's name.
    """
    texts = np.where(_matches(texts, _ISO), texts, "not-a-date")
    texts = _pieces(_pieces(texts, "Z", 1)[:, 0], "+", 1)[:, 0]
    both = np.where(_matches(texts, ".*T.*")[:, None], _pieces(texts, "T", 2), _pieces(texts, " ", 2))
    complaint = f"input {column!r} needs real dates in ISO 8601 and UTC, such as 2020-12-31"
    date = _pieces(both[:, 0], "-", 3).through("Cast", dtype=float, to=np.dtype(float), name=complaint)
    clock = _pieces(both[:, 1], ":", 3).cast(float)
    return _days(date[:, 0], date[:, 1], date[:, 2]) * DAY + clock @ np.array([HOUR, 60, 1])


def calendar(seconds: Any, part: str) -> Any:
    """As the dense view has it."""
    seconds = _whole(seconds)
    if part in ("hour", "day_of_week"):
        return (seconds % DAY // HOUR if part == "hour" else (seconds // DAY - 4) % 7) / CALENDAR[part]
    _, month, day = _date(seconds // DAY)
    return (month if part == "month" else day) / CALENDAR[part]


def share_of_period(period: str, seconds: Any) -> Any:
    if period not in ("month", "year"):
        return share_of(period, seconds)
    year, month, _ = _date(_whole(seconds) // DAY)
    first, length = (month, 1) if period == "month" else (month * 0 + 1, 12)
    start, end = _days(year, first, 1) * DAY, _days(year, first + length, 1) * DAY
    return (seconds - start) / (end - start)


def _matches(texts: Any, pattern: str) -> Any:
    return texts.through("RegexFullMatch", dtype=bool, pattern=pattern)


def _pieces(texts: Any, delimiter: str, count: int) -> Any:
    """The first so many, with "0" for each that is missing."""
    padded = texts.through("StringConcat", f"{delimiter}0" * count)
    return split(padded, delimiter * count, np.arange(count), delimiter=delimiter)


def _whole(seconds: Any) -> Any:
    return np.where(seconds < 0, -np.floor(-seconds), np.floor(seconds))


def _days(year: Any, month: Any, day: Any) -> Any:
    """Since 1970. The thirteenth month is the next January."""
    year, month = year + (month - 3) // 12, (month - 3) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1 - _DAYS_BEFORE_1970


def _date(days: Any) -> tuple[Any, Any, Any]:
    era, of_era = (days + _DAYS_BEFORE_1970) // _DAYS_IN_400_YEARS, (days + _DAYS_BEFORE_1970) % _DAYS_IN_400_YEARS
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (365 * year + year // 4 - year // 100)
    month = (5 * of_year + 2) // 153
    return 400 * era + year + (month + 2) // 12, (month + 2) % 12 + 1, of_year - (153 * month + 2) // 5 + 1
