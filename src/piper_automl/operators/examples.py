"""Rows to learn from."""

from dataclasses import dataclass

import numpy as np

from piper_automl.tables.features import Features


@dataclass(frozen=True)
class Examples:
    features: Features
    target: np.ndarray
    weights: np.ndarray | None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(
            self.features.take(rows), self.target[rows], None if self.weights is None else self.weights[rows]
        )

    def to_train_on(self, rows: np.ndarray) -> "Examples":
        """The given rows, less those without weight."""
        return self.take(rows if self.weights is None else rows[self.weights[rows] > 0])

    def drawn_by_weight(self, seed: int) -> "Examples":
        """As many rows without weights, each as often as its weight says, for an estimator that takes none."""
        if self.weights is None:
            return self
        marks = (np.arange(len(self)) + np.random.default_rng(seed).random()) * self.weights.mean()
        rows = np.searchsorted(np.cumsum(self.weights), marks, side="right").clip(max=len(self) - 1)
        return Examples(self.features.take(rows), self.target[rows], None)
