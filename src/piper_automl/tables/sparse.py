"""Sparse matrices, of which only a bounded part ever becomes dense."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from piper_automl import limits
from piper_automl.errors import PiperError, warn

_MOST_CELLS, _MOST_COLUMNS, _FEWEST_COLUMNS = 20_000_000, 5000, 50


def by_rows(X: Any) -> Any:
    """In the format whose rows and columns can be selected."""
    if X.ndim != 2:
        raise PiperError(f"X must be a table of rows and columns; got {X.ndim} dimensions. Reshape your data")
    limits.require_within(X.shape[1], limits.SPARSE_COLUMNS, "The sparse matrix", "columns")
    return X.tocsr()


def densest_columns(X: Any) -> pd.DataFrame:
    """The columns that have the most entries, named by their positions."""
    entries = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
    most = min(max(_MOST_CELLS // max(X.shape[0], 1), _FEWEST_COLUMNS), _MOST_COLUMNS)
    kept = np.sort(np.argsort(-entries, kind="stable")[:most])
    if np.count_nonzero(entries) > most:
        warn(
            f"Of the sparse matrix's {X.shape[1]} columns only the {most} fullest are used. They hold "
            f"{entries[kept].sum() / entries.sum():.0%} of its entries. TruncatedSVD can condense all of them first"
        )
    return pd.DataFrame(X[:, kept].toarray(), columns=[str(place) for place in kept])


def dense_batches(X: Any, places: Sequence[int], names: Sequence[str]) -> Iterator[pd.DataFrame]:
    rows = max(_MOST_CELLS // len(places), 1)
    for start in range(0, max(X.shape[0], 1), rows):
        yield pd.DataFrame(X[start : start + rows][:, places].toarray(), columns=names)
