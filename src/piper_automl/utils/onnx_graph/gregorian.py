"""The Gregorian calendar as plain arithmetic, because ONNX has no dates. The calendar repeats every 400 years."""

from typing import Any

import numpy as np

# These formulas begin the year in March, which puts the leap day last. Their day 0 is the first of March of the year 0.
_DAYS_BEFORE_1970 = 719_468
_DAYS_IN_400_YEARS = 146_097


def whole_seconds(seconds: Any) -> Any:
    """Rounded towards zero, as NumPy does when it makes dates of them."""
    return np.where(seconds < 0, -np.floor(-seconds), np.floor(seconds))


def days_since_1970(year: Any, month: Any, day: Any) -> Any:
    """The thirteenth month is the next January.

    >>> days_since_1970(1970, 13, 1)
    365
    """
    year = year + (month - 3) // 12
    month = (month - 3) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1 - _DAYS_BEFORE_1970


def year_month_and_day(days: Any) -> tuple[Any, Any, Any]:
    """The inverse of `days_since_1970`.

    >>> year_month_and_day(days_since_1970(2024, 2, 29))
    (2024, 2, 29)
    """
    era = (days + _DAYS_BEFORE_1970) // _DAYS_IN_400_YEARS
    day_of_era = (days + _DAYS_BEFORE_1970) % _DAYS_IN_400_YEARS
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    return 400 * era + year + (month + 2) // 12, (month + 2) % 12 + 1, day_of_year - (153 * month + 2) // 5 + 1
