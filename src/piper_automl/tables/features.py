"""What flows along the edges of a pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

import numpy as np

Kind = Literal["number", "moment", "category", "text", "vector"]
# For each category, where its indicators start and stop in the dense view.
Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Block:
    """One of the user's columns, or all that one step has made.

    It takes `width` columns of the dense view. In a category, the first `indicators` of them stand for its levels.
    """

    name: str
    kind: Kind
    width: int
    indicators: int = 0


@dataclass(frozen=True)
class Features:
    """Blocks of columns that keep their kind and name.

    `dense` is their view as numbers without gaps, which most operators take. `values` gives what that view loses of a
    block: for a category a number for each of all its levels, for a moment its seconds, and for a text the text.
    """

    dense: np.ndarray
    blocks: tuple[Block, ...]
    read_values: Callable[[str], np.ndarray] | None = None

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> "Features":
        return cls(numbers, (Block(name, "number", numbers.shape[1]),))

    @classmethod
    def side_by_side(cls, parts: Sequence["Features"]) -> "Features":
        """Only the table's own blocks have values, so one part reads them for all."""
        if len(parts) == 1:
            return parts[0]
        read_values = next((part.read_values for part in parts if part.read_values), None)
        return cls(np.hstack([part.dense for part in parts]), sum((part.blocks for part in parts), ()), read_values)

    def __len__(self) -> int:
        return len(self.dense)

    def names(self, kind: Kind) -> list[str]:
        return [block.name for block in self.blocks if block.kind == kind]

    def values(self, name: str) -> np.ndarray:
        assert self.read_values
        return self.read_values(name)

    @property
    def starts(self) -> list[int]:
        """Where each block begins in the dense view."""
        return [0, *accumulate(block.width for block in self.blocks[:-1])]

    @property
    def category_spans(self) -> Spans:
        places = zip(self.blocks, self.starts, strict=True)
        return tuple((start, start + block.indicators) for block, start in places if block.kind == "category")

    def take(self, rows: np.ndarray | slice) -> "Features":
        # A slice copies nothing, so workers train on the one table that they share.
        if isinstance(rows, np.ndarray) and len(rows) > 1 and (np.diff(rows) == 1).all():
            rows = slice(rows[0], rows[-1] + 1)
        return replace(
            self, dense=self.dense[rows], read_values=self.read_values and (lambda name: self.values(name)[rows])
        )
