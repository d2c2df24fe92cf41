"""Turning a table's codes into the matrices that operators read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from piper_automl.tables.columns import Column, calendar
from piper_automl.tables.features import Kind

SECONDS_IN_A_YEAR = 365.25 * 86400


class MatrixLayout:
    """Builds the dense form of `Features` from codes, or the coded form if categories are not `one_hot`.

    Missing values are filled and marked, and far values are clipped to their bounds. All columns of a kind are handled
    together, since a loop over the columns would take most of the time of predicting one row.
    """

    def __init__(self, columns: Sequence[Column], code_edges: np.ndarray, one_hot: bool) -> None:
        blocks = [column.block for column in columns]
        edges = np.cumsum([0, *(block.width if one_hot else block.coded_width for block in blocks)])
        self.width = int(edges[-1])
        self._one_hot = one_hot
        self.starts = edges[:-1]
        self._first_codes = code_edges[:-1]
        self._fills = np.array([column.fill for column in columns], float)
        self._floors = np.array([column.bounds.floor if column.bounds else -np.inf for column in columns])
        self._ceilings = np.array([column.bounds.ceiling if column.bounds else np.inf for column in columns])
        self._numbers = np.flatnonzero([column.kind in (Kind.NUMBER, Kind.TEXT, Kind.ENTRIES) for column in columns])
        self._categories = np.flatnonzero([column.kind == Kind.CATEGORY for column in columns])
        self._indicators = np.array([block.indicators for block in blocks])[self._categories]
        self._marked = np.flatnonzero([column.marks_gaps for column in columns])
        self._marks = edges[1:][self._marked] - 1
        self._wide = [
            (column, slice(*code_edges[place : place + 2]), slice(edges[place], edges[place] + column.value_width))
            for place, column in enumerate(columns)
            if column.kind in (Kind.DATE, Kind.TEXT, Kind.VECTOR) or column.placeholders
        ]

    def empty(self, rows: int) -> np.ndarray:
        """Linear algebra reads the dense form by rows, while codes and the coded form are handled by columns."""
        return np.zeros((rows, self.width), order="C" if self._one_hot else "F")

    def write(self, codes: np.ndarray, matrix: np.ndarray) -> None:
        """Fill in some rows of a matrix that `empty` gave."""
        first = codes if codes.shape[1] == len(self._fills) else codes[:, self._first_codes]
        is_missing = np.isnan(first)
        filled = np.where(is_missing, self._fills, first)
        filled.clip(self._floors, self._ceilings, out=filled)
        if self.width == len(self._numbers):
            matrix[:] = filled
            return
        matrix[:, self.starts[self._numbers]] = filled[:, self._numbers]
        matrix[:, self._marks] = is_missing[:, self._marked]
        positions = filled[:, self._categories].astype(int)
        has_indicator = positions < self._indicators
        if self._one_hot:
            rows, places = np.nonzero(has_indicator)
            matrix[rows, self.starts[self._categories][places] + positions[rows, places]] = 1
        else:
            matrix[:, self.starts[self._categories]] = (positions + 1) * has_indicator
        for column, own_codes, own in self._wide:
            _write(column, codes[:, own_codes], matrix[:, own])


def value_features(column: Column, values: Any, calendar: Callable[[Any, str], Any] = calendar) -> Iterator[Any]:
    """Yield the features of a number or a date, without the mark of a missing value. It also serves ONNX."""
    known = column.range.without_placeholders(values) if column.range else values
    filled = np.where(np.isnan(known), column.fill, known)
    bounded = clipped(column, filled)
    # As billions of seconds, a date would drown the other features of a linear model.
    yield (bounded - column.fill) / SECONDS_IN_A_YEAR if column.kind == Kind.DATE else bounded
    yield from (calendar(filled, part) for part in column.levels)
    yield from ((values == placeholder).astype(float) for placeholder in column.placeholders)


def clipped(column: Column, values: Any) -> Any:
    return values.clip(column.bounds.floor, column.bounds.ceiling) if column.bounds else values


def _write(column: Column, codes: np.ndarray, out: np.ndarray) -> None:
    if column.kind == Kind.TEXT:
        out[:, 1:] = codes[:, 1:]
    elif column.kind == Kind.VECTOR:
        out[:] = clipped(column, np.where(np.isnan(codes), column.medians, codes))
    else:
        for place, feature in enumerate(value_features(column, codes[:, 0])):
            out[:, place] = feature
