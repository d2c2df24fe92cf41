"""How one column becomes features."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from piper_automl.errors import warn
from piper_automl.tables import cells
from piper_automl.tables.spelling import Respelling
from piper_automl.tables.words import word_indicators

_UNKNOWN = -1
_FEW_CATEGORIES = 200
_SECONDS_IN_A_YEAR = 365.25 * 86400
# The parts of a date, each with what it is divided by.
CALENDAR = {"month": 12, "day": 31, "day_of_week": 6, "hour": 23}


@dataclass(frozen=True)
class Column:
    """How one column becomes features.

    `levels` are a category's levels, a text's words, or the parts of the calendar that vary in a moment. A category's
    `fill` is a position in them. `habit` says whether, at fit, an ambiguous number had a decimal comma or an ambiguous
    date the day first.
    """

    name: str
    kind: Literal["number", "moment", "category", "text"]
    fill: float
    levels: tuple[str, ...] = ()
    has_rare_levels: bool = False
    marks_gaps: bool = False
    habit: bool | None = None

    @property
    def code_width(self) -> int:
        return 1 + len(self.levels) if self.kind == "text" else 1

    @property
    def value_width(self) -> int:
        return len(self.levels) + (self.has_rare_levels if self.kind == "category" else 1)

    def codes(self, column: pd.Series, respelling: Respelling) -> np.ndarray:
        """For each row the number, the level's position, or the text's length and words. A gap is NaN."""
        if self.kind == "text":
            return self._text_codes(column)
        if self.kind == "category":
            return self._level_codes(column)[:, None]
        if self.kind == "moment":
            numbers, unreadable = cells.as_seconds(respelling.dates(column, self.habit)[0])
        else:
            numbers, unreadable = cells.as_numbers(respelling.numbers(column, self.habit)[0])
        if unreadable.any():
            warn(
                f"Column {self.name!r} is read as {'dates' if self.kind == 'moment' else 'numbers'}. "
                f"{unreadable.sum()} of its cells, such as {str(column[unreadable].iloc[0])!r}, are something else and "
                "count as gaps."
            )
        return numbers[:, None]

    def _level_codes(self, column: pd.Series) -> np.ndarray:
        exact = {level: code for code, level in enumerate(self.levels)}
        if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
            # Cleaning the text takes a millisecond a column, and levels that are known as they stand need none.
            positions, spellings = _spellings(column.array)
            codes = np.array([*(exact.get(spelling, _UNKNOWN) for spelling in spellings), np.nan])[positions]
            if _UNKNOWN not in codes:
                return codes
        alike = {cells.level_meaning(level): code for level, code in reversed(exact.items())}
        positions, distinct = cells.as_levels(column)
        found = [exact.get(level, alike.get(cells.level_meaning(level), len(self.levels))) for level in distinct]
        return np.array([*found, np.nan])[positions]

    def _text_codes(self, column: pd.Series) -> np.ndarray:
        positions, distinct = cells.as_levels(column)
        lengths = np.log([*(len(" ".join(text.split())) for text in distinct), np.nan])
        return np.column_stack([lengths, word_indicators([*distinct, ""], self.levels)])[positions]

    def write_features(self, codes: np.ndarray, out: np.ndarray) -> None:
        gaps = np.isnan(codes[:, 0])
        filled = np.where(gaps, self.fill, codes[:, 0])
        if self.kind == "category":
            out[:, : self.value_width] = filled[:, None] == np.arange(self.value_width)
        elif self.kind == "moment":  # As billions of seconds, a date would drown the other features of a linear model.
            years = (filled - self.fill) / _SECONDS_IN_A_YEAR
            out[:, : self.value_width] = np.column_stack([years, *(calendar(filled, part) for part in self.levels)])
        else:
            out[:, : self.value_width] = np.column_stack([filled, codes[:, 1:]])
        if self.marks_gaps:
            out[:, -1] = gaps


def _spellings(values: Any) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position in a list of values, or -1 for a gap."""
    # A few rows of a large table keep all of its categories.
    if isinstance(values, pd.Categorical) and len(values.categories) <= max(len(values), _FEW_CATEGORIES):
        return values.codes, values.categories.tolist()
    positions, distinct = values.factorize()
    return positions, distinct.tolist()


def calendar(seconds: np.ndarray, part: str) -> np.ndarray:
    return getattr(pd.DatetimeIndex(seconds.astype("datetime64[s]")), part).to_numpy() / CALENDAR[part]
