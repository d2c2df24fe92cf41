"""Turning a table into the matrix that pipelines read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.kinds import decide_column


@dataclass(frozen=True)
class Encoder:
    """The columns in use, and the reason why each other one is left out."""

    columns: tuple[Column, ...]
    left_out: dict[str, str]

    @classmethod
    def learn(cls, frame: pd.DataFrame, as_in_paper: bool = False) -> "Encoder":
        """The paper fills a gap with the most frequent value. We prefer a number's median, and mark the gap."""
        decisions = {name: decide_column(name, column, as_in_paper) for name, column in frame.items()}
        if not any(isinstance(decision, Column) for decision in decisions.values()):
            # With nothing else to learn from, numbers that count the rows were meant as a feature.
            for name in [name for name, reason in decisions.items() if reason == "row number"]:
                decisions[name] = Column(name, "number", float(np.median(cells.as_numbers(frame[name])[0])))
        columns = tuple(decision for decision in decisions.values() if isinstance(decision, Column))
        left_out = {name: decision for name, decision in decisions.items() if isinstance(decision, str)}
        if not columns:
            reasons = ", ".join(sorted(set(left_out.values())))
            raise PiperError(f"No column can be learned from: {quoted(left_out)} ({reasons})")
        return cls(columns, left_out)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """One column of floats for each column in use, with NaN for gaps."""
        place_of = {name: place for place, name in enumerate(frame.columns.tolist())}
        if missing := [column.name for column in self.columns if column.name not in place_of]:
            raise PiperError(f"The table lacks columns that the model was fitted on: {quoted(missing)}")
        places = np.array([place_of[column.name] for column in self.columns])
        holds_numbers = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes])
        # Taking plain numbers all at once is what makes a wide table quick to predict.
        is_plain = holds_numbers[places] & [column.kind == "number" for column in self.columns]
        codes = np.empty((len(self.columns), len(frame)))
        codes[is_plain] = cells.within_bounds(frame.take(places[is_plain], axis="columns").to_numpy(float).T)
        for place in np.flatnonzero(~is_plain):
            codes[place] = self.columns[place].codes(frame[self.columns[place].name])
        return codes.T

    def features(self, codes: np.ndarray) -> np.ndarray:
        """The matrix that pipelines read: gaps filled, categories one-hot."""
        edges = self._edges
        matrix = np.empty((len(codes), edges[-1]))
        is_plain = np.array([column.kind == "number" and not column.marks_gaps for column in self.columns])
        numbers, fills = codes[:, is_plain], np.array([column.fill for column in self.columns])[is_plain]
        matrix[:, edges[:-1][is_plain]] = np.where(np.isnan(numbers), fills, numbers)
        for place in np.flatnonzero(~is_plain):
            self.columns[place].write_features(codes[:, place], matrix[:, edges[place] : edges[place + 1]])
        return matrix

    @property
    def width(self) -> int:
        return int(self._edges[-1])

    @property
    def category_spans(self) -> tuple[tuple[int, int], ...]:
        """Where each category's one-hot columns start and stop."""
        starts = zip(self.columns, self._edges.tolist(), strict=False)
        return tuple((start, start + column.value_width) for column, start in starts if column.kind == "category")

    @property
    def _edges(self) -> np.ndarray:
        return np.cumsum([0, *(column.value_width + column.marks_gaps for column in self.columns)])
