"""What the cells of a column mean, whichever dtype or file format they came in."""

import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

# Trees work in 32-bit floats, which end at 3e38.
LARGEST = 1e30

_GAP_SPELLINGS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"})
_TRUTH = {"true": "1", "false": "0"}


def is_quantity(column: pd.Series) -> bool:
    """Whether the dtype itself says that these are numbers."""
    return types.is_numeric_dtype(column) or types.is_bool_dtype(column) or column.dtype.kind == "m"


def is_moment(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or types.infer_dtype(column) in ("date", "datetime", "period")


def is_text(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return types.is_string_dtype(values.dtype) and types.infer_dtype(values) in ("string", "unknown-array")


def as_text(column: pd.Series) -> pd.Series:
    """The cells as stripped text, with every spelling of a gap as a real gap."""
    text = column.astype("string").str.strip()
    return text.mask(text.isin(_GAP_SPELLINGS))


def as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, and a mask of those that held something other than a number or a gap.

    Those cells, gaps and infinities become NaN. Everything else is clipped to ±`LARGEST`.
    """
    unreadable = np.zeros(len(column), dtype=bool)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_quantity(column):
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
    return np.where(np.isfinite(numbers), numbers.clip(-LARGEST, LARGEST), np.nan)


def as_seconds(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Moments as seconds since 1970, and a mask of the cells that are neither moment nor gap. Text is ISO 8601."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind != "M" or isinstance(column.dtype, pd.ArrowDtype):
        column = as_text(column)
    moments = pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601").dt.as_unit("us")
    seconds = (moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(float, na_value=np.nan)
    return seconds, np.isnan(seconds) & column.notna().to_numpy()


def as_levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct texts, or -1 for a gap, and those texts."""
    positions, distinct = pd.factorize(as_text(column))
    return positions, list(distinct)


def level_meaning(level: str) -> Any:
    """What a level has in common with its other spellings: `1`, `1.0`, `1,0` and `01`, or `Red` and `RED`."""
    number = _number_or_nan(_TRUTH.get(level.lower(), level.replace(",", ".")))
    return number if abs(number) < 2**53 else folded(level)


@lru_cache(maxsize=20_000)
def folded(text: str) -> str:
    """Without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _number_or_nan(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
