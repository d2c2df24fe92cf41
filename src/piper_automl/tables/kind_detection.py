"""Deciding at fit what kind a column is, or that it is of no use.

Text of several words is free text if no value repeats, or if it has more than 50 values, unless it has at most 100 and
50 of them fill 95% of the rows. So are names that never repeat, if 70% of their characters are letters. Whole numbers
are left out if they count the rows, unless they are years or named as a time, or if they are distinct and named as
an id.
"""

import re

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import ParsedColumn
from piper_automl.tables.columns import MANY_VALUES, MOST_CATEGORIES, Column, category_counts
from piper_automl.tables.conventions import ColumnFormat
from piper_automl.tables.dates import has_a_date, holds_dates, read_dates_at_fit
from piper_automl.tables.features import Kind
from piper_automl.tables.numbers import BOUND, DURATION, read_numbers, unit_of
from piper_automl.tables.sparse import OTHER_COLUMNS
from piper_automl.tables.value_reader import ValueReader
from piper_automl.tables.words import are_names, is_free_text

ROW_NUMBER = "row number"
# A column still holds numbers or dates if its other cells have so few distinct texts, or are this small a share.
_FEW_STRAYS, _SHARE_OF_STRAYS = 3, 0.05
# If more of a glance at a column than this is words, reading all of it as numbers would be a waste of time.
_MOST_WORDS_IN_A_GLANCE = 0.6 * cells.CELLS_IN_A_SAMPLE
# Below this many rows, a column of distinct whole numbers may well be a measurement.
_ROWS_TO_TELL_A_ROW_NUMBER = 50
# Rising whole numbers between these are years, and not row numbers.
_FIRST_YEAR, _LAST_YEAR = 1700, 2200
# Telling text from categories looks at a few thousand cells, so a long column need not be written out whole.
_MOST_CELLS_TO_WRITE_OUT = 100_000
_ID_NAME = re.compile(r"(?i:(^|[_ .-])id|^index|^unnamed: 0)$|[a-z]I[dD]$")
# The whole name has to say "when". Such names as "delivery_time" and "days" are those of measurements.
_TIME_NAME = re.compile(
    r"((calendar|fiscal|financial|study|trading|business|snapshot|report|reporting|time) )?"
    r"(t|time|timestep|step|tick|period|cycle|second|minute|hour|hr|day|week|wk|month|mnth|quarter|qtr|year|yr|fy)"
    r"( (no|nr|num|number|index|idx|id|key|count|counter))?"
)
_LIKE_A_NUMBER = r"(?is)[^\pL]*\pN.*|true|false|[-+]?inf"
_LIKE_A_CODE = r"[A-Za-z]+-?\d\S*|\d+[A-Z]\S*|\d+-\d+"
_SPREADSHEET_ERROR = r"#[^a-z]*"


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def words_of_name(name: str) -> str:
    """
    >>> words_of_name("orderDate"), words_of_name("WEEK_NO.")
    ('order date', 'week no')
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_named_as_time(name: str) -> bool:
    """Whether a column of numbers with that name counts time, as "day" and "week_no" do."""
    return bool(_TIME_NAME.fullmatch(words_of_name(name)))


def decide_column(name: str, column: pd.Series, reader: ValueReader, as_in_paper: bool) -> Column | str:
    """Return a column's encoding, or the reason to leave it out."""
    if column.dtype.kind == "c":
        raise PiperError(f"Complex data not supported: column {name!r} holds complex numbers")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _decide_words(name, column, as_in_paper)
    if cells.is_quantity(column):
        spelling = ColumnFormat(unit=DURATION if column.dtype.kind == "m" else None)
        return _decide_number(name, column, spelling, reader, as_in_paper) or _decide_words(name, column, as_in_paper)
    if holds_dates(column):
        return _decide_date(name, column, reader, as_in_paper) or "empty"
    if cells.is_binary(column):
        return Column(name, Kind.ENTRIES).with_entries(column) if name == OTHER_COLUMNS else "binary data"
    texts = cells.sample_texts(column)
    vectors = cells.as_vectors(column) if cells.matches(texts, r"(?s)[\[(].*").any() else None
    if vectors is not None:
        return Column(name, Kind.VECTOR).with_vectors(vectors)
    decision = _decide_date(name, column, reader, as_in_paper) if has_a_date(texts) else None
    if not decision and _may_be_numbers(texts):
        decision = _decide_number(name, column, ColumnFormat(unit=unit_of(texts)), reader, as_in_paper)
    return decision or _decide_words(name, column, as_in_paper)


def _may_be_numbers(glance: pd.Series) -> bool:
    """Among free texts some begin with a digit, and trying to read them all as numbers takes long."""
    is_like = cells.matches(glance, _LIKE_A_NUMBER)
    return bool(is_like.any() and (~is_like).sum() <= _MOST_WORDS_IN_A_GLANCE)


def _decide_number(
    name: str, column: pd.Series, spelling: ColumnFormat, reader: ValueReader, as_in_paper: bool
) -> Column | str | None:
    readings = read_numbers(column, spelling, reader.conventions.has_semicolons)
    if _are_codes(readings, spelling) or not _is_of_one_kind(readings, "numbers, write them as 1234.5"):
        return None
    spelling = reader.spelling_of_numbers(readings, spelling)
    counts_rows = _is_row_number(name, readings.values(spelling.is_european))
    if counts_rows and (as_in_paper or not is_named_as_time(name)):
        return ROW_NUMBER
    return _with_values(Column(name, Kind.NUMBER, spelling=spelling, is_time=counts_rows), readings, as_in_paper)


def _decide_date(name: str, column: pd.Series, reader: ValueReader, as_in_paper: bool) -> Column | str | None:
    readings, spelling = read_dates_at_fit(column)
    if not _is_of_one_kind(readings, "dates, write them as 2020-12-31"):
        return None
    spelling = reader.spelling_of_dates(readings, spelling)
    return _with_values(Column(name, Kind.DATE, spelling=spelling), readings, as_in_paper)


def _with_values(column: Column, readings: ParsedColumn, as_in_paper: bool) -> Column | str:
    values = readings.values(column.spelling.is_european)
    strays = readings.column[readings.is_stray] if readings.is_stray.any() else None
    column = column.with_values(values, strays, as_in_paper)
    return column if column.marks_gaps or np.fmin.reduce(values) < np.fmax.reduce(values) else "constant"


def _is_of_one_kind(readings: ParsedColumn, advice: str) -> bool:
    """Whether every cell could be read, but for a few, such as "unknown", among many values."""
    values = readings.values()
    count = int(np.count_nonzero(~np.isnan(values)))
    if not count or not readings.is_stray.any():
        return count > 0
    strays = cells.DistinctTexts.of(readings.column[readings.is_stray])
    is_word = ~cells.matches(strays.texts, _SPREADSHEET_ERROR)
    words = strays.texts[is_word]
    rows = strays.counts[is_word].sum()
    if not rows or _count_of_distinct(values) <= MANY_VALUES:
        return not rows
    # Codes such as V27 make codes of the numbers beside them, unless they look like slips.
    is_few = len(words) <= _FEW_STRAYS
    has_fractions = (np.floor(values) < values).any()
    if cells.matches(words, _LIKE_A_CODE).mean() > 0.5 and not (is_few and (has_fractions or rows <= _FEW_STRAYS)):
        return False
    if is_few or rows <= _SHARE_OF_STRAYS * count:
        return True
    if rows < count:
        warn(
            f"Column {readings.column.name!r} is read as text, for {rows} of its cells. If they are {advice}", words[:3]
        )
    return False


def _are_codes(readings: ParsedColumn, spelling: ColumnFormat) -> bool:
    """Whether the cells name things, and as numbers would lose what tells them apart."""
    column = readings.column
    values = readings.values()
    if cells.is_quantity(column) and (column.dtype.kind not in "iu" or not (np.abs(values) >= 1e15).any()):
        return False
    texts = cells.DistinctTexts.of(column).texts
    count = _count_of_distinct(values)
    if not cells.matches(texts, r"\d+").all():
        has_unit = spelling.unit not in (None, DURATION)
        return count <= MANY_VALUES and bool(has_unit or cells.matches(texts, f"{BOUND}.*").any())
    # The signs of codes are leading zeros or many digits, texts that would become one number, and few values.
    signs = cells.matches(texts, r"0\d{3,}|\d{16,}").any(), count < len(texts), len(texts) <= MOST_CATEGORIES
    return sum(map(bool, signs)) >= 2


def _count_of_distinct(values: np.ndarray) -> int:
    return len(pd.unique(values[~np.isnan(values)]))


def _is_row_number(name: str, numbers: np.ndarray) -> bool:
    """Whether these are distinct whole numbers that count the rows and are no years, or that are called an id."""
    if len(numbers) < _ROWS_TO_TELL_A_ROW_NUMBER or numbers[0] % 1 or (numbers != numbers.round()).any():
        return False
    # Some rows may have been taken out, as for a test.
    counts_rows = (np.diff(numbers) > 0).all() and np.ptp(numbers) < 2 * len(numbers)
    are_years = (numbers[0] >= _FIRST_YEAR and numbers[-1] <= _LAST_YEAR) or "year" in name.casefold()
    return bool((counts_rows and not are_years) or (is_named_as_id(name) and len(pd.unique(numbers)) == len(numbers)))


def _decide_words(name: str, column: pd.Series, as_in_paper: bool) -> Column | str:
    """Decide between free text and a category."""
    counts = category_counts(column)
    if not counts:
        return "empty"
    repeats = max(counts.values()) > 1
    # Names, such as those of vendors, are categories if the frequent ones are nearly all that there is.
    rare = counts.total() - sum(count for _, count in counts.most_common(MOST_CATEGORIES))
    are_categories = repeats and len(counts) <= 2 * MOST_CATEGORIES and rare <= _SHARE_OF_STRAYS * counts.total()
    if not as_in_paper and not are_categories and is_free_text(_some_texts(column)):
        text = Column(name, Kind.TEXT).with_words(column)
        if text.levels:
            return text
    if not as_in_paper and not repeats and len(counts) > MOST_CATEGORIES and are_names(_some_texts(column)):
        return Column(name, Kind.TEXT).with_words(column)
    category = Column(name, Kind.CATEGORY).with_categories(counts, len(column), as_in_paper)
    if len(counts) == 1 and not category.marks_gaps:
        return "constant"
    return category if repeats or (as_in_paper and len(counts) <= 2) else "no value repeats"


def _some_texts(column: pd.Series) -> pd.Series:
    present = column.dropna()
    return cells.as_text(present.iloc[:: 1 + len(present) // _MOST_CELLS_TO_WRITE_OUT]).dropna()
