"""Sparse matrices, of which only a bounded part ever becomes dense. The rest of each row is packed into one cell."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from piper_automl.errors import PiperError
from piper_automl.tables.cells import within_bounds
from piper_automl.utils import limits

OTHER_COLUMNS = "the other columns"
# The dense part has at most so many cells, which take 160 MB, unless that would leave too few columns to learn from.
_MOST_CELLS = 20_000_000
_FEWEST_COLUMNS = 50
# Each dense column costs a fixed time to encode, however few rows there are.
_MOST_COLUMNS = 5000
_ENTRY = np.dtype([("column", "<i4"), ("value", "<f4")])


def by_rows(X: Any) -> Any:
    """Return the matrix in the format whose rows and columns can be selected."""
    if X.ndim != 2:
        raise PiperError(f"X must be a table of rows and columns; got {X.ndim} dimensions. Reshape your data")
    limits.require_within(X.shape[1], limits.SPARSE_COLUMNS, "The sparse matrix", "columns")
    return X.tocsr()


def frame_of(X: Any) -> pd.DataFrame:
    """Return the columns that have the most entries, named by their positions, and `OTHER_COLUMNS` if any are left."""
    entries = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
    most = min(max(_MOST_CELLS // max(X.shape[0], 1), _FEWEST_COLUMNS), _MOST_COLUMNS)
    has_others = bool(np.count_nonzero(entries) > most)
    kept = np.sort(np.argsort(-entries, kind="stable")[:most])
    return with_columns(X, [*map(str, kept), *[OTHER_COLUMNS] * has_others])


def with_columns(X: Any, names: Sequence[str], all_names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return the columns of these names, which are their positions unless `all_names` are given."""
    dense = [name for name in names if name != OTHER_COLUMNS]
    places = np.array(dense, int) if all_names is None else pd.Index(all_names).get_indexer(dense)
    frame = pd.DataFrame(X[:, places].toarray(), columns=dense)
    return frame.assign(**{OTHER_COLUMNS: _packed(X)}) if len(dense) < len(names) else frame


def dense_batches(X: Any, names: Sequence[str], all_names: Sequence[str]) -> Iterator[pd.DataFrame]:
    rows = max(_MOST_CELLS // len(names), 1)
    for start in range(0, max(X.shape[0], 1), rows):
        yield with_columns(X[start : start + rows], names, all_names)


def unpacked(cells: np.ndarray) -> Any:
    entries = np.frombuffer(b"".join(cells), _ENTRY)
    ends = np.cumsum(entry_counts(cells))
    return csr_array((entries["value"].copy(), entries["column"].copy(), [0, *ends]), (len(cells), 2**31 - 1))


def entry_counts(cells: Any) -> np.ndarray:
    return np.fromiter(map(len, cells), int, len(cells)) // _ENTRY.itemsize


def _packed(X: Any) -> np.ndarray:
    """Pack each row into bytes, with the dense columns' entries too, so that a linear model sees all of them alike."""
    X = csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.data = np.nan_to_num(within_bounds(X.data))
    X.eliminate_zeros()
    entries = np.empty(X.nnz, _ENTRY)
    entries["column"], entries["value"] = X.indices, X.data
    packed = entries.tobytes()
    edges = (X.indptr.astype(np.int64) * _ENTRY.itemsize).tolist()
    return np.array([packed[start:stop] for start, stop in pairwise(edges)], object)
