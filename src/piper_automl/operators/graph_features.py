"""What flows along the edges of a pipeline while it is translated to ONNX: `Features`, with tensors for arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import NotPortable, look_up


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix of some `width`, in which all rows have equally many entries. The column -1 stands for none."""

    columns: Any
    values: Any
    width: int

    def __matmul__(self, weights: np.ndarray) -> Any:
        padded = np.vstack([weights, np.zeros(weights.shape[1])])
        return (look_up(padded, self.columns) * self.values[:, :, None]).sum(axis=1)


@dataclass(frozen=True)
class GraphFeatures:
    """`tensors` has the dense columns of each of the `blocks`, in their order. `sparse` has any further columns.

    `read_values` gives a column of the user's table by its name, as `Features.values` does.
    """

    blocks: tuple[Block, ...] = ()
    tensors: tuple[Any, ...] = ()
    sparse: tuple[SparseRows, ...] = ()
    read_values: Callable[[str], Any] | None = None

    @classmethod
    def side_by_side(cls, parts: Sequence["GraphFeatures"]) -> "GraphFeatures":
        return cls(
            tuple(block for part in parts for block in part.blocks),
            tuple(tensor for part in parts for tensor in part.tensors),
            tuple(rows for part in parts for rows in part.sparse),
            next((part.read_values for part in parts if part.read_values), None),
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

    @property
    def dense(self) -> Any:
        if self.sparse:
            raise NotPortable("it reads a sketch of sparse columns")
        return self.unsketched

    @cached_property
    def unsketched(self) -> Any:
        return np.hstack(self.tensors)

    def numbers(self, name: str) -> Any:
        """The first dense column of a number or a date."""
        blocks = zip(self.blocks, self.tensors, strict=True)
        return next(tensor[:, 0] for block, tensor in blocks if block.name == name and block.kind != Kind.GENERATED)

    def values(self, name: str) -> Any:
        assert self.read_values
        return self.read_values(name)


# The argument of a formula that serves both to predict and to build a graph.
AnyFeatures = Features | GraphFeatures
