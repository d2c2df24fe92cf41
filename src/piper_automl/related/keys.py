"""Matching the keys of two tables exactly, whatever their types.

A key is compared as the text that it would be written as, so 7, 7.0 and "7" match, and long numbers never pass through
floats. Texts that differ in their leading zeros are different keys. A column of numbers has lost its zeros, though, so
the number 7 also matches "007".
"""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from piper_automl.errors import PiperError
from piper_automl.tables import cells

# "NA" and "None" may be real keys, such as the code of Namibia. These are what programs write for a missing value.
_BLANK = ("", "?", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N")


def matched_codes(parent: pd.DataFrame, child: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return codes from 0 for the rows of two frames of key columns. Matching keys get one code, and blank ones -1."""
    pairs = [_codes_of_pair(parent.iloc[:, place], child.iloc[:, place]) for place in range(parent.shape[1])]
    if len(pairs) == 1:
        return pairs[0]
    codes = _combined([np.concatenate(pair) for pair in pairs], len(parent) + len(child))
    return codes[: len(parent)], codes[len(parent) :]


def key_codes(keys: pd.DataFrame) -> np.ndarray:
    """Do as `matched_codes`, for the rows of one table."""
    return matched_codes(keys[:0], keys)[1]


def share_matched(parent_keys: pd.DataFrame, own_keys: pd.DataFrame) -> float:
    """Return the share of a parent's rows whose key the related table has."""
    theirs, own = matched_codes(parent_keys, own_keys)
    is_there = np.zeros(max(theirs.max(initial=0), own.max(initial=0)) + 2, bool)
    is_there[own] = True
    is_there[-1] = False
    return float(is_there[theirs].mean()) if len(theirs) else 0.0


def as_whole_numbers(keys: pd.Series) -> pd.Series:
    """Return keys of text as the whole numbers that they spell, or as they are if any is something else."""
    if cells.is_quantity(keys):
        return keys
    texts = cells.as_text(keys)
    return texts.astype("Int64") if cells.matches(texts.dropna(), r"[1-9]\d{0,17}|0").all() else keys


def _combined(columns: list[np.ndarray], rows: int) -> np.ndarray:
    codes = np.zeros(rows, np.int64)
    for own in columns:
        is_filled = (codes >= 0) & (own >= 0)
        codes[is_filled] = pd.factorize((codes * (int(own.max(initial=0)) + 1) + own)[is_filled])[0]
        codes[~is_filled] = -1
    return codes


def _codes_of_pair(first: pd.Series, second: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Only the distinct values are compared, which keeps a long log quick."""
    first_rows, first_values = _distinct(first)
    second_rows, second_values = _distinct(second)
    if not (first_values.dtype == second_values.dtype == np.int64):
        first_texts, second_texts = _as_texts(first_values), _as_texts(second_values)
        if cells.is_quantity(first_values) and not cells.is_quantity(second_values):
            first_texts = _with_zeros_of(first_texts, second_texts, str(second.name))
        elif cells.is_quantity(second_values) and not cells.is_quantity(first_values):
            second_texts = _with_zeros_of(second_texts, first_texts, str(first.name))
        first_values, second_values = first_texts, second_texts
    codes = pd.concat([first_values, second_values]).factorize()[0].astype(np.int32)
    first_codes, second_codes = (np.append(part, np.int32(-1)) for part in np.split(codes, [len(first_values)]))
    return first_codes[first_rows], second_codes[second_rows]


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each row's position among the distinct values, or -1, and those values. Whole numbers become integers."""
    try:
        rows, distinct = column.factorize()
    except TypeError as error:
        raise PiperError(f"Column {column.name!r} cannot be a key: {error}") from error
    values = pd.Series(distinct)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    if infer_dtype(values) in ("integer", "floating", "mixed-integer-float"):
        values = values.infer_objects()
    if cells.has_rounded_integers(values):
        raise PiperError(
            f"Column {column.name!r} holds long keys as floats, which round them. Give integers (Int64) or text"
        )
    if values.dtype.kind == "i" or (values.dtype.kind == "f" and (values.to_numpy(float).round() == values).all()):
        return rows, values.astype(np.int64) if np.isfinite(values).all() else values
    return rows, values


def _as_texts(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_convert("UTC")
    texts = cells.as_written(values).str.strip()
    # Whole numbers get ".0" beside a missing value, and dates get midnight beside a time of day.
    texts = texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).str.removesuffix(" 00:00:00")
    return texts.mask(texts.isin(_BLANK))


def _with_zeros_of(numbers: pd.Series, texts: pd.Series, name: str) -> pd.Series:
    """Write the numbers with the leading zeros that they have among the texts, unless they are there without any."""
    padded = texts[cells.matches(texts.fillna(""), r"0\d+")].drop_duplicates()
    plain = padded.str.replace(r"^0+(\d)", r"\1", regex=True)
    is_needed = (plain.isin(numbers) & ~plain.isin(texts)).to_numpy(bool)
    padded, plain = padded[is_needed], plain[is_needed]
    if plain.duplicated().any():
        number = plain[plain.duplicated()].iloc[0]
        first, second = padded[plain == number].iloc[:2]
        raise PiperError(
            f"The key {number} may be {first!r} or {second!r} in column {name!r}. Give the keys of both tables as text"
        )
    places = pd.Index(plain).get_indexer(numbers)
    return numbers.mask(places >= 0, padded.array.take(places, allow_fill=True))
