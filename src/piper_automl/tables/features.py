"""What flows along the edges of a pipeline: typed blocks of columns, which an operator reads in the form it needs."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress
from typing import Any, Literal

import numpy as np
from scipy import sparse

View = Literal["values", "texts"]
Rows = np.ndarray | slice
# The dense form sums a step's sparse columns into this many, so that any operator can follow that step.
SKETCH_WIDTH = 16


class Kind(StrEnum):
    """What a block holds. The user's columns have the first six kinds. Model files store the values."""

    NUMBER = "number"
    DATE = "moment"
    CATEGORY = "category"
    TEXT = "text"
    VECTOR = "vector"
    # Each cell packs the entries of one row of a sparse matrix.
    ENTRIES = "entries"
    # A step's dense output.
    GENERATED = "made"
    # The few dense columns that stand for a step's sparse output.
    SKETCH = "sketch"


@dataclass(frozen=True)
class Block:
    """One of the user's columns, or the whole output of one step.

    It takes `width` columns of the dense form. In a categorical block, the first `indicators` of those stand for its
    categories. If it `marks_missing`, the last one is 1 where the value is missing. If its cells hold more than the
    dense form shows, `cell_length` is their usual number of characters or entries.

    With a `direction` of 1, a learner's last output may never fall as the block's value rises, and with -1 never rise.
    """

    name: str
    kind: Kind
    width: int
    indicators: int = 0
    cell_length: float = 0
    marks_missing: bool = False
    direction: int = 0
    is_exposure: bool = False

    @property
    def is_unconstrained(self) -> bool:
        return not (self.direction or self.is_exposure)

    @property
    def directions(self) -> list[int]:
        """The direction of each dense column. Of a learner's two outputs, the first falls as the second rises."""
        if self.kind == Kind.GENERATED:
            return [-self.direction] * (self.width - 1) + [self.direction]
        return [self.direction] + [0] * (self.width - 1)

    @property
    def has_texts(self) -> bool:
        return self.has_categories and self.cell_length > 0

    @property
    def has_categories(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.CATEGORY)

    @property
    def coded_width(self) -> int:
        """The number of columns that it takes in the coded form."""
        return self.width - self.indicators + (self.kind == Kind.CATEGORY)


class Features:
    """Blocks of columns that keep their kind and name. Each form is computed when an operator first asks for it.

    - `dense` is a float64 matrix. Missing values are filled and marked, and a category has an indicator for each of its
      frequent values. It holds only a sketch of the columns that are `sparse`.
    - `coded` is the same, but a category takes one column: the position of its indicator counted from 1, or else 0.
    - `values` and `texts` give one of the user's columns with all that the matrices lose.

    Neither joining features nor taking rows of the user's table copies the table.
    """

    blocks: tuple[Block, ...]
    dense: np.ndarray
    sparse: Any
    read: Callable[[str, View], np.ndarray] | None

    @staticmethod
    def of_numbers(name: str, numbers: Any) -> "DenseFeatures":
        """Wrap a step's output, which is an array or a sparse array."""
        if isinstance(numbers, np.ndarray) or not sparse.issparse(numbers):
            return DenseFeatures(numbers, (Block(name, Kind.GENERATED, numbers.shape[1]),))
        return DenseFeatures(_sketch(numbers), (Block(name, Kind.SKETCH, SKETCH_WIDTH),), sparse=numbers)

    @staticmethod
    def side_by_side(parts: Sequence["Features"]) -> "Features":
        """Join the blocks of several features that have the same rows. This is the `&` of a structure."""
        return parts[0] if len(parts) == 1 else _JoinedFeatures(tuple(parts))

    def __len__(self) -> int:
        raise NotImplementedError

    def take(self, rows: Rows) -> "Features":
        raise NotImplementedError

    def only(self, is_wanted: Callable[[Block], bool]) -> "Features":
        """Return some of the blocks of the user's table."""
        is_kept = list(map(is_wanted, self.blocks))
        return self if all(is_kept) else _SomeBlocks(self, is_kept)

    def zeros(self) -> "Features":
        """Return one column that says nothing of the rows."""
        return Features.of_numbers("zero", np.zeros((len(self), 1)))

    @property
    def coded(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def directions(self) -> np.ndarray:
        """The direction of each column of the dense form, which is 0 unless it is constrained."""
        return np.array([each for block in self.blocks for each in block.directions], int)

    def numbers(self, name: str) -> np.ndarray:
        """Return the first dense column of a number or a date."""
        return self.dense[:, self._numbers[name]]

    def values(self, name: str) -> np.ndarray:
        """Return an integer for each category or text, however rare, the seconds of a date, or packed entries."""
        assert self.read
        return self.read(name, "values")

    def texts(self, name: str) -> np.ndarray:
        """Return the cells of a block that `has_texts`. A missing value is an empty text."""
        assert self.read
        return self.read(name, "texts")

    def names(self, kind: Kind) -> list[str]:
        return [block.name for block in self.blocks if block.kind == kind]

    @property
    def width(self) -> int:
        """The number of columns in the dense form."""
        return sum(block.width for block in self.blocks)

    @property
    def starts(self) -> list[int]:
        """Where each block begins in the dense form."""
        return [0, *accumulate(block.width for block in self.blocks[:-1])]

    def places(self, *kinds: Kind) -> dict[str, int]:
        """Return where the blocks of these kinds begin in the dense form, by name."""
        return {each.name: start for each, start in zip(self.blocks, self.starts, strict=True) if each.kind in kinds}

    @property
    def unsketched(self) -> np.ndarray:
        """The dense form without the columns that stand for the sparse ones."""
        if self.sparse is None:
            return self.dense
        is_kept = [block.kind != Kind.SKETCH for block in self.blocks]
        return self.dense[:, np.repeat(is_kept, [block.width for block in self.blocks])]

    def thinned_to(self, most: int) -> "Features":
        """Take at most so many rows, evenly spaced."""
        return self if len(self) < most else self.take(np.arange(0, len(self), 1 + len(self) // most))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return self.places(Kind.NUMBER, Kind.DATE)


@dataclass(frozen=True)
class DenseFeatures(Features):
    """Features that are given as the `matrix` of their dense form, as a step's output is.

    The matrix may be kept in single precision. `read` gives their `values` and `texts`.
    """

    matrix: np.ndarray
    blocks: tuple[Block, ...]
    read: Callable[[str, View], np.ndarray] | None = None
    sparse: Any = None

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, rows: Rows) -> "DenseFeatures":
        rows = as_slice_if_consecutive(rows)
        read = self.read
        return replace(
            self,
            matrix=self.matrix[rows],
            read=read and (lambda name, view: read(name, view)[rows]),
            sparse=None if self.sparse is None else self.sparse[rows],
        )

    @cached_property
    def dense(self) -> np.ndarray:  # type: ignore[override]
        return np.asarray(self.matrix, float)

    @cached_property
    def coded(self) -> np.ndarray:
        parts = []
        done = 0
        for block, start in zip(self.blocks, self.starts, strict=True):
            if block.kind == Kind.CATEGORY:
                indicators = self.dense[:, start : start + block.indicators]
                parts += [self.dense[:, done:start], indicators @ np.arange(1.0, block.indicators + 1)]
                done = start + block.indicators
        return np.column_stack([*parts, self.dense[:, done:]]) if parts else self.dense


class _JoinedFeatures(Features):
    """Several features side by side. They become one matrix only for the rows that an operator asks a form of."""

    def __init__(self, parts: tuple[Features, ...]) -> None:
        self._parts = parts
        self.blocks = tuple(chain.from_iterable(part.blocks for part in parts))
        # Only the user's columns have cells, so one part reads them for all.
        self.read = next((part.read for part in parts if part.read), None)

    def __len__(self) -> int:
        return len(self._parts[0])

    def take(self, rows: Rows) -> Features:
        rows = as_slice_if_consecutive(rows)
        return _JoinedFeatures(tuple(part.take(rows) for part in self._parts))

    @cached_property
    def dense(self) -> np.ndarray:  # type: ignore[override]
        return np.concatenate([part.dense for part in self._parts], axis=1)

    @cached_property
    def coded(self) -> np.ndarray:
        return np.concatenate([part.coded for part in self._parts], axis=1)

    @cached_property
    def sparse(self) -> Any:
        matrices = [part.sparse for part in self._parts if part.sparse is not None]
        return sparse_beside(matrices) if matrices else None

    def numbers(self, name: str) -> np.ndarray:
        return next(part for part in self._parts if name in part._numbers).numbers(name)


class _SomeBlocks(Features):
    """The blocks of the user's table that are kept."""

    sparse = None

    def __init__(self, whole: Features, is_kept: list[bool]) -> None:
        self._whole = whole
        self._is_kept = is_kept
        self.blocks = tuple(compress(whole.blocks, is_kept))
        self.read = whole.read

    def __len__(self) -> int:
        return len(self._whole)

    def take(self, rows: Rows) -> Features:
        return _SomeBlocks(self._whole.take(rows), self._is_kept)

    @cached_property
    def dense(self) -> np.ndarray:  # type: ignore[override]
        widths = [block.width for block in self._whole.blocks]
        return self._whole.dense.compress(np.repeat(self._is_kept, widths), axis=1)

    @cached_property
    def coded(self) -> np.ndarray:
        return self._whole.coded[:, np.repeat(self._is_kept, [block.coded_width for block in self._whole.blocks])]

    def numbers(self, name: str) -> np.ndarray:
        return self._whole.numbers(name)


def as_slice_if_consecutive(rows: Rows) -> Rows:
    """Indexing an array by a slice copies nothing."""
    if isinstance(rows, slice) or len(rows) < 2 or rows.dtype == bool or rows[-1] - rows[0] != len(rows) - 1:
        return rows
    return slice(rows[0], rows[-1] + 1) if (rows[1:] > rows[:-1]).all() else rows


def _sketch(matrix: Any) -> np.ndarray:
    """Add each sparse column to one of a few dense ones."""
    matrix = matrix.tocsr()
    if matrix.shape[0] == 1:
        return np.bincount(matrix.indices % SKETCH_WIDTH, matrix.data, SKETCH_WIDTH)[None].astype(float)
    entries = matrix.data.astype(float), matrix.indices % SKETCH_WIDTH, matrix.indptr
    return sparse.csr_array(entries, (matrix.shape[0], SKETCH_WIDTH)).toarray()


def sparse_beside(matrices: Sequence[Any]) -> Any:
    if len(matrices) == 1:
        return matrices[0]
    if matrices[0].shape[0] != 1:
        return sparse.hstack(matrices, format="csr")
    # One row needs no interleaving.
    starts = list(accumulate((each.shape[1] for each in matrices), initial=0))
    indices = np.concatenate([each.indices + start for each, start in zip(matrices, starts, strict=False)])
    data = np.concatenate([each.data for each in matrices])
    return sparse_rows(data, indices, np.array([0, len(indices)], indices.dtype), starts[-1])


def sparse_rows(values: np.ndarray, columns: np.ndarray, ends: np.ndarray, width: int) -> Any:
    """Build a CSR array from its parts. For one row it skips SciPy's checks, which take longer than all else."""
    if len(ends) != 2:
        return sparse.csr_array((values, columns, ends), (len(ends) - 1, width))
    row = copy(_empty_row(width))
    row.data, row.indices, row.indptr = values, columns, ends
    return row


@lru_cache
def _empty_row(width: int) -> Any:
    return sparse.csr_array((1, width))
