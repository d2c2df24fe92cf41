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
        rows = rows if self.weights is None else rows[self.weights[rows] > 0]
        # A slice copies nothing, so workers train on the one table that they share.
        is_slice = len(rows) > 1 and bool((np.diff(rows) == 1).all())
        features = self.features[rows[0] : rows[-1] + 1] if is_slice else self.features[rows]
        return Examples(features, self.labels[rows], None if self.weights is None else self.weights[rows])
