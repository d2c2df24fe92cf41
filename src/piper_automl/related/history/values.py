"""Reading the cells of a related table as numbers, times, categories or words."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from piper_automl.related.history.features import FieldKind
from piper_automl.tables import cells
from piper_automl.tables.columns import MOST_CATEGORIES
from piper_automl.tables.kind_detection import words_of_name
from piper_automl.tables.words import is_free_text

# Nanoseconds since 1970 reach from 1677 to 2262. An event without a time gets the latest, and so no row sees it.
EARLIEST, LATEST = np.iinfo(np.int64).min + 1, np.iinfo(np.int64).max
# So many cells show what kind of column they come from.
_CELLS_TO_TELL_A_KIND = 3000
# Texts are no categories if more than this share of them differ.
_MOST_DISTINCT_IN_A_CATEGORY = 0.8
# A column whose name ends in one of these words names things, even if it holds numbers.
_NAMES_OF_CODES = frozenset({"id", "key", "code", "sku", "upc", "ean", "zip", "postcode", "zipcode", "mcc"})


def nanoseconds(times: pd.Series | np.ndarray, if_missing: int) -> np.ndarray:
    """Return nanoseconds since 1970. Times with a zone count as instants."""
    index = pd.DatetimeIndex(times)
    factor = int(np.timedelta64(1, index.unit) / np.timedelta64(1, "ns"))
    ticks = np.clip(index.asi8, -(LATEST // factor), LATEST // factor)
    ticks *= factor
    ticks[index.isna()] = if_missing
    return ticks


def kinds_of(column: pd.Series) -> tuple[FieldKind, ...]:
    """Decide in which ways to read a column. Texts that repeat, such as the names of products, are categories too."""
    column = column.iloc[:: 1 + len(column) // (100 * _CELLS_TO_TELL_A_KIND)].dropna()
    some = column.iloc[:: 1 + len(column) // _CELLS_TO_TELL_A_KIND]
    if some.empty or some.dtype.kind == "c" or cells.is_binary(some):
        return ()
    if some.dtype.kind == "M":
        return ("date",)
    if not _NAMES_OF_CODES.isdisjoint(words_of_name(str(column.name)).split()[-1:]):
        return ("category",)
    if cells.is_quantity(some):
        return ("number",)
    texts = cells.as_text(some).dropna()
    if texts.nunique() <= MOST_CATEGORIES or not is_free_text(texts):
        return ("category",)
    return ("text", "category") if texts.nunique() <= _MOST_DISTINCT_IN_A_CATEGORY * len(texts) else ("text",)


class Labels:
    """The distinct values of a column. Their texts are written only on demand, since ids are merely counted."""

    def __init__(self, distinct: pd.Series) -> None:
        self._distinct = distinct

    def __len__(self) -> int:
        return len(self._distinct)

    @cached_property
    def texts(self) -> pd.Series:
        return cells.as_written(self._distinct)

    @cached_property
    def in_order(self) -> pd.Series:
        return self.texts.sort_values()

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each value's position in `in_order`."""
        return np.argsort(self.in_order.index.to_numpy())

    @cached_property
    def words(self) -> tuple[csr_array, pd.Series]:
        """A matrix that marks the words of each value, and the word of each of its columns."""
        lists = pc.split_pattern_regex(pc.utf8_lower(as_arrow(self.texts)), r"[^\pL\pN]+")
        words = pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array([pc.list_flatten(lists)])))
        codes, distinct = pd.factorize(words.mask(words == ""))
        owners = np.asarray(pc.list_parent_indices(lists))[codes >= 0]
        marks = csr_array((np.ones(len(owners), bool), (owners, codes[codes >= 0])), (len(self), len(distinct)))
        return marks, pd.Series(distinct)

    def matching(self, value: str, as_word: bool) -> np.ndarray:
        """Return a mask of the values that are `value`, or that have it as a word."""
        if not as_word:
            return (self.texts == value).to_numpy(bool)
        marks, words = self.words
        return marks @ (words == value).to_numpy(bool)


def as_arrow(texts: pd.Series) -> pa.LargeStringArray:
    return pa.table({"texts": texts})["texts"].cast(pa.large_string()).combine_chunks()


def read_categories(column: pd.Series) -> tuple[np.ndarray, Labels]:
    """Return each cell's position among the labels, or -1. A value has one label, whatever dtype it comes in."""
    if column.dtype.kind in "iu":
        codes, distinct = pd.factorize(column)
        return codes, Labels(pd.Series(distinct))
    written = cells.DistinctTexts.of(column)
    # A missing value turns whole numbers into floats, and files spell truth values in their own ways.
    texts = written.texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    texts = texts.mask(cells.matches(texts, "(?i)true|false"), texts.str.lower())
    codes, distinct = pd.factorize(texts)
    return np.append(codes, -1)[written.positions], Labels(pd.Series(distinct))


def taken(column: pd.Series, positions: np.ndarray) -> pd.Series:
    """Return the cells at these positions, where -1 gives a missing value. Integers stay exact."""
    is_plain_integer = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub"
    array = pd.array(column.to_numpy(), copy=False) if is_plain_integer else column.array
    return pd.Series(array.take(positions, allow_fill=True), name=column.name)


def standardized(values: np.ndarray) -> np.ndarray:
    """Return the values with a mean of 0 and a length of 1. A missing value gets the mean."""
    is_present = ~np.isnan(values)
    centred = np.where(is_present, values - values.sum(where=is_present) / max(is_present.sum(), 1), 0)
    return centred / (np.linalg.norm(centred) or 1)
