"""Choosing between the two ways to read 1,234 or 01/02/2020.

At fit, the first of these that can, settles it: a flag, the column's other cells, the table's other columns, and
custom. By custom $1,234 is above a thousand, 01.02.2020 has the day first, and 1.234 has a decimal point, though not in
a file with semicolons, nor as 1.200 beside 950.

Other rows never change a row's prediction. They can only settle a cell that alone would be an error, or show that a
cell is in doubt, which is an error.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables.conventions import Spelling

# How the other columns of the table are written, if they agree. It is asked only where it matters.
Elsewhere = Callable[[], bool | None]


@dataclass(frozen=True)
class Readings:
    """Each cell's value by either convention, or NaN where that one cannot read it.

    Strays are the cells that hold text of another kind. `custom` is the way in which a doubtful cell is read when it
    stands alone, if there is one, and `defies_custom` says that the column as a whole looks otherwise.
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
    def plain(cls, column: pd.Series, values: np.ndarray) -> "Readings":
        return cls(column, values, values, np.zeros(len(values), bool))

    @property
    def shown(self) -> set[bool]:
        """The ways in which alone some cell can be read."""
        if self.american is self.european:
            return set()
        no_american, no_european = np.isnan(self.american), np.isnan(self.european)
        return set(np.unique(no_american[no_american != no_european]).tolist())

    @property
    def is_doubtful(self) -> np.ndarray:
        return (self.american < self.european) | (self.american > self.european)

    def values(self, is_european: bool | None = None) -> np.ndarray:
        first, second = (self.european, self.american) if is_european else (self.american, self.european)
        return first if first is second else np.where(np.isnan(first), second, first)

    def settled(self, spelling: Spelling, told: bool | None, elsewhere: Elsewhere) -> Spelling:
        """At fit: by the user's word, or else by the column's cells, the other columns or custom."""
        shown = self.shown
        if told is not None:
            return replace(spelling, is_european=told, is_firm=(not told) in shown)
        if self.is_doubtful.any() or len(shown) > 1:
            return replace(spelling, is_european=self._by_evidence(shown, elsewhere))
        return replace(spelling, is_european=shown.pop()) if shown else spelling

    def by(self, spelling: Spelling, elsewhere: Elsewhere) -> np.ndarray:
        """At predict, other rows never change what a cell means. They only settle what would be an error alone."""
        way, shown = spelling.is_european, self.shown
        if spelling.is_firm or (len(shown) < 2 and not self.is_doubtful.any()):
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
        if shown and self.may_mix and not self.is_doubtful.any():
            return None
        if shown:
            raise self._ambiguity(", since the column has cells of both sorts")
        if (way := elsewhere()) is None and (self.custom is None or self.defies_custom):
            raise self._ambiguity()
        return self.custom if way is None else way

    def _ambiguity(self, cause: str = "") -> PiperError:
        rows = self.is_doubtful if self.is_doubtful.any() else np.isnan(self.american) != np.isnan(self.european)
        cell = str(self.column.iloc[rows.argmax()]).strip()
        return PiperError(f"In column {self.column.name!r}, {cell!r} may have {self.doubt.format(cause)}")
