"""Reading dates in ONNX, and their parts of the calendar."""

from typing import Any

import numpy as np

from piper_automl.operators.generators.keys import DAY, HOUR
from piper_automl.serving.onnx.texts import matches, split
from piper_automl.tables.columns import CALENDAR
from piper_automl.utils.onnx_graph.gregorian import days_since_1970, whole_seconds, year_month_and_day

_DAY_OF_EVERY_YEAR = r"(0[1-9]|1[012])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[012])-(29|30)|(0[13578]|1[02])-31"
_MULTIPLE_OF_FOUR = "(0[48]|[2468][048]|[13579][26])"
_LEAP_DAY = rf"(\d\d{_MULTIPLE_OF_FOUR}|{_MULTIPLE_OF_FOUR}00)-02-29"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_ISO = rf"(\d{{4}}-({_DAY_OF_EVERY_YEAR})|{_LEAP_DAY})([T ]{_CLOCK}(Z|\+00:00)?)?"


def seconds_of(texts: Any, column: str) -> Any:
    """A text that is no real date in ISO 8601 and UTC makes the run fail, where it might have been predicted wrongly.

    ONNX has no way to raise an error but to let a node fail. The runtime then shows that node's name.
    """
    texts = np.where(matches(texts, _ISO), texts, "not-a-date")
    texts = _pieces(_pieces(texts, "Z", 1)[:, 0], "+", 1)[:, 0]
    both = np.where(matches(texts, ".*T.*")[:, None], _pieces(texts, "T", 2), _pieces(texts, " ", 2))
    complaint = f"input {column!r} needs real dates in ISO 8601 and UTC, such as 2020-12-31"
    date = _pieces(both[:, 0], "-", 3).apply("Cast", dtype=float, to=np.dtype(float), name=complaint)
    clock = _pieces(both[:, 1], ":", 3).cast(float)
    return days_since_1970(date[:, 0], date[:, 1], date[:, 2]) * DAY + clock @ np.array([HOUR, 60, 1])


def calendar(seconds: Any, part: str) -> Any:
    """Return one part of a date, scaled as the dense form has it."""
    seconds = whole_seconds(seconds)
    if part == "hour":
        value = seconds % DAY // HOUR
    elif part == "day_of_week":
        value = (seconds // DAY - 4) % 7  # The first Monday of 1970 was its fifth day.
    else:
        _, month, day = year_month_and_day(seconds // DAY)
        value = month if part == "month" else day
    return value / CALENDAR[part]


def _pieces(texts: Any, delimiter: str, count: int) -> Any:
    """Split each text into so many pieces, with "0" for each that is missing."""
    padded = texts.apply("StringConcat", f"{delimiter}0" * count)
    return split(padded, delimiter * count, np.arange(count), delimiter=delimiter)
