"""The view of codes as numbers without gaps."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from piper_automl.tables.columns import Column, calendar

SECONDS_IN_A_YEAR = 365.25 * 86400


class DenseView:
    """Missing values are filled and marked, far values are clipped to their bounds, and categories are one-hot.

    All columns of a kind go at once, which one row feels most.
    """

    def __init__(self, columns: Sequence[Column], code_edges: np.ndarray) -> None:
        edges = np.cumsum([0, *(column.value_width + column.marks_gaps for column in columns)])
        kinds, self.width = np.array([column.kind for column in columns]), int(edges[-1])
        self._first_codes, self._fills = code_edges[:-1], np.array([column.fill for column in columns], float)
        self._floors = np.array([column.bounds.floor if column.bounds else -np.inf for column in columns])
        self._ceilings = np.array([column.bounds.ceiling if column.bounds else np.inf for column in columns])
        self._numbers = np.flatnonzero(np.isin(kinds, ("number", "text", "entries")))
        self._categories = np.flatnonzero(kinds == "category")
        self._marked = np.flatnonzero([column.marks_gaps for column in columns])
        self._starts, self._marks = edges[:-1], edges[1:][self._marked] - 1
        self._indicators = np.array([column.value_width for column in columns])[self._categories]
        self._wide = [
            (column, slice(*code_edges[place : place + 2]), slice(edges[place], edges[place] + column.value_width))
            for place, column in enumerate(columns)
            if column.kind in ("moment", "text", "vector") or column.placeholders
        ]

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        first = codes if codes.shape[1] == len(self._fills) else codes[:, self._first_codes]
        filled = np.where(gaps := np.isnan(first), self._fills, first)
        filled.clip(self._floors, self._ceilings, out=filled)
        if self.width == len(self._numbers):
            return np.ascontiguousarray(filled)
        matrix = np.zeros((len(codes), self.width))
        matrix[:, self._starts[self._numbers]], matrix[:, self._marks] = filled[:, self._numbers], gaps[:, self._marked]
        levels = filled[:, self._categories].astype(int)
        rows, places = np.nonzero(levels < self._indicators)
        matrix[rows, self._starts[self._categories][places] + levels[rows, places]] = 1
        for column, own_codes, own in self._wide:
            _write(column, codes[:, own_codes], matrix[:, own])
        return matrix


def value_features(column: Column, values: Any, calendar: Callable[[Any, str], Any] = calendar) -> Iterator[Any]:
    """The features of a number or a date, without the mark of a missing value. It also serves ONNX's tensors."""
    known = column.range.without_placeholders(values) if column.range else values
    filled = np.where(np.isnan(known), column.fill, known)
    bounded = clipped(column, filled)
    # As billions of seconds, a date would drown the other features of a linear model.
    yield (bounded - column.fill) / SECONDS_IN_A_YEAR if column.kind == "moment" else bounded
    yield from (calendar(filled, part) for part in column.levels)
    yield from ((values == placeholder).astype(float) for placeholder in column.placeholders)


def clipped(column: Column, values: Any) -> Any:
    return values.clip(column.bounds.floor, column.bounds.ceiling) if column.bounds else values


def _write(column: Column, codes: np.ndarray, out: np.ndarray) -> None:
    if column.kind == "text":
        out[:, 1:] = codes[:, 1:]
    elif column.kind == "vector":
        out[:] = clipped(column, np.where(np.isnan(codes), column.medians, codes))
    else:
        for place, feature in enumerate(value_features(column, codes[:, 0])):
            out[:, place] = feature
