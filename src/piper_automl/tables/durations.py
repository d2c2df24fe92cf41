"""Lengths of time that a user gives as a setting, such as a horizon, a delay or a gap."""

import math
import re
from contextlib import suppress
from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables.cells import plain_number
from piper_automl.utils.quiet import quietly

Duration = str | float | timedelta | np.timedelta64


def length_of(name: str, given: object, is_dated: bool) -> float:
    """Return the seconds of a duration between dates, or the number itself where times are plain numbers.

    >>> length_of("gap", "2h", is_dated=True), length_of("gap", "3", is_dated=False)
    (7200.0, 3.0)
    """
    number = plain_number(given) if isinstance(given, str) else given
    if isinstance(number, Real) and not isinstance(number, bool | np.timedelta64):
        if is_dated and number:
            raise PiperError(f"{name} needs a unit, as in '28D' or '12h', since the times are dates; got {given!r}")
        length = float(number)
    elif is_dated:
        length = _seconds_of(given)
    else:
        raise PiperError(f"{name} must be a plain number, since the times are plain numbers; got {given!r}")
    if not 0 <= length < math.inf:
        raise PiperError(
            f"{name} must be a length of time such as '4W', '28D', '12h' or '30min'. Write months and years as days; "
            f"got {given!r}"
        )
    return length


def _seconds_of(given: object) -> float:
    # pandas would take "3m" for minutes, where many people mean months.
    if isinstance(given, timedelta | np.timedelta64) or (isinstance(given, str) and not re.search(r"\d ?m$", given)):
        with suppress(ValueError, OverflowError), quietly():  # It warns of units in lower case, such as "28d".
            return float(pd.Timedelta(given).total_seconds())
    return math.nan


def length_in_words(length: float, is_dated: bool = True) -> str:
    """
    >>> length_in_words(86400), length_in_words(5400), length_in_words(3, is_dated=False)
    ('1 day', '90 minutes', '3')
    """
    if not is_dated:
        return f"{length:g}"
    units = {"day": 86400, "hour": 3600, "minute": 60}
    unit = next((name for name, seconds in units.items() if not round(length, 3) % seconds), "second")
    count = round(length / units.get(unit, 1), 3)
    return f"{count:,g} {unit}{'' if count == 1 else 's'}"
