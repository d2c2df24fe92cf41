"""Deciding each column's kind at fit, and turning a table into numbers by those decisions."""

import re
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, PiperWarning, quoted
from piper_automl.tables import cells

# Rarer levels share one indicator, which bounds the width of the matrix.
MOST_LEVELS = 50
_SECONDS_IN_A_YEAR = 365.25 * 86400
# Below this many rows, a column of distinct whole numbers may well be a measurement.
_ROWS_TO_TELL_A_ROW_NUMBER = 50
_ID_NAME = re.compile(r"(?i:(^|[_ .-])id|^index|^unnamed: 0)$|[a-z]I[dD]$")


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
            warnings.warn(
                f"Column {self.name!r} is read as {kind}. {unreadable.sum()} of its cells, such as "
                f"{column[unreadable].iloc[0]!r}, are something else and count as gaps.",
                PiperWarning,
                stacklevel=2,
            )
        return numbers

    def _level_codes(self, column: pd.Series) -> np.ndarray:
        exact = {level: code for code, level in enumerate(self.levels)}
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


@dataclass(frozen=True)
class Encoder:
    """The columns in use, and the reason why each other one is left out."""

    columns: tuple[Column, ...]
    left_out: dict[str, str]

    @classmethod
    def learn(cls, frame: pd.DataFrame, as_in_paper: bool = False) -> "Encoder":
        """The paper fills a gap with the most frequent value. We prefer a number's median, and mark the gap."""
        decisions = {name: _decide(name, column, as_in_paper) for name, column in frame.items()}
        if not any(isinstance(decision, Column) for decision in decisions.values()):
            # With nothing else to learn from, numbers that count the rows were meant as a feature.
            for name in [name for name, reason in decisions.items() if reason == "row number"]:
                decisions[name] = Column(name, "number", float(np.median(cells.as_numbers(frame[name])[0])))
        columns = tuple(decision for decision in decisions.values() if isinstance(decision, Column))
        left_out = {name: decision for name, decision in decisions.items() if isinstance(decision, str)}
        if not columns:
            reasons = ", ".join(sorted(set(left_out.values())))
            raise PiperError(f"No column can be learned from: {quoted(left_out)} ({reasons})")
        return cls(columns, left_out)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """One column of floats for each column in use, with NaN for gaps."""
        if missing := [column.name for column in self.columns if column.name not in frame]:
            raise PiperError(f"The table lacks columns that the model was fitted on: {quoted(missing)}")
        return np.array([column.codes(frame[column.name]) for column in self.columns]).T

    def features(self, codes: np.ndarray) -> np.ndarray:
        """The matrix that pipelines read: gaps filled, categories one-hot."""
        edges = np.cumsum([0, *(column.value_width + column.marks_gaps for column in self.columns)])
        matrix = np.empty((len(codes), edges[-1]))
        for place, column in enumerate(self.columns):
            column.write_features(codes[:, place], matrix[:, edges[place] : edges[place + 1]])
        return matrix


def _decide(name: str, column: pd.Series, as_in_paper: bool) -> Column | str:
    """A column's encoding, or the reason to leave it out."""
    if pd.api.types.is_complex_dtype(column):
        raise PiperError(f"Complex data not supported: column {name!r} holds complex numbers")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _decide_category(name, column, as_in_paper)
    if cells.is_moment(column):
        return _decide_number(name, "moment", cells.as_seconds(column)[0], as_in_paper)
    if pd.api.types.infer_dtype(column) == "bytes":
        return "binary data"
    numbers, unreadable = cells.as_numbers(column)
    if _fits(column, numbers, unreadable):
        return _decide_number(name, "number", numbers, as_in_paper)
    text = cells.as_text(column).dropna()
    if text.str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5 and _fits(column, *(seconds := cells.as_seconds(column))):
        return _decide_number(name, "moment", seconds[0], as_in_paper)
    if unreadable.sum() < len(text) / 2 and text.nunique() > MOST_LEVELS:
        warnings.warn(
            f"Column {name!r} is mostly numbers, but cells such as {column[unreadable].iloc[0]!r} are not, so it is "
            "read as text. Empty those cells to use it as numbers.",
            PiperWarning,
            stacklevel=2,
        )
    return _decide_category(name, column, as_in_paper)


def _fits(column: pd.Series, values: np.ndarray, unreadable: np.ndarray) -> bool:
    """Whether every cell could be read, but for a few words such as "-" or "unknown" among many values."""
    if not unreadable.any():
        return True
    return column[unreadable].astype(str).nunique() <= 3 and len(np.unique(values[~np.isnan(values)])) > 10


def _decide_number(
    name: str, kind: Literal["number", "moment"], numbers: np.ndarray, as_in_paper: bool
) -> Column | str:
    present = numbers[~np.isnan(numbers)]
    marks_gaps = len(present) < len(numbers) and not as_in_paper
    if not len(present):
        return "empty"
    if present.min() == present.max() and not marks_gaps:
        return "constant"
    if kind == "number" and _is_row_number(name, numbers):
        return "row number"
    if not as_in_paper:
        return Column(name, kind, float(np.median(present)), marks_gaps=marks_gaps)
    values, counts = np.unique(present, return_counts=True)
    return Column(name, kind, float(values[counts.argmax()]))


def _is_row_number(name: str, numbers: np.ndarray) -> bool:
    """Distinct whole numbers that count the rows, or whose column is called an id."""
    if len(numbers) < _ROWS_TO_TELL_A_ROW_NUMBER or (numbers != numbers.round()).any():
        return False
    counts_rows = (np.diff(numbers) == 1).all()
    return bool(counts_rows or (_ID_NAME.search(name) and len(np.unique(numbers)) == len(numbers)))


def _decide_category(name: str, column: pd.Series, as_in_paper: bool) -> Column | str:
    positions, distinct = cells.as_levels(column)
    counts = np.bincount(positions[positions >= 0], minlength=len(distinct))
    marks_gaps = bool((positions < 0).any()) and not as_in_paper
    if not distinct:
        return "empty"
    if len(distinct) == 1 and not marks_gaps:
        return "constant"
    if counts.max() == 1 and len(distinct) > 2:
        return "no value repeats"
    levels = tuple(distinct[position] for position in np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    return Column(name, "category", 0, levels, len(distinct) > MOST_LEVELS, marks_gaps)
