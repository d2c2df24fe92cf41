"""Deciding at fit what kind a column is, or that it is of no use."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells
from piper_automl.tables.columns import CALENDAR, Column, calendar
from piper_automl.tables.spelling import Ambiguous, Respelling
from piper_automl.tables.words import commonest_words, is_free_text

# Rarer levels share one indicator, which bounds the width of the matrix.
MOST_LEVELS = 50
_MANY_VALUES = 10
# A text gets fewer words where its indicators would fill more cells than this.
_MOST_WORDS, _FEWEST_WORDS, _MOST_CELLS_OF_WORDS = 500, 30, 20_000_000
# Below this many rows, a column of distinct whole numbers may well be a measurement.
_ROWS_TO_TELL_A_ROW_NUMBER = 50
_ID_NAME = re.compile(r"(?i:(^|[_ .-])id|^index|^unnamed: 0)$|[a-z]I[dD]$")


def decide_column(name: str, column: pd.Series, respelling: Respelling, as_in_paper: bool) -> Column | str:
    """A column's encoding, or the reason to leave it out."""
    if pd.api.types.is_complex_dtype(column):
        raise PiperError(f"Complex data not supported: column {name!r} holds complex numbers")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _decide_category(name, column, as_in_paper)
    if cells.is_moment(column):
        return _decide_number(name, "moment", cells.as_seconds(column)[0], as_in_paper)
    if pd.api.types.infer_dtype(column) == "bytes":
        return "binary data"
    try:
        written, habit = respelling.numbers(column)
        numbers, unreadable = cells.as_numbers(written)
        if _fits(column, numbers, unreadable):
            return _decide_number(name, "number", numbers, as_in_paper, habit)
        written, habit = respelling.dates(column)
        if are_dates(written) and _fits(column, *(seconds := cells.as_seconds(written))):
            return _decide_number(name, "moment", seconds[0], as_in_paper, habit)
        _warn_if_not_meant_as_text(name, column, written, unreadable)
    except Ambiguous as doubt:
        warn(f"{doubt}. The column is read as text")
    return _decide_text(name, column, as_in_paper) or _decide_category(name, column, as_in_paper)


def are_dates(column: pd.Series) -> bool:
    """Whether most cells are written as 2020-12-31."""
    text = cells.as_text(column).dropna()
    return bool(text.str.match(r"\d{4}-\d\d?-\d").sum() > len(text) / 2)


def _warn_if_not_meant_as_text(name: str, column: pd.Series, as_dates: pd.Series, are_no_numbers: np.ndarray) -> None:
    if column.astype("string").nunique() <= _MANY_VALUES:
        return
    if are_dates(as_dates):
        odd, advice = cells.as_seconds(as_dates)[1], "dates, write them as 2020-12-31"
    elif are_no_numbers.sum() < cells.as_text(column).count() / 2:
        odd, advice = are_no_numbers, "numbers, write them as 1234.5"
    else:
        return
    example = column[odd].iloc[0]
    warn(f"Column {name!r} is read as text, because of cells such as {example!r}. If they are {advice}")


def _fits(column: pd.Series, values: np.ndarray, unreadable: np.ndarray) -> bool:
    """Whether every cell could be read, but for a few words such as "-" or "unknown" among many values."""
    if not unreadable.any():
        return True
    return column[unreadable].astype(str).nunique() <= 3 and len(np.unique(values[~np.isnan(values)])) > _MANY_VALUES


def _decide_number(
    name: str, kind: Literal["number", "moment"], numbers: np.ndarray, as_in_paper: bool, habit: bool | None = None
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
        parts = _varying_parts(present) if kind == "moment" else ()
        return Column(name, kind, float(np.median(present)), parts, marks_gaps=marks_gaps, habit=habit)
    values, counts = np.unique(present, return_counts=True)
    return Column(name, kind, float(values[counts.argmax()]), habit=habit)


def _varying_parts(seconds: np.ndarray) -> tuple[str, ...]:
    distinct = np.unique(seconds)
    return tuple(part for part in CALENDAR if len(distinct) > _MANY_VALUES and np.ptp(calendar(distinct, part)))


def _is_row_number(name: str, numbers: np.ndarray) -> bool:
    """Distinct whole numbers that count the rows, or whose column is called an id."""
    if len(numbers) < _ROWS_TO_TELL_A_ROW_NUMBER or (numbers != numbers.round()).any():
        return False
    # Some rows may have been taken out, as for a test.
    counts_rows = (np.diff(numbers) > 0).all() and np.ptp(numbers) < 2 * len(numbers)
    return bool(counts_rows or (_ID_NAME.search(name) and len(np.unique(numbers)) == len(numbers)))


def _decide_text(name: str, column: pd.Series, as_in_paper: bool) -> Column | None:
    texts = cells.as_text(column).dropna()
    if as_in_paper or texts.nunique() < min(MOST_LEVELS + 1, len(texts)) or not is_free_text(texts):
        return None
    words = commonest_words(texts, min(max(_MOST_CELLS_OF_WORDS // len(column), _FEWEST_WORDS), _MOST_WORDS))
    usual_length = float(np.log(texts.str.len().median()))
    return Column(name, "text", usual_length, words, marks_gaps=len(texts) < len(column)) if words else None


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
    alike = pd.Series([cells.folded(level) for level in levels]).duplicated(keep=False)
    if alike.any() and not isinstance(column.dtype, pd.CategoricalDtype):
        spellings = quoted(sorted(np.array(levels)[alike].tolist(), key=str.casefold))
        warn(f"In column {name!r} each of these is a level, though they differ only in case or spacing: {spellings}")
    return Column(name, "category", 0, levels, len(distinct) > MOST_LEVELS, marks_gaps)
