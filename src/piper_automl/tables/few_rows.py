"""Reading a few rows cell by cell. A pass over a column takes pandas a millisecond, however short the column is.

Each function reads only the cells that leave no doubt, and gives None for any others.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.tables.cells import GAPS, LARGEST
from piper_automl.tables.conventions import Spelling

FEW_ROWS, _FEW_COLUMNS = 16, 60
NUMBER_TYPES = frozenset({float, int, bool, np.bool_, *(np.dtype(code).type for code in "bhilBHILfd")})
_PRINTED_PLAINLY = NUMBER_TYPES - {np.float32}
_LARGEST_EXACT = 2**53
_NUMBER = re.compile(r"(-?\d{1,15}(?:\.\d+)?) ?(.*)", re.ASCII | re.DOTALL)
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?", re.ASCII)


def cells_in(frame: pd.DataFrame) -> np.ndarray:
    """As objects, with a row for each column. Among floats, a whole number may have become one too."""
    if len(frame) > 1:
        return frame.to_numpy(object).T
    # pandas' public way to a row takes twice as long on mixed columns, as it seeks a type for them all.
    if frame.shape[1] <= _FEW_COLUMNS and hasattr(frame, "_iter_column_arrays"):
        return np.fromiter(map(_first_of, frame._iter_column_arrays()), object, frame.shape[1])[:, None]
    return frame.iloc[0].to_numpy(object)[:, None]


def first_cell(frame: pd.DataFrame, place: int) -> Any:
    return _first_of(frame._get_column_array(place)) if hasattr(frame, "_get_column_array") else frame.iat[0, place]


def _first_of(values: Any) -> Any:
    """pandas checks an index at each of its layers, and a category of texts has three."""
    place = 0
    if type(values) is pd.Categorical:
        if (place := values.codes.item(0)) < 0:
            return None
        values = values.dtype.categories.array
    return values.__arrow_array__()[place].as_py() if type(values) is pd.arrays.ArrowStringArray else values[place]


def plain_texts(cells: list[Any]) -> list[str] | None:
    """Stripped, and empty for a gap."""
    return _all_or_none(["" if _is_missing(cell) else _text(cell) for cell in cells])


def plain_numbers(cells: list[Any], spelling: Spelling) -> list[float] | None:
    return _all_or_none([math.nan if _is_gap(cell) else _number(cell, spelling) for cell in cells])


def plain_moments(cells: list[Any]) -> list[float] | None:
    return _all_or_none([math.nan if _is_gap(cell) else _seconds(cell) for cell in cells])


def _text(cell: Any) -> str | None:
    is_plain = type(cell) is str or (type(cell) in _PRINTED_PLAINLY and abs(float(cell)) < _LARGEST_EXACT)
    return str(cell).strip() if is_plain else None


def _number(cell: Any, spelling: Spelling) -> float | None:
    if type(cell) in NUMBER_TYPES:
        return float(cell) if abs(float(cell)) <= LARGEST else None
    if type(cell) is not str or not (parts := _NUMBER.fullmatch(cell)) or parts[2] not in ("", spelling.unit):
        return None
    return None if spelling.is_european is not False and _MAY_BE_THOUSANDS.fullmatch(parts[1]) else float(parts[1])


def _seconds(cell: Any) -> float | None:
    if type(cell) is pd.Timestamp and not cell.nanosecond:
        return cell.timestamp()
    if type(cell) is str and _ISO_DATE.fullmatch(cell):
        with suppress(ValueError):
            return datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()
    return None


def _is_missing(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or (type(cell) in NUMBER_TYPES and cell != cell)


def _is_gap(cell: Any) -> bool:
    return cell in GAPS if type(cell) is str else _is_missing(cell)


def _all_or_none(values: list[Any]) -> list[Any] | None:
    return None if None in values else values
