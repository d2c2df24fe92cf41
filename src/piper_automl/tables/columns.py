"""How one column becomes features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from piper_automl.errors import warn
from piper_automl.tables import cells

_SECONDS_IN_A_YEAR = 365.25 * 86400


@dataclass(frozen=True)
class Column:
    """How one column becomes features. A category's `fill` is a position in `levels`."""

    name: str
    kind: Literal["number", "moment", "category"]
    fill: float
    levels: tuple[str, ...] = ()
    has_rare_levels: bool = False
    marks_gaps: bool = False

    @property
    def value_width(self) -> int:
        return len(self.levels) + self.has_rare_levels if self.kind == "category" else 1

    def codes(self, column: pd.Series) -> np.ndarray:
        """One float a row: the number, or the level's position. A gap is NaN."""
        if self.kind == "category":
            return self._level_codes(column)
        numbers, unreadable = (cells.as_seconds if self.kind == "moment" else cells.as_numbers)(column)
        if unreadable.any():
            kind = "ISO 8601 dates" if self.kind == "moment" else "numbers"
            warn(
                f"Column {self.name!r} is read as {kind}. {unreadable.sum()} of its cells, such as "
                f"{column[unreadable].iloc[0]!r}, are something else and count as gaps."
            )
        return numbers

    def _level_codes(self, column: pd.Series) -> np.ndarray:
        exact = {level: code for code, level in enumerate(self.levels)}
        if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
            # Cleaning the text takes a millisecond a column, and levels that are known as they stand need none.
            positions, spellings = column.array.factorize()
            if None not in (known := [exact.get(spelling) for spelling in spellings.tolist()]):
                return np.array([*known, np.nan])[positions]
        alike = {cells.level_meaning(level): code for level, code in reversed(exact.items())}
        positions, distinct = cells.as_levels(column)
        codes = [exact.get(level, alike.get(cells.level_meaning(level), len(self.levels))) for level in distinct]
        return np.array([*codes, np.nan])[positions]

    def write_features(self, codes: np.ndarray, out: np.ndarray) -> None:
        gaps = np.isnan(codes)
        filled = np.where(gaps, self.fill, codes)[:, None]
        if self.kind == "moment":  # As billions of seconds, a date would drown the other features of a linear model.
            filled = (filled - self.fill) / _SECONDS_IN_A_YEAR
        out[:, : self.value_width] = filled == np.arange(self.value_width) if self.kind == "category" else filled
        if self.marks_gaps:
            out[:, -1] = gaps
