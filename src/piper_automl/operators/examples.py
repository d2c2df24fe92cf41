"""Rows to learn from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Examples":
        """The given rows, less those without weight, so that even an estimator that takes no weights skips them."""
        if self.weights is None:
            return Examples(self.features[rows], self.labels[rows], None)
        rows = rows[self.weights[rows] > 0]
        return Examples(self.features[rows], self.labels[rows], self.weights[rows])
