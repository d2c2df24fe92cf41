"""Working through many rows a batch at a time, which keeps temporary arrays small and in the processor's cache."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from piper_automl.tables.features import Features

# So many doubles take 4 MB. With fewer rows, a batch would spend its time on the work that each call repeats.
_CELLS_IN_A_BATCH = 500_000
_FEWEST_ROWS_IN_A_BATCH = 10_000


def in_batches(function: Callable[[Features], Any], features: Features) -> Any:
    """Apply a function that treats each row by itself. The features' dense form is never built for all rows."""
    batches = row_batches(len(features), features.width)
    if len(batches) == 1:
        return function(features)
    return joined_batches(len(features), (function(features.take(rows)) for rows in batches))


def row_batches(rows: int, width: int) -> list[slice]:
    """Part the rows of a table that is so wide. There is always at least one batch."""
    size = max(_CELLS_IN_A_BATCH // max(width, 1), _FEWEST_ROWS_IN_A_BATCH)
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def joined_batches(rows: int, batches: Iterable[Any]) -> Any:
    """Join dense or sparse batches that have so many rows in all. Dense ones are never all held at once."""
    batches = iter(batches)
    first = next(batches)
    if sparse.issparse(first):
        return sparse.vstack([first, *batches], format="csr")
    whole = np.empty((rows, *first.shape[1:]), first.dtype)
    start = 0
    for batch in chain([first], batches):
        whole[start : start + len(batch)] = batch
        start += len(batch)
    return whole
