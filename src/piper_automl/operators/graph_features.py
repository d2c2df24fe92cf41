"""What flows along the edges of a pipeline while it is translated to ONNX: `Features`, with tensors for arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from piper_automl.tables.features import SKETCH_WIDTH, Block, Features, Kind, View
from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.tensor import look_up


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix of some `width`, in which the column -1 stands for no entry.

    `columns` and `values` are matrices with equally many entries for each row, or else they lie beside `entries`.
    """

    columns: Any
    values: Any
    width: int
    entries: Ragged | None = None

    def __matmul__(self, weights: np.ndarray) -> Any:
        found = look_up(np.pad(weights, [(0, 1), (0, 0)]), self.columns)
        if self.entries:
            return self.entries.sums(found * self.values[:, None])
        return (found * self.values[:, :, None]).sum(axis=1)

    def moved_to(self, places: np.ndarray, width: int) -> "SparseRows":
        """Move each column to its place in a matrix of that width, or to none."""
        columns = look_up(np.append(places, -1).astype(np.int32), self.columns).cast(np.int64)
        return replace(self, columns=columns, width=width)


@dataclass(frozen=True)
class GraphFeatures:
    """`tensors` has the dense columns of each of the `blocks`, in their order. `sparse` has any further columns.

    `read` gives a column of the user's table by its name, as that of `Features` does.
    """

    blocks: tuple[Block, ...] = ()
    tensors: tuple[Any, ...] = ()
    sparse: tuple[SparseRows, ...] = ()
    read: Callable[[str, View], Any] | None = None

    @classmethod
    def of_sparse(cls, block: Block, parts: Sequence[SparseRows]) -> "GraphFeatures":
        """Wrap a step's sparse output, with the sketch that stands for it in the dense form."""
        places = np.arange(sum(part.width for part in parts)) % SKETCH_WIDTH
        by_part = zip(parts, np.split(places, np.cumsum([part.width for part in parts])), strict=False)
        sketch = sum(part.moved_to(own, SKETCH_WIDTH) @ np.eye(SKETCH_WIDTH) for part, own in by_part)
        return cls((block,), (sketch,), tuple(parts))

    @classmethod
    def side_by_side(cls, parts: Sequence["GraphFeatures"]) -> "GraphFeatures":
        return cls(
            tuple(block for part in parts for block in part.blocks),
            tuple(tensor for part in parts for tensor in part.tensors),
            tuple(rows for part in parts for rows in part.sparse),
            next((part.read for part in parts if part.read), None),
        )

    def only(self, is_wanted: Callable[[Block], bool]) -> "GraphFeatures":
        is_kept = list(map(is_wanted, self.blocks))
        blocks, tensors = tuple(compress(self.blocks, is_kept)), tuple(compress(self.tensors, is_kept))
        return replace(self, blocks=blocks, tensors=tensors)

    def zeros(self) -> "GraphFeatures":
        """No feature is NaN, so testing one for that gives a 0 for each row."""
        return GraphFeatures((Block("zero", Kind.GENERATED, 1),), (np.isnan(self.tensors[0][:, [0]]).cast(float),))

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @cached_property
    def dense(self) -> Any:
        return np.hstack(self.tensors)

    @cached_property
    def unsketched(self) -> Any:
        return np.hstack(
            [each for block, each in zip(self.blocks, self.tensors, strict=True) if block.kind != Kind.SKETCH]
        )

    def numbers(self, name: str) -> Any:
        """The first dense column of a number or a date."""
        blocks = zip(self.blocks, self.tensors, strict=True)
        return next(tensor[:, 0] for block, tensor in blocks if block.name == name and block.kind != Kind.GENERATED)

    def values(self, name: str) -> Any:
        assert self.read
        return self.read(name, "values")

    def texts(self, name: str) -> Any:
        """The code points of each row's text."""
        assert self.read
        return self.read(name, "texts")


# The argument of a formula that serves both to predict and to build a graph.
AnyFeatures = Features | GraphFeatures
