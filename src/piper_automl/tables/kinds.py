"""Deciding at fit what kind a column is, or that it is of no use."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.tables import cells
from piper_automl.tables.columns import Column

# Rarer levels share one indicator, which bounds the width of the matrix.
MOST_LEVELS = 50
_MANY_VALUES = 10
_SPELT_DATE = r"\d{1,4}[./ -](\d\d?|[A-Za-z]{3,9})[./ -]\d{2,4}|[A-Za-z]{3,9}\.? \d\d?, \d{4}"
_SPELT_NUMBER = r"[-+]?[$€£]?\d[\d.,' ]*[%$€£]?"
# Below this many rows, a column of distinct whole numbers may well be a measurement.
_ROWS_TO_TELL_A_ROW_NUMBER = 50
_ID_NAME = re.compile(r"(?i:(^|[_ .-])id|^index|^unnamed: 0)$|[a-z]I[dD]$")


def decide_column(name: str, column: pd.Series, as_in_paper: bool) -> Column | str:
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
    if doubt := _doubt_about_text(text, unreadable):
        example = column[unreadable].iloc[0]
        warn(f"Column {name!r} is read as text, because of cells such as {example!r}. {doubt}")
    return _decide_category(name, column, as_in_paper)


def _doubt_about_text(text: pd.Series, unreadable: np.ndarray) -> str | None:
    """Advice for a column that was probably not meant as text."""
    distinct = text.drop_duplicates()
    if len(distinct) <= _MANY_VALUES:
        return None
    if distinct.str.match(_SPELT_DATE).mean() > 0.5:
        return "If they are dates, write them as 2020-12-31"
    if distinct.str.fullmatch(_SPELT_NUMBER).mean() > 0.5 or unreadable.sum() < len(text) / 2:
        return "If they are numbers, write them as 1234.5, and leave gaps empty"
    return None


def _fits(column: pd.Series, values: np.ndarray, unreadable: np.ndarray) -> bool:
    """Whether every cell could be read, but for a few words such as "-" or "unknown" among many values."""
    if not unreadable.any():
        return True
    return column[unreadable].astype(str).nunique() <= 3 and len(np.unique(values[~np.isnan(values)])) > _MANY_VALUES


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
