"""Rows to learn from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Examples":
        # A slice copies nothing, so workers train on the one table that they share.
        is_slice = len(rows) > 1 and bool((np.diff(rows) == 1).all())
        features = self.features[rows[0] : rows[-1] + 1] if is_slice else self.features[rows]
        return Examples(features, self.labels[rows], None if self.weights is None else self.weights[rows])

    def to_train_on(self, rows: np.ndarray) -> "Examples":
        """The given rows, less those without weight."""
        return self.take(rows if self.weights is None else rows[self.weights[rows] > 0])

    def drawn_by_weight(self, seed: int) -> "Examples":
        """As many rows without weights, each as often as its weight says, for an estimator that takes none."""
        if self.weights is None:
            return self
        marks = (np.arange(len(self.labels)) + np.random.default_rng(seed).random()) * self.weights.mean()
        rows = np.searchsorted(np.cumsum(self.weights), marks, side="right").clip(max=len(marks) - 1)
        return Examples(self.features[rows], self.labels[rows], None)
