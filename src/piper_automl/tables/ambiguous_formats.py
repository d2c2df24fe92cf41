"""Choosing between the two ways to read 1,234 or 01/02/2020.

At fit, the choice is settled by the first of these that can settle it: a flag, the column's other cells, the table's
other columns, and custom. By custom $1,234 is above a thousand, 01.02.2020 has the day first, and 1.234 has a decimal
point, though not in a file with semicolons, nor as 1.200 beside 950.

Other rows never change a row's prediction. They can only settle a cell that alone would be an error, or show that a
cell is ambiguous, which is an error.

Throughout, a convention is True for the European one, with a decimal comma or the day first, and False for the
American one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables.conventions import ColumnFormat

# This gives the convention of the table's other columns, if they agree. It is slow, and called only where it matters.
Elsewhere = Callable[[], bool | None]


@dataclass(frozen=True)
class ParsedColumn:
    """Each cell's value by either convention, or NaN where that convention cannot read it.

    A stray is a cell that holds text of another kind, such as a word among numbers. `doubt` is the end of the error
    for an ambiguous cell. `custom` is the convention by which such a cell is read when it stands alone, if there is
    one, and `defies_custom` says that the column as a whole looks otherwise. If a column `may_mix` the conventions,
    that is no error as long as none of its cells is ambiguous.
    """

    column: pd.Series
    american: np.ndarray
    european: np.ndarray
    is_stray: np.ndarray
    doubt: str = ""
    custom: bool | None = None
    defies_custom: bool = False
    may_mix: bool = True

    @classmethod
    def plain(cls, column: pd.Series, values: np.ndarray) -> "ParsedColumn":
        """Wrap values that are the same by both conventions."""
        return cls(column, values, values, np.zeros(len(values), bool))

    @property
    def shown(self) -> set[bool]:
        """The conventions that are the only one to read some cell."""
        if self.american is self.european:
            return set()
        has_american, has_european = ~np.isnan(self.american), ~np.isnan(self.european)
        only = {False: has_american & ~has_european, True: has_european & ~has_american}
        return {is_european for is_european, mask in only.items() if mask.any()}

    @property
    def is_ambiguous(self) -> np.ndarray:
        """A mask of the cells that both conventions read, and read differently."""
        return (self.american < self.european) | (self.american > self.european)

    def values(self, is_european: bool | None = None) -> np.ndarray:
        """Read each cell by this convention, or by the other where this one cannot."""
        first, second = (self.european, self.american) if is_european else (self.american, self.european)
        return first if first is second else np.where(np.isnan(first), second, first)

    def settled(self, spelling: ColumnFormat, told: bool | None, elsewhere: Elsewhere) -> ColumnFormat:
        """Choose the column's convention at fit. `told` is the one that the user has named, if any."""
        shown = self.shown
        if told is not None:
            return replace(spelling, is_european=told, is_firm=(not told) in shown)
        if self.is_ambiguous.any() or len(shown) > 1:
            return replace(spelling, is_european=self._by_evidence(shown, elsewhere))
        return replace(spelling, is_european=shown.pop()) if shown else spelling

    def by(self, spelling: ColumnFormat, elsewhere: Elsewhere) -> np.ndarray:
        """Return the values at predict, where other rows only settle a cell that would be an error alone."""
        way = spelling.is_european
        if spelling.is_firm or self.american is self.european:
            return self.values(way)
        shown = self.shown
        if len(shown) < 2 and not self.is_ambiguous.any():
            return self.values(way)
        if way is None or len(shown) > 1:
            found = self._by_evidence(shown, elsewhere)
            if self.custom not in (None, found):
                raise self._ambiguity()
            return self.values(found)
        if (not way) in shown:
            raise self._ambiguity(", since other cells are not written as they were at fit")
        return self.values(way)

    def _by_evidence(self, shown: set[bool], elsewhere: Elsewhere) -> bool | None:
        if len(shown) == 1:
            return next(iter(shown))
        if shown and self.may_mix and not self.is_ambiguous.any():
            return None
        if shown:
            raise self._ambiguity(", since the column has cells of both sorts")
        way = elsewhere()
        if way is None and (self.custom is None or self.defies_custom):
            raise self._ambiguity()
        return self.custom if way is None else way

    def _ambiguity(self, cause: str = "") -> PiperError:
        rows = self.is_ambiguous if self.is_ambiguous.any() else np.isnan(self.american) != np.isnan(self.european)
        cell = str(self.column.iloc[rows.argmax()]).strip()
        return PiperError(f"In column {self.column.name!r}, {cell!r} may have {self.doubt.format(cause)}")
