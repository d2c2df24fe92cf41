"""A table's codes, each column in the smallest type that holds it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind, Rows

# So many float64 cells fit in a processor's cache, and the calls to NumPy cost little beside the work on them.
_CELLS_IN_A_BATCH = 250_000
# Below this, the time of a batch of a wide table would go into calls and not into rows.
_FEWEST_ROWS_IN_A_BATCH = 256
# A byte holds the position of a category, or whether a text has a word. This value stands for a missing one.
_MISSING_BYTE = 255


def rows_in_a_batch(width: int) -> int:
    """Return how many rows of so many columns to convert at a time, so that no large copy is ever needed."""
    return max(_CELLS_IN_A_BATCH // width, _FEWEST_ROWS_IN_A_BATCH)


@dataclass
class TypedCodes:
    """What `Encoder.codes` gives, stored as bytes, float32 and float64. `codes[rows]` gives float64 again.

    There is one of the `matrices` for each type, with a row for each of its columns. For every column of codes,
    `types` says which matrix holds it, `places` in which row, and `centres` what was subtracted from it.
    """

    matrices: tuple[np.ndarray, ...]
    types: np.ndarray
    places: np.ndarray
    centres: np.ndarray

    @classmethod
    def collected(
        cls, columns: Sequence[Column], rows: int, batches_of: Callable[[int], Iterable[np.ndarray]]
    ) -> "TypedCodes":
        """`batches_of` yields the float64 codes of all `rows`, a given number of rows at a time."""
        dtypes: list[type] = [np.uint8, np.float32, np.float64]
        types = np.array([dtypes.index(dtype) for column in columns for dtype in _dtypes_of(column)])
        centres = np.repeat([column.centre or 0.0 for column in columns], [column.code_width for column in columns])
        places = np.array([np.cumsum(types == each) - 1 for each in range(len(dtypes))])[types, np.arange(len(types))]
        matrices = tuple(np.empty((np.sum(types == each), rows), dtype) for each, dtype in enumerate(dtypes))
        size = rows_in_a_batch(len(types))
        for nth, batch in enumerate(batches_of(size)):
            for each, matrix in enumerate(matrices):
                own = batch.T[types == each]
                if matrix.dtype == np.uint8:
                    np.fmin(own, _MISSING_BYTE, out=own)
                elif matrix.dtype == np.float32:
                    own -= centres[types == each, None]
                matrix[:, nth * size : (nth + 1) * size] = own
        return cls(matrices, types, places, centres)

    def __len__(self) -> int:
        return self.matrices[0].shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.types)

    @property
    def nbytes(self) -> int:
        return sum(matrix.nbytes for matrix in self.matrices)

    @property
    def missing_share(self) -> float:
        return sum(int(np.isnan(self.column(place)).sum()) for place in range(len(self.types))) / math.prod(self.shape)

    def __getitem__(self, rows: Rows) -> np.ndarray:
        parts = self.take(rows).matrices
        codes = np.empty((len(self.types), parts[0].shape[1]))
        for each, part in enumerate(parts):
            is_own = self.types == each
            codes[is_own] = _decoded(part, self.centres[is_own, None])
        return codes.T

    def column(self, place: int, rows: Rows = slice(None)) -> np.ndarray:
        """Return one column of the codes as float64."""
        return _decoded(self.matrices[self.types[place]][self.places[place]][rows], self.centres[place])

    def take(self, rows: Rows) -> "TypedCodes":
        # `take` keeps each column in one piece, which indexing by an array would not.
        matrices = (each[:, rows] if isinstance(rows, slice) else each.take(rows, axis=1) for each in self.matrices)
        return TypedCodes(tuple(matrices), self.types, self.places, self.centres)


def _dtypes_of(column: Column) -> list[type]:
    if column.kind == Kind.CATEGORY:
        return [np.uint8]
    if column.kind == Kind.TEXT:  # The logarithm of its length comes before its words.
        return [np.float64, *[np.uint8] * len(column.levels)]
    return [np.float64 if column.centre is None else np.float32] * column.code_width


def _decoded(stored: np.ndarray, centres: np.ndarray) -> np.ndarray:
    if stored.dtype == np.uint8:
        return np.where(stored == _MISSING_BYTE, np.nan, stored)
    return stored.astype(float) + centres if stored.dtype == np.float32 else stored
