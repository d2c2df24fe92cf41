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

# Trees work in 32-bit floats, which end at 3e38.
LARGEST = 1e30

GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"})
_TRUTH = {"true": "1", "false": "0"}
# Among numbers or dates these are gaps too. Among words they may be levels.
NO_VALUE = "(?i)[-\N{EN DASH}\N{EM DASH}.?_]+|n[./]? ?a[.]?|nan|null|none|\\\\N"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
CELLS_IN_A_GLANCE, _FEW_CATEGORIES = 500, 200

# Each row's position in a list of stripped texts, in which a missing cell is empty.
Stripped = tuple[np.ndarray, list[str]]


@dataclass(frozen=True)
class Distinct:
    """A column's stripped texts in the order of their first rows, and each row's position among them, or -1."""

    texts: pd.Series
    positions: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, gaps: frozenset[str] = GAPS) -> Self:
        rows, written = pd.factorize(as_written(column))
        stripped = written.str.strip()
        places, texts = pd.factorize(stripped.where(~stripped.isin(gaps)))
        return cls(pd.Series(texts, dtype="string"), np.append(places, -1)[rows])

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.positions + 1, minlength=len(self.texts) + 1)[1:]

    def spread(self, values: Any, for_gap: Any = np.nan) -> np.ndarray:
        """From a value for each text, one for each row."""
        return np.append(values, for_gap)[self.positions]


def stripped(column: pd.Series) -> Stripped:
    values: Any = column.array
    # A few rows of a large table keep all of its categories.
    is_coded = isinstance(values, pd.Categorical) and len(values.categories) <= max(len(values), _FEW_CATEGORIES)
    if is_coded and values.categories.inferred_type == "string":
        positions, distinct = values.codes, values.categories
    elif has_rounded_integers(column):
        raise PiperError(f"Column {column.name!r} holds long codes as floats, which round them. Give integers or text")
    else:
        positions, distinct = (values if isinstance(values.dtype, pd.StringDtype) else as_written(column)).factorize()
    return positions, [*map(str.strip, distinct.tolist()), ""]


def glance(column: pd.Series) -> pd.Series:
    """Some texts from all over a column, to rule out a kind at little cost."""
    column = column[:0] if is_binary(column) else column
    starts = range(0, len(column), max(len(column) // 4, CELLS_IN_A_GLANCE // 4))
    some = pd.concat([column.iloc[start : start + CELLS_IN_A_GLANCE // 4] for start in starts] or [column])
    for part in (some, column):
        texts = Distinct.of(part).texts
        if len(texts := texts[~matches(texts, NO_VALUE)]):
            break
    return in_ascii(texts.head(CELLS_IN_A_GLANCE))


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(pa.array(texts, pa.large_string()), f"^(?:{pattern})$"), bool)


def in_ascii(texts: pd.Series) -> pd.Series:
    """Full-width digits and signs as the usual ones. Unicode's own folding would also make 102 of 10²."""
    is_wide = matches(texts, ".*[\uff01-\uff5e].*")
    return texts.mask(is_wide, texts[is_wide].str.translate(_FULL_WIDTH)) if is_wide.any() else texts


def is_quantity(column: pd.Series) -> bool:
    """Whether the dtype itself says that these are numbers."""
    dtype = column.dtype
    return dtype.kind in "biufm" or types.is_numeric_dtype(dtype) or types.is_bool_dtype(dtype)


def is_binary(column: pd.Series) -> bool:
    """Its bytes need not be text."""
    return bool(types.infer_dtype(column) == "bytes")


def has_rounded_integers(column: pd.Series) -> bool:
    """Whether these are floats, and some are so large that floats no longer hold every integer."""
    if column.dtype.kind != "f":
        return False
    sizes = np.abs(column.dropna().to_numpy())
    return bool(((sizes >= 2.0 ** (np.finfo(sizes.dtype).nmant + 1)) & (sizes < np.inf)).any())


def as_written(column: pd.Series) -> pd.Series:
    """The cells as text. Beside a missing value, pandas would write integer categories as floats."""
    has_integer_categories = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iu"
    return (column.cat.rename_categories(str) if has_integer_categories else column).astype("string")


def as_text(column: pd.Series) -> pd.Series:
    """The cells as stripped text, with every spelling of a gap as a real gap."""
    text = as_written(column).str.strip()
    return text.mask(text.isin(GAPS))


def as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, and a mask of those that held something other than a number or a gap.

    Those cells, gaps and infinities become NaN. Everything else is clipped to ±`LARGEST`.
    """
    unreadable = np.zeros(len(column), dtype=bool)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        numbers = np.asarray(column.values, float)
    elif is_quantity(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        text = as_text(column).str.lower().replace(_TRUTH)
        try:
            numbers = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            positions, distinct = pd.factorize(text)
            numbers = np.array([*map(_number_or_nan, distinct), np.nan])[positions]
            unreadable = np.isnan(numbers) & (positions >= 0)
    return within_bounds(numbers), unreadable


def within_bounds(numbers: np.ndarray) -> np.ndarray:
    if np.fmin.reduce(numbers, None, initial=0) >= -LARGEST and np.fmax.reduce(numbers, None, initial=0) <= LARGEST:
        return numbers
    return np.where(np.isfinite(numbers), numbers.clip(-LARGEST, LARGEST), np.nan)


def as_vectors(column: pd.Series) -> np.ndarray | None:
    """A row of floats for each cell, if all that are no gaps hold equally many numbers, as a list or as its text."""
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
    if len(sizes := np.unique(lengths[lengths > 0])) != 1:
        return None
    vectors = np.full((len(column), sizes[0]), np.nan)
    vectors[lengths > 0] = within_bounds(numbers).reshape(-1, sizes[0])
    return vectors


def commonest_spellings(texts: list[str], counts: np.ndarray) -> list[str]:
    """For each text, the commonest that is the same but for spacing, or but for the letter case of a word.

    >>> commonest_spellings(["Yes", "yes", "a", "A", "hid", "hId"], np.array([1, 9, 1, 9, 1, 9]))
    ['yes', 'yes', 'a', 'A', 'hid', 'hId']
    """
    alike: dict[str, list[str]] = {}
    for place in np.argsort(-counts, kind="stable"):
        alike.setdefault(folded(texts[place]), []).append(texts[place])
    chosen: dict[str, str] = {}
    for group in (group for group in alike.values() if len(group) > 1):
        firsts: dict[str, str] = {}
        are_words = all(map(_has_a_word, group))
        chosen |= {text: firsts.setdefault("" if are_words else _spaced_alike(text), text) for text in group}
    return [chosen.get(text, text) for text in texts]


def _has_a_word(text: str) -> bool:
    """In a code such as `a`, `Aa`, `x1` or `hId`, the letter case has a meaning."""
    words = (word for word in re.findall(r"\b[^\W\d_]+\b", _spaced_alike(text)) if len(set(word.casefold())) > 1)
    return any(len(word) > 4 or word.isupper() or word[1:].islower() for word in words)


def _spaced_alike(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(maxsize=50_000)
def level_meaning(level: str) -> Any:
    """What a level has in common with its other spellings: `1`, `1.0`, `1,0` and `01`, or `Red` and `RED`."""
    number = _number_or_nan(_TRUTH.get(level.lower(), level.replace(",", ".")))
    return number if abs(number) < 2**53 else folded(level).removesuffix(" 00:00:00")  # pandas may omit midnight.


@lru_cache(maxsize=20_000)
def folded(text: str) -> str:
    """Without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _number_or_nan(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
