"""Turning the one-hot columns of a table back into categories, for trees to split on or to replace by class shares."""

from itertools import combinations

import numpy as np

# For each category, where its one-hot columns start and stop.
Spans = tuple[tuple[int, int], ...]

_FOLDS = 5
_ROWS_OF_PRIOR = 10
_MOST_CLASSES = 6
_MOST_CROSSED_COLUMNS = 60


class Codes:
    """Puts one column for each category first, and the other columns after them. An unknown level is 0."""

    def __init__(self, spans: Spans, width: int) -> None:
        self.spans = np.array(spans, dtype=int).reshape(-1, 2)
        self.others = np.setdiff1d(np.arange(width), [column for span in spans for column in range(*span)])

    def transform(self, X: np.ndarray) -> np.ndarray:
        codes = [X[:, start:stop] @ np.arange(1, stop - start + 1) for start, stop in self.spans]
        return np.column_stack([*codes, X[:, self.others]])


class TargetShares:
    """Adds the shares of the commonest classes among the rows of each level, and of each pair of levels."""

    def __init__(self, codes: Codes) -> None:
        self.codes = codes

    def fit_transform(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, seed: int) -> np.ndarray:
        """Each row gets shares that were counted without it, or the trees would read its own label back."""
        random, counts = np.random.default_rng(seed), np.bincount(labels)
        targets = labels[:, None] == np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_CLASSES)]
        weights = np.ones(len(labels)) if weights is None else weights
        categories = range(len(self.codes.spans))
        pairs = random.permutation(list(combinations(categories, 2)))[: _MOST_CROSSED_COLUMNS // targets.shape[1]]
        self.pairs = np.array([*zip(categories, categories, strict=True), *pairs], dtype=int)
        self.base = int(np.ptp(self.codes.spans, axis=1).max()) + 1
        coded = self.codes.transform(X)
        cells = self._cells(coded)
        self.shares = self._count(cells, targets, weights)
        shares = np.empty((*cells.shape, targets.shape[1]))
        folds = random.permutation(len(labels)) % _FOLDS
        for held in (folds == fold for fold in range(_FOLDS)):
            shares[held] = self._count(cells[~held], targets[~held], weights[~held])[cells[held]]
        return np.hstack([coded, shares.reshape(len(X), -1)])

    def transform(self, X: np.ndarray) -> np.ndarray:
        coded = self.codes.transform(X)
        return np.hstack([coded, self.shares[self._cells(coded)].reshape(len(X), -1)])

    def _cells(self, coded: np.ndarray) -> np.ndarray:
        """For each row and pair, a number that no other pair or levels have."""
        first, second = (coded[:, columns].astype(int) for columns in self.pairs.T)
        return (np.arange(len(self.pairs)) * self.base + first) * self.base + second

    def _count(self, cells: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(cells.ravel(), np.repeat(values, cells.shape[1]), len(self.pairs) * self.base**2)

        prior = np.average(targets, axis=0, weights=weights)
        hits = np.column_stack([total(weights * target) for target in targets.T])
        return ((hits + _ROWS_OF_PRIOR * prior) / (total(weights)[:, None] + _ROWS_OF_PRIOR)).astype(np.float32)
