"""Accepting whatever a caller passes as X."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from piper_automl.errors import PiperError, quoted


def as_frame(X: Any) -> pd.DataFrame:
    """A DataFrame whose rows are numbered from 0 and whose column names are distinct strings."""
    if sparse.issparse(X):
        raise PiperError("Sparse matrices are not supported; pass X.toarray() if it fits in memory")
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise PiperError(f"X must be a table of rows and columns; got {np.ndim(X)} dimensions. Reshape your data")
        X = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X if isinstance(X, list) else np.asarray(X))
    frame = X.set_axis([str(name) for name in X.columns.tolist()], axis="columns").reset_index(drop=True)
    require_distinct_names(frame)
    return frame


def require_distinct_names(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        raise PiperError(
            f"Two columns have the same name: {quoted(frame.columns[frame.columns.duplicated()].unique())}"
        )


def has_names(X: Any) -> bool:
    return hasattr(X, "columns")
