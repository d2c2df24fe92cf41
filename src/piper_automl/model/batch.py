"""Some rows, in each of the forms that a model reads them in."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import DenseFeatures, Features, View


@dataclass(frozen=True)
class Batch:
    """Synthetic rows have no `cells`."""

    codes: np.ndarray
    features: Features
    cells: pd.DataFrame | None

    @classmethod
    def of(cls, encoder: Encoder, codes: np.ndarray, cells: pd.DataFrame | None = None) -> "Batch":
        return cls(codes, encoder.features(codes, cells), cells)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray | slice) -> "Batch":
        return Batch(self.codes[rows], self.features.take(rows), None if self.cells is None else self.cells.iloc[rows])


def mixed(first: Features, second: Features, pairs: np.ndarray, is_second: np.ndarray) -> Features:
    """Make a row from each pair of a row of the first and one of the second. `is_second` picks each column's side."""
    firsts, seconds = pairs.T
    blocks = first.blocks
    is_taken = np.repeat(is_second, [block.width for block in blocks], axis=1)

    @cache
    def read(name: str, view: View) -> np.ndarray:
        assert first.read and second.read
        place = next(place for place, block in enumerate(blocks) if block.name == name)
        return np.where(is_second[:, place], second.read(name, view)[seconds], first.read(name, view)[firsts])

    return DenseFeatures(np.where(is_taken, second.dense[seconds], first.dense[firsts]), blocks, read)
