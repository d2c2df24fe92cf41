"""The user's table as features. It stays in its codes until an operator asks for a form of some of its rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Features, Kind, Rows, View, as_slice_if_consecutive
from piper_automl.tables.matrix_layout import MatrixLayout
from piper_automl.tables.typed_codes import TypedCodes, rows_in_a_batch


class TableLayout:
    """Where each column lies among the codes and in each matrix form.

    `code_edges` says where each column's codes start, and where the last one's stop.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.blocks = tuple(column.block for column in columns)
        self.places = {column.name: place for place, column in enumerate(columns)}
        self.code_edges = np.cumsum([0, *(column.code_width for column in columns)])
        self.dense = MatrixLayout(columns, self.code_edges, one_hot=True)
        has_categories = any(column.kind == Kind.CATEGORY for column in columns)
        self.coded = MatrixLayout(columns, self.code_edges, one_hot=False) if has_categories else self.dense


class Cells:
    """What the codes lack: rare categories, whole texts and packed entries. `cells_of` gives a column by its name.

    A column is read when it is first needed. A pickle holds all such columns, and not the user's frame.
    """

    def __init__(self, columns: Sequence[Column], cells_of: Callable[[str], pd.Series]) -> None:
        self._columns = columns
        self._cells_of = cells_of
        self._positions: dict[str, np.ndarray] = {}
        self._texts: dict[str, list[str]] = {}
        self._distinct: dict[tuple[str, View], np.ndarray] = {}

    def read(self, column: Column, view: View, rows: Rows) -> np.ndarray:
        if (column.name, view) not in self._distinct:
            self._distinct[column.name, view] = self._read_distinct(column, view)
        return self._distinct[column.name, view][self._positions[column.name][rows]]

    def __getstate__(self) -> dict[str, Any]:
        for column in self._columns:
            for view in get_args(View) if column.has_more_in_cells else ():
                self.read(column, view, slice(0))
        return {"_columns": self._columns, "_positions": self._positions, "_distinct": self._distinct}

    def _read_distinct(self, column: Column, view: View) -> np.ndarray:
        """Return a value for each distinct cell, and note each row's position among those."""
        name = column.name
        if column.kind == Kind.ENTRIES:
            entries = self._cells_of(name).to_numpy(object)
            self._positions[name] = np.arange(len(entries))
            return entries
        if name not in self._texts:
            positions, texts = cells.stripped(self._cells_of(name))
            self._positions[name] = positions.astype(np.min_scalar_type(-len(texts)), copy=False)
            self._texts[name] = texts
        return column.read_texts(self._texts[name], view)


class TableFeatures(Features):
    """Some `rows` of a table's codes and cells, or all of them. Synthetic rows have no cells."""

    sparse = None

    def __init__(
        self, layout: TableLayout, codes: np.ndarray | TypedCodes, cells: Cells | None, rows: Rows | None = None
    ) -> None:
        self.blocks = layout.blocks
        self.codes = codes
        self.cells = cells
        self._layout = layout
        self._rows = slice(0, len(codes)) if rows is None else rows

    def __len__(self) -> int:
        return len(range(len(self.codes))[self._rows] if isinstance(self._rows, slice) else self._rows)

    def take(self, rows: Rows) -> "TableFeatures":
        return TableFeatures(self._layout, self.codes, self.cells, self._in_table(as_slice_if_consecutive(rows)))

    @cached_property
    def dense(self) -> np.ndarray:  # type: ignore[override]
        return self._matrix(self._layout.dense)

    @cached_property
    def coded(self) -> np.ndarray:
        return self.dense if self._layout.coded is self._layout.dense else self._matrix(self._layout.coded)

    def numbers(self, name: str) -> np.ndarray:
        return self.coded[:, self._layout.coded.starts[self._layout.places[name]]]

    def read(self, name: str, view: View) -> np.ndarray:
        place = self._layout.places[name]
        column = self._layout.columns[place]
        if self.cells is None or not column.has_more_in_cells:
            return column.read_codes(self._codes_of(place), view)
        if column.kind != Kind.CATEGORY or view == "texts":
            return self.cells.read(column, view, self._rows)
        positions = column.read_codes(self._codes_of(place), view)
        is_rare = positions == len(column.levels)
        return np.where(is_rare, self.cells.read(column, view, self._rows), positions) if is_rare.any() else positions

    def _codes_of(self, place: int) -> np.ndarray:
        start, stop = self._layout.code_edges[place : place + 2]
        if isinstance(self.codes, np.ndarray):
            return self.codes[self._rows, start:stop]
        return np.column_stack([self.codes.column(each, self._rows) for each in range(start, stop)])

    def _matrix(self, layout: MatrixLayout) -> np.ndarray:
        matrix = layout.empty(len(self))
        size = rows_in_a_batch(self.codes.shape[1])
        for start in range(0, len(matrix), size):
            batch = slice(start, start + size)
            layout.write(self.codes[self._in_table(batch)], matrix[batch])
        return matrix

    def _in_table(self, rows: Rows) -> Rows:
        """Translate positions among these features' rows into positions among all the table's rows."""
        if not isinstance(self._rows, slice):
            return self._rows[rows]
        own = range(len(self.codes))[self._rows]
        if isinstance(rows, slice):
            own = own[rows]
            return slice(own.start, own.stop) if own.step == 1 else np.arange(own.start, own.stop, own.step)
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows
        return own.start + positions if own.start else positions
