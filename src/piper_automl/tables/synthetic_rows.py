"""Synthetic rows, as codes or written as a user would give them."""

from itertools import compress

import numpy as np
import pandas as pd

from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.summaries import rows_like

_RARE_CATEGORY = "another category"


def synthetic_codes(encoder: Encoder, summary: np.ndarray | None, count: int) -> np.ndarray:
    """A model of format 1 to 3 has no summary, and knows only each column's categories or its usual value."""
    if summary is not None:
        return rows_like(summary, count)
    random = np.random.default_rng(0)
    codes = [
        random.integers(len(column.levels), size=count)
        if column.kind == Kind.CATEGORY
        else column.fill + random.normal(size=(count, column.code_width)) * (abs(column.fill) or 1) / 2
        for column in encoder.columns
    ]
    return np.column_stack(codes).astype(float)


def as_cells(encoder: Encoder, codes: np.ndarray) -> pd.DataFrame:
    """Write numbers as floats, dates in ISO 8601, a text as its common words, and a vector as a list."""
    edges = encoder.code_edges
    places = zip(encoder.columns, edges, edges[1:], strict=False)
    return pd.DataFrame({column.name: _cells(column, codes[:, start:stop]) for column, start, stop in places})


def _cells(column: Column, codes: np.ndarray) -> pd.Series:
    is_missing = np.isnan(codes[:, 0])
    first = np.where(is_missing, 0, codes[:, 0])
    match column.kind:
        case Kind.CATEGORY:
            written = np.array([*column.levels, _RARE_CATEGORY], object)[first.astype(int)].tolist()
        case Kind.DATE:
            written = first.astype("datetime64[s]").astype(str).tolist()
        case Kind.TEXT:
            written = [" ".join(compress(column.levels, row[1:])) or _RARE_CATEGORY for row in codes]
        case Kind.VECTOR:
            written = np.nan_to_num(codes).tolist()
        case _:
            return pd.Series(codes[:, 0])
    return pd.Series(
        [None if missing else cell for missing, cell in zip(is_missing, written, strict=True)], dtype=object
    )
