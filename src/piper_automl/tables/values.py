"""Reading the numbers and dates of a table, whose columns may settle one another's doubts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import Readings
from piper_automl.tables.conventions import Conventions, Spelling
from piper_automl.tables.dates import has_a_date, is_moment, read_dates, read_dates_at_fit
from piper_automl.tables.numbers import read_numbers

_COLUMNS_OF_EVIDENCE, _SHARE_OF_STRAYS_IN_EVIDENCE = 100, 0.1


class Reader:
    """Reads the columns of one table."""

    def __init__(self, frame: pd.DataFrame, conventions: Conventions) -> None:
        self._frame, self.conventions = frame, conventions

    def numbers(self, column: pd.Series, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
        """The values, and a mask of the cells that hold text of another kind."""
        readings = read_numbers(column, spelling, self.conventions.has_semicolons)
        return readings.by(spelling.told(self.conventions.decimal_comma), lambda: self.has_commas), readings.is_stray

    def dates(self, column: pd.Series, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
        readings = read_dates(column, spelling)
        return readings.by(spelling.told(self.conventions.day_first), lambda: self._has_day_first), readings.is_stray

    def spelling_of_numbers(self, readings: Readings, spelling: Spelling) -> Spelling:
        spelling = readings.settled(spelling, self.conventions.decimal_comma, lambda: self.has_commas)
        if spelling.is_european is not None:
            return spelling
        # A point between commas is what any program writes, and says little of the files to come.
        if (typed := self.conventions.typed_commas.get(readings.column.name)) is not None:
            return replace(spelling, is_european=typed) if typed or self.conventions.has_semicolons else spelling
        # Small whole numbers show no mark, and larger ones will come with that of their table.
        if self.has_commas and not np.nansum(readings.values() % 1):
            return replace(spelling, is_european=True)
        return spelling

    def spelling_of_dates(self, readings: Readings, spelling: Spelling) -> Spelling:
        return readings.settled(spelling, self.conventions.day_first, lambda: self._has_day_first)

    @cached_property
    def has_commas(self) -> bool | None:
        shown = self._shown(r".*\d[.,]\d.*", read_numbers) | set(self.conventions.typed_commas.values())
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def _has_day_first(self) -> bool | None:
        shown = self._shown(r"(.* )?\d\d?[./-]\d.*", read_dates)
        return shown.pop() if len(shown) == 1 else None

    def _shown(self, telling: str, read: Callable[[pd.Series, Spelling], Readings]) -> set[bool]:
        names = (name for name, dtype in self._frame.dtypes.items() if dtype.kind in "OU")
        glances = (cells.glance(self._frame[name]) for name in islice(names, _COLUMNS_OF_EVIDENCE))
        readings = (read(texts, Spelling()) for texts in glances if cells.matches(texts, telling).any())
        return {way for each in readings if each.is_stray.mean() <= _SHARE_OF_STRAYS_IN_EVIDENCE for way in each.shown}


def numbers_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray:
    """Of a column that is no feature, such as the weights. NaN for each cell that holds no number."""
    readings = read_numbers(frame[name], Spelling(), conventions.has_semicolons)
    return readings.values(Reader(frame, conventions).spelling_of_numbers(readings, Spelling()).is_european)


def moments_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray | None:
    """Seconds since 1970, with NaN for each cell that holds no date. None if it is no column of dates."""
    column = frame[name]
    if cells.is_quantity(column) or not (is_moment(column) or has_a_date(cells.glance(column))):
        return None
    readings, spelling = read_dates_at_fit(column)
    if readings.is_stray.sum() > np.isfinite(readings.values()).sum():
        return None
    return readings.values(Reader(frame, conventions).spelling_of_dates(readings, spelling).is_european)
