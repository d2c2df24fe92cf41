"""Reading the numbers and dates of a table, whose columns may settle one another's ambiguous cells."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import ParsedColumn
from piper_automl.tables.conventions import ColumnFormat, Conventions
from piper_automl.tables.dates import has_a_date, holds_dates, read_dates, read_dates_at_fit
from piper_automl.tables.numbers import read_numbers

# Only so many columns of text are searched for a table's convention, which bounds the time for a wide table.
_COLUMNS_OF_EVIDENCE = 100
# A column with more cells of other kinds than this is text, and says nothing about the convention.
_SHARE_OF_STRAYS_IN_EVIDENCE = 0.1


class ValueReader:
    """A reader of the numbers and dates in one table."""

    def __init__(self, frame: pd.DataFrame, conventions: Conventions) -> None:
        self._frame = frame
        self.conventions = conventions

    def numbers(self, column: pd.Series, spelling: ColumnFormat) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and a mask of the cells that hold text of another kind."""
        readings = read_numbers(column, spelling, self.conventions.has_semicolons)
        return readings.by(
            spelling.with_conventions(self.conventions.decimal_comma), lambda: self.has_commas
        ), readings.is_stray

    def dates(self, column: pd.Series, spelling: ColumnFormat) -> tuple[np.ndarray, np.ndarray]:
        """Return seconds since 1970, and a mask of the cells that hold text of another kind."""
        readings = read_dates(column, spelling)
        return readings.by(
            spelling.with_conventions(self.conventions.day_first), lambda: self._has_day_first
        ), readings.is_stray

    def spelling_of_numbers(self, readings: ParsedColumn, spelling: ColumnFormat) -> ColumnFormat:
        """Settle a column's decimal mark at fit, as far as this table shows it."""
        spelling = readings.settled(spelling, self.conventions.decimal_comma, lambda: self.has_commas)
        if spelling.is_european is not None:
            return spelling
        # A point between commas is what any program writes, and says little of the files to come.
        had_comma = self.conventions.typed_commas.get(readings.column.name)
        if had_comma is not None:
            is_telling = had_comma or self.conventions.has_semicolons
            return replace(spelling, is_european=had_comma) if is_telling else spelling
        # Small whole numbers show no mark, and larger ones will come with that of their table.
        if self.has_commas and not np.nansum(readings.values() % 1):
            return replace(spelling, is_european=True)
        return spelling

    def spelling_of_dates(self, readings: ParsedColumn, spelling: ColumnFormat) -> ColumnFormat:
        return readings.settled(spelling, self.conventions.day_first, lambda: self._has_day_first)

    @cached_property
    def has_commas(self) -> bool | None:
        """Whether the table has decimal commas, or None if its columns do not show that, or disagree."""
        shown = self._shown(r".*\d[.,]\d.*", read_numbers) | set(self.conventions.typed_commas.values())
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def _has_day_first(self) -> bool | None:
        shown = self._shown(r"(.* )?\d\d?[./-]\d.*", read_dates)
        return shown.pop() if len(shown) == 1 else None

    def _shown(self, telling: str, read: Callable[[pd.Series, ColumnFormat], ParsedColumn]) -> set[bool]:
        """Return the conventions that the columns show, of those in which some cell matches `telling`."""
        names = (name for name, dtype in self._frame.dtypes.items() if dtype.kind in "OU")
        glances = (cells.sample_texts(self._frame[name]) for name in islice(names, _COLUMNS_OF_EVIDENCE))
        readings = (read(texts, ColumnFormat()) for texts in glances if cells.matches(texts, telling).any())
        return {way for each in readings if each.is_stray.mean() <= _SHARE_OF_STRAYS_IN_EVIDENCE for way in each.shown}


def numbers_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray:
    """Read a column that is no feature, such as the weights. A cell that holds no number becomes NaN."""
    readings = read_numbers(frame[name], ColumnFormat(), conventions.has_semicolons)
    return readings.values(ValueReader(frame, conventions).spelling_of_numbers(readings, ColumnFormat()).is_european)


def dates_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray | None:
    """Read a column as seconds since 1970, or return None if it does not hold dates. Any other cell becomes NaN."""
    column = frame[name]
    if cells.is_quantity(column) or not (holds_dates(column) or has_a_date(cells.sample_texts(column))):
        return None
    readings, spelling = read_dates_at_fit(column)
    if readings.is_stray.sum() > np.isfinite(readings.values()).sum():
        return None
    return readings.values(ValueReader(frame, conventions).spelling_of_dates(readings, spelling).is_european)
