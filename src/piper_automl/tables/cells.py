"""What the cells of a column mean, whichever dtype or file format they came in."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from piper_automl.errors import PiperError

# Numbers are clipped to this size, because trees work in 32-bit floats, which end at 3e38.
LARGEST = 1e30

# These texts mean a missing value in any column.
MISSING_TEXTS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"})
# This pattern means a missing value among numbers or dates. Among words, it may be a category.
NO_VALUE = "(?i)[-\N{EN DASH}\N{EM DASH}.?_]+|n[./]? ?a[.]?|nan|null|none|\\\\N"
# A table for `str.translate`. Unicode's own folding of full-width characters would also turn 10² into 102.
FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TRUTH_VALUES = {"true": "1", "false": "0"}
# By default, pandas 2 keeps text as Python's objects, and then compares it only up to the first NUL character.
TEXT_DTYPE = pd.StringDtype("pyarrow")

# This many cells show the kind of a column. They come from several stretches, since the table may be sorted.
CELLS_IN_A_SAMPLE = 500
_STRETCHES_IN_A_SAMPLE = 4
# In a column as short as this, looking for equal cells takes longer than reading each one.
_FEW_ROWS = 16

# Each row's position in a list of stripped texts, in which a missing cell is the empty text.
Stripped = tuple[np.ndarray, list[str]]


@dataclass(frozen=True)
class DistinctTexts:
    """A column's distinct stripped texts, in the order of their first rows.

    `positions` holds each row's position among the texts, or -1 for a missing value.
    """

    texts: pd.Series
    positions: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, missing: frozenset[str] = MISSING_TEXTS) -> Self:
        rows, written = _factorized(column)
        texts = written.str.strip()
        places, distinct = pd.factorize(texts.mask(texts.isin(missing)))
        return cls(pd.Series(distinct, dtype=TEXT_DTYPE), np.append(places, -1)[rows])

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.positions + 1, minlength=len(self.texts) + 1)[1:]

    def spread(self, values: Any, if_missing: Any = np.nan) -> np.ndarray:
        """Turn a value for each text into a value for each row."""
        return np.append(values, if_missing)[self.positions]


def stripped(column: pd.Series) -> Stripped:
    """Return the cells as Python's strings, so that each needs to be read only once however often it repeats."""
    if has_rounded_integers(column):
        raise PiperError(f"Column {column.name!r} holds long codes as floats, which round them. Give integers or text")
    values = column.array
    if len(values) <= _FEW_ROWS:
        return np.arange(len(values)), [_text_of(values[row]).strip() for row in range(len(values))]
    positions, written = _factorized(column)
    return positions, [*map(str.strip, written.tolist()), ""]


def _text_of(cell: Any) -> str:
    if pd.isna(cell) is True:  # A cell that holds a list gives an array here.
        return ""
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _factorized(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each row's position among the distinct cells, or -1, and those cells as text.

    Objects become text first, because they may be unhashable, and because 1, 1.0 and True are equal to Python.
    """
    has_one_type = column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.CategoricalDtype)
    positions, distinct = (column if has_one_type else as_written(column)).array.factorize()
    return positions, as_written(pd.Series(distinct))


def sample_texts(column: pd.Series) -> pd.Series:
    """Return some distinct texts from all over a column, which rule out a kind of column at little cost."""
    if is_binary(column):
        column = column[:0]
    length = CELLS_IN_A_SAMPLE // _STRETCHES_IN_A_SAMPLE
    starts = range(0, len(column), max(len(column) // _STRETCHES_IN_A_SAMPLE, length))
    stretches = pd.concat([column.iloc[start : start + length] for start in starts] or [column])
    texts = _texts_with_a_value(stretches)
    if texts.empty:
        texts = _texts_with_a_value(column)
    return in_ascii(texts.head(CELLS_IN_A_SAMPLE))


def _texts_with_a_value(column: pd.Series) -> pd.Series:
    texts = DistinctTexts.of(column).texts
    return texts[~matches(texts, NO_VALUE)]


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """Return a mask of the texts that the pattern matches in full."""
    return np.array(pc.match_substring_regex(pa.array(texts, pa.large_string()), f"^(?:{pattern})$"), bool)


def in_ascii(texts: pd.Series) -> pd.Series:
    """Replace full-width digits and signs by the usual ones."""
    is_wide = matches(texts, ".*[\uff01-\uff5e].*")
    return texts.mask(is_wide, texts[is_wide].str.translate(FULL_WIDTH_TO_ASCII)) if is_wide.any() else texts


def is_quantity(column: pd.Series) -> bool:
    """Return whether the dtype itself says that the cells are numbers, truth values or durations."""
    dtype = column.dtype
    return dtype.kind in "biufm" or types.is_numeric_dtype(dtype) or types.is_bool_dtype(dtype)


def is_binary(column: pd.Series) -> bool:
    """Return whether the cells are bytes, which need not be text."""
    return bool(types.infer_dtype(column) == "bytes")


def has_rounded_integers(column: pd.Series) -> bool:
    """Return whether the cells are floats, of which some are so large that floats no longer hold every integer."""
    if column.dtype.kind != "f":
        return False
    sizes = np.abs(column.to_numpy(na_value=np.nan))
    return bool(((sizes >= 2.0 ** (np.finfo(sizes.dtype).nmant + 1)) & (sizes < np.inf)).any())


def as_written(column: pd.Series) -> pd.Series:
    """Return the cells as text."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iu":
        # Beside a missing value, pandas would write these categories as floats.
        column = column.cat.remove_unused_categories().cat.rename_categories(str)
    return column.astype(TEXT_DTYPE)


def as_text(column: pd.Series) -> pd.Series:
    """Return the cells as stripped text, in which every spelling of a missing value is a real one."""
    text = as_written(column).str.strip()
    return text.mask(text.isin(MISSING_TEXTS))


def as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells as floats, and a mask of those that hold something other than a number or a missing value.

    This reads only numbers as programs write them. Any other cell becomes NaN, and so does infinity.
    """
    unreadable = np.zeros(len(column), dtype=bool)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        numbers = np.asarray(column.values, float)
    elif is_quantity(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        distinct = DistinctTexts.of(column)
        parsed = list(map(plain_number, distinct.texts.tolist()))
        numbers = distinct.spread(np.array(parsed, float))
        unreadable = distinct.spread(np.array([number is None for number in parsed], bool), False)
    return within_bounds(numbers), unreadable


def plain_number(text: str) -> float | None:
    """Read a number as programs write it, or true or false. Return None for any other text."""
    try:
        return None if "_" in text else float(_TRUTH_VALUES.get(text.lower(), text))
    except ValueError:
        return None


def within_bounds(numbers: np.ndarray) -> np.ndarray:
    """Clip the numbers to ±`LARGEST`, and replace infinity by NaN. The array is copied only if that changes it."""
    if np.fmin.reduce(numbers, None, initial=0) >= -LARGEST and np.fmax.reduce(numbers, None, initial=0) <= LARGEST:
        return numbers
    return np.where(np.isfinite(numbers), numbers.clip(-LARGEST, LARGEST), np.nan)


def as_vectors(column: pd.Series) -> np.ndarray | None:
    """Return a row of floats for each cell, or None unless all filled cells hold equally many numbers.

    A cell may be a list or the text of one.
    """
    try:
        if types.infer_dtype(column) == "string":
            texts = as_text(column).str.replace(r"(?i)np\.\w+\(([^)]*)\)", r"\1", regex=True)
            if not matches(texts.dropna(), r"\[[^][]*\]|\([^()]*, [^()]*\)").all():
                return None
            inner = texts.str.slice(1, -1).str.strip().str.replace("None", "nan")
            lists = pc.split_pattern_regex(pa.array(inner.mask(inner == "")), r"[\s,]+")
        else:
            lists = pa.array(column, from_pandas=True)
        lengths = np.nan_to_num(np.array(pc.list_value_length(lists), float)).astype(int)
        numbers = np.array(pc.list_flatten(lists).cast(pa.float64(), safe=False))
    except (pa.ArrowException, OverflowError):
        return None
    sizes = np.unique(lengths[lengths > 0])
    if len(sizes) != 1:
        return None
    vectors = np.full((len(column), sizes[0]), np.nan)
    vectors[lengths > 0] = within_bounds(numbers).reshape(-1, sizes[0])
    return vectors


def commonest_spellings(texts: list[str], counts: np.ndarray) -> list[str]:
    """Replace each text by the commonest one that differs from it only in spacing, or in the letter case of a word.

    >>> commonest_spellings(["Yes", "yes", "a", "A", "hid", "hId"], np.array([1, 9, 1, 9, 1, 9]))
    ['yes', 'yes', 'a', 'A', 'hid', 'hId']
    """
    alike: dict[str, list[str]] = {}
    for place in np.argsort(-counts, kind="stable"):
        alike.setdefault(folded(texts[place]), []).append(texts[place])
    chosen: dict[str, str] = {}
    for spellings in alike.values():
        if len(spellings) == 1:
            continue
        are_words = all(map(_has_a_word, spellings))
        commonest: dict[str, str] = {}
        for text in spellings:
            chosen[text] = spellings[0] if are_words else commonest.setdefault(_evenly_spaced(text), text)
    return [chosen.get(text, text) for text in texts]


def _has_a_word(text: str) -> bool:
    """Tell words from codes such as `a`, `Aa`, `x1` or `hId`, in which the letter case has a meaning."""
    words = (word for word in re.findall(r"\b[^\W\d_]+\b", _evenly_spaced(text)) if len(set(word.casefold())) > 1)
    return any(len(word) > 4 or word.isupper() or word[1:].islower() for word in words)


def _evenly_spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(maxsize=50_000)
def category_key(category: str) -> Any:
    """Return what a category has in common with its other spellings: `1`, `1.0`, `1,0` and `01`, or `Red` and `RED`."""
    number = plain_number(category.replace(",", "."))
    if number is not None and abs(number) < 2**53:
        return number
    return folded(category).removesuffix(" 00:00:00")  # pandas may omit midnight.


@lru_cache(maxsize=20_000)
def folded(text: str) -> str:
    """Remove the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
