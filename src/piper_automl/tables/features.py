"""What flows along the edges of a pipeline."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from scipy import sparse

# The user's columns have the first six kinds. A step's output is "made", or has a "sketch" if it is sparse.
Kind = Literal["number", "moment", "category", "text", "vector", "entries", "made", "sketch"]
View = Literal["values", "texts"]
# For each category, where its indicators start and stop in the dense view.
Spans = tuple[tuple[int, int], ...]
SKETCH_WIDTH = 16


@dataclass(frozen=True)
class Block:
    """One of the user's columns, or all that one step has made.

    It takes `width` columns of the dense view. In a category, the first `indicators` of them stand for its levels. If
    there is more to read in its cells, `cell_length` is their usual number of characters or entries.
    """

    name: str
    kind: Kind
    width: int
    indicators: int = 0
    cell_length: float = 0

    @property
    def has_texts(self) -> bool:
        return self.kind in ("text", "category") and self.cell_length > 0

    @property
    def has_levels(self) -> bool:
        return self.kind in ("text", "category")


@dataclass(frozen=True)
class Features:
    """Blocks of columns that keep their kind and name.

    `dense` is their view as numbers without gaps, which most operators take. It has only a sketch of the columns that
    are `sparse`, and loses some of the user's cells, which `read` gives.
    """

    dense: np.ndarray
    blocks: tuple[Block, ...]
    read: Callable[[str, View], np.ndarray] | None = None
    sparse: Any = None

    @classmethod
    def of_numbers(cls, name: str, numbers: Any) -> "Features":
        """From an array, or from a sparse one."""
        if isinstance(numbers, np.ndarray) or not sparse.issparse(numbers):
            return cls(numbers, (Block(name, "made", numbers.shape[1]),))
        return cls(_sketch(numbers), (Block(name, "sketch", SKETCH_WIDTH),), sparse=numbers)

    @classmethod
    def side_by_side(cls, parts: Sequence["Features"]) -> "Features":
        """Only the table's own blocks have cells, so one part reads them for all."""
        if len(parts) == 1:
            return parts[0]
        read = next((part.read for part in parts if part.read), None)
        matrices = [part.sparse for part in parts if part.sparse is not None]
        dense, blocks = np.concatenate([part.dense for part in parts], 1), sum((part.blocks for part in parts), ())
        return cls(dense, blocks, read, sparse_beside(matrices) if matrices else None)

    def __len__(self) -> int:
        return len(self.dense)

    def names(self, kind: Kind) -> list[str]:
        return [block.name for block in self.blocks if block.kind == kind]

    def numbers(self, name: str) -> np.ndarray:
        """The first dense column of a number or a moment."""
        return self.dense[:, self._numbers[name]]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return self.places("number", "moment")

    def values(self, name: str) -> np.ndarray:
        """A number for each of all the levels of a category or text, the seconds of a moment, or packed entries."""
        assert self.read
        return self.read(name, "values")

    def texts(self, name: str) -> np.ndarray:
        """Of a block that `has_texts`. A gap is empty."""
        assert self.read
        return self.read(name, "texts")

    @property
    def starts(self) -> list[int]:
        """Where each block begins in the dense view."""
        return [0, *accumulate(block.width for block in self.blocks[:-1])]

    def places(self, *kinds: Kind) -> dict[str, int]:
        """Where the blocks of these kinds begin, by name."""
        return {each.name: start for each, start in zip(self.blocks, self.starts, strict=True) if each.kind in kinds}

    @property
    def unsketched(self) -> np.ndarray:
        """The dense view without what stands for the sparse columns."""
        if self.sparse is None:
            return self.dense
        return self.dense[
            :, np.repeat([each.kind != "sketch" for each in self.blocks], [each.width for each in self.blocks])
        ]

    @property
    def category_spans(self) -> Spans:
        places = zip(self.blocks, self.starts, strict=True)
        return tuple((start, start + block.indicators) for block, start in places if block.kind == "category")

    def thinned_to(self, most: int) -> "Features":
        """At most so many rows, evenly spaced."""
        return self.take(np.arange(0, len(self), 1 + len(self) // most))

    def take(self, rows: np.ndarray | slice) -> "Features":
        # A slice copies nothing, so workers train on the one table that they share.
        if isinstance(rows, np.ndarray) and len(rows) > 1 and (np.diff(rows) == 1).all():
            rows = slice(rows[0], rows[-1] + 1)
        read = self.read
        return replace(
            self,
            dense=self.dense[rows],
            read=read and (lambda name, view: read(name, view)[rows]),
            sparse=None if self.sparse is None else self.sparse[rows],
        )


def _sketch(matrix: Any) -> np.ndarray:
    """Each column is added to one of a few."""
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
    data, ends = np.concatenate([each.data for each in matrices]), np.array([0, len(indices)], indices.dtype)
    return sparse_rows(data, indices, ends, starts[-1])


def sparse_rows(values: np.ndarray, columns: np.ndarray, ends: np.ndarray, width: int) -> Any:
    """From CSR's parts, with indices of one type. For one row, SciPy's checks take longer than all else."""
    if len(ends) != 2:
        return sparse.csr_array((values, columns, ends), (len(ends) - 1, width))
    row = copy(_empty_row(width))
    row.data, row.indices, row.indptr = values, columns, ends
    return row


@lru_cache
def _empty_row(width: int) -> Any:
    return sparse.csr_array((1, width))
