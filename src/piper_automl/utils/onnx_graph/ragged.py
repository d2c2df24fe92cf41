"""Lists of different lengths in an ONNX graph, such as the characters or the words of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from piper_automl.utils.onnx_graph.tensor import Tensor, positions_up_to


@dataclass(frozen=True)
class Ragged:
    """The `values` of all lists follow one another. `rows` says whose each is, and `count` holds the number of rows."""

    values: Any
    rows: Any
    count: Any

    @classmethod
    def of_matrix(cls, matrix: Tensor, is_kept: Tensor) -> "Ragged":
        rows = is_kept.apply("NonZero", dtype=np.int64).apply("Gather", 0, ndim=1)
        return cls(matrix.ravel()[is_kept.ravel()], rows, matrix.length())

    @classmethod
    def stacked(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """Put the rows of parts with equally many rows one below another."""
        rows = [part.rows + nth * part.count for nth, part in enumerate(parts)]
        return cls(np.concatenate([part.values for part in parts]), np.concatenate(rows), parts[0].count * len(parts))

    def holding(self, values: Any) -> "Ragged":
        return replace(self, values=values)

    def only(self, is_kept: Any) -> "Ragged":
        return Ragged(self.values[is_kept], self.rows[is_kept], self.count)

    def sums(self, terms: Any) -> Any:
        """For each row, add up the terms that stand beside its values. A term is a number, or a row of numbers."""
        terms = terms.cast(np.int64) if terms.dtype == bool else terms
        places, shape = self.rows, self.count
        if terms.ndim == 2:
            places = places[:, None].apply("Expand", terms.shape)
            shape = np.concatenate([shape, terms.shape[1:]])
        return shape.zeros(terms.dtype, terms.ndim).apply("ScatterElements", places, terms, reduction="add")

    def running_counts(self, is_counted: Any) -> Any:
        """For each value, count those of its row up to itself for which the condition holds."""
        totals = self.sums(is_counted)
        return is_counted.cast(np.int64).cumsum() - (totals.cumsum() - totals)[self.rows]

    @cached_property
    def lengths(self) -> Any:
        return self.sums(self.rows * 0 + 1)

    @cached_property
    def places(self) -> Any:
        """Each value's position within its row."""
        return positions_up_to(self.rows.length()) - (self.lengths.cumsum() - self.lengths)[self.rows]

    def neighbours(self, step: int, outside: int) -> Any:
        """Return the value that comes so many steps after each one, or `outside` where its row has none."""
        return np.where(self.has_neighbours(step), shifted(self.values, step), outside)

    def has_neighbours(self, step: int) -> Any:
        return shifted(self.rows, step) == self.rows

    def repeated(self, counts: Any) -> tuple["Ragged", Any]:
        """Repeat each value so many times, and also number the copies of each from 0."""
        ends: Any = np.concatenate([counts.indices([0]), counts.cumsum()])
        # This counts, at each position of the result, the values that end just before it.
        endings = Ragged(counts, ends[1:], ends[-1:] + 1).lengths
        sources = endings.cumsum()[:-1]
        return Ragged(self.values[sources], self.rows[sources], self.count), positions_up_to(ends[-1:]) - ends[sources]

    def matrix(self, columns: Any, width: Any) -> Any:
        """Add each value to that column of its row, in a matrix of zeros. `width` is a number, or a tensor of one."""
        width = width if isinstance(width, Tensor) else self.rows.indices([width])
        cells = Ragged(self.values, self.rows * width + columns, self.count * width).sums(self.values)
        return cells.apply("Reshape", np.concatenate([self.count, width]), ndim=2, allowzero=1)


def shifted(values: Any, step: int) -> Any:
    """Return the whole number that comes so many steps after each one, or -1 where there is none."""
    beyond = values.indices([-1] * abs(step))
    return np.concatenate([values, beyond])[step:] if step > 0 else np.concatenate([beyond, values])[:step]
