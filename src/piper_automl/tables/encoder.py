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
        if missing := [column.name for column in self.columns if column.name not in frame]:
            raise PiperError(f"The table lacks columns that the model was fitted on: {quoted(missing)}")
        return np.array([column.codes(frame[column.name]) for column in self.columns]).T

    def features(self, codes: np.ndarray) -> np.ndarray:
        """The matrix that pipelines read: gaps filled, categories one-hot."""
        edges = np.cumsum([0, *(column.value_width + column.marks_gaps for column in self.columns)])
        matrix = np.empty((len(codes), edges[-1]))
        for place, column in enumerate(self.columns):
            column.write_features(codes[:, place], matrix[:, edges[place] : edges[place + 1]])
        return matrix
