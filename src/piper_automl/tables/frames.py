"""DataFrames from whatever a caller passes as X, and the matching of their columns' names."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from piper_automl.errors import PiperError, quoted
from piper_automl.tables import cells


def as_frame(X: Any) -> pd.DataFrame:
    """Return a DataFrame whose rows are numbered from 0 and whose column names are distinct strings."""
    if has_names(X) and hasattr(X, "to_pandas"):
        X = from_arrow(X)
    if not isinstance(X, pd.DataFrame):
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.ndim != 2:
            raise PiperError(f"X must be a table of rows and columns; got {array.ndim} dimensions. Reshape your data")
        X = _from_rows(X, array) if isinstance(X, list | tuple) else pd.DataFrame(array, copy=False)
    frame = X.copy(deep=False)
    frame.index = pd.RangeIndex(len(X))
    if X.columns.inferred_type != "string" or X.columns.hasnans or X.columns.name is not None:
        frame.columns = [str(name) for name in X.columns.tolist()]
    require_distinct_names(frame)
    return frame


def require_distinct_names(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        raise PiperError(
            f"Two columns have the same name: {quoted(frame.columns[frame.columns.duplicated()].unique())}"
        )


def same_name(name: str, others: Iterable[str]) -> str | None:
    """Return the one other name, if any, that differs from this only in letter case or spacing."""
    wanted = cells.folded(name)
    alike = [other for other in others if cells.folded(other) == wanted]
    return alike[0] if len(alike) == 1 else None


def has_names(X: Any) -> bool:
    return hasattr(X, "columns")


def from_arrow(table: Any) -> pd.DataFrame:
    """Convert a table of pyarrow or polars. Left alone, both would round long integers beside a null to floats."""
    frame = table.to_pandas()
    require_distinct_names(frame)
    if not hasattr(table, "schema"):
        return frame
    for name in frame.select_dtypes(float).columns:
        column = pa.chunked_array(table[str(name)])
        if pa.types.is_integer(column.type):
            frame[name] = pd.arrays.ArrowExtensionArray(column)
    return frame


def _from_rows(rows: Any, as_given: np.ndarray) -> pd.DataFrame:
    """pandas too makes floats of integers beside a missing value, so long ones stay as they were given."""
    frame = pd.DataFrame(rows)
    for place, (name, column) in enumerate(frame.items()):
        if cells.has_rounded_integers(column) and pd.api.types.infer_dtype(as_given[:, place]) != "floating":
            frame[name] = pd.Series(as_given[:, place], dtype=object)
    return frame
