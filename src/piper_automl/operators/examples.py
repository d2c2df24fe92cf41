"""Rows to learn from."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from piper_automl.operators.form_cache import Form, Forms
from piper_automl.tables.features import Features, Rows, as_slice_if_consecutive

_Form = TypeVar("_Form", bound=Form)


@dataclass(frozen=True)
class Examples:
    """Features with their target and weights. With `forms`, what a learner converts them to outlives its trial."""

    features: Features
    target: np.ndarray
    weights: np.ndarray | None
    forms: Forms | None = None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def form(self, purpose: Hashable, build: Callable[[], _Form]) -> _Form:
        """Return what `build` makes of these features. An earlier trial may have built it for the same purpose."""
        return self.forms.get(purpose, build) if self.forms else build()

    def take(self, rows: Rows) -> "Examples":
        rows = as_slice_if_consecutive(rows)
        weights = None if self.weights is None else self.weights[rows]
        forms = self.forms and self.forms.of_rows(_key_of(rows))
        return Examples(self.features.take(rows), self.target[rows], weights, forms)

    def to_train_on(self, rows: np.ndarray) -> "Examples":
        """Take those of the given rows that have weight."""
        return self.take(rows if self.weights is None else rows[self.weights[rows] > 0])

    def drawn_by_weight(self, seed: int) -> "Examples":
        """Draw as many rows again, each as often as its weight says, for an estimator that takes no weights."""
        if self.weights is None:
            return self
        marks = (np.arange(len(self)) + np.random.default_rng(seed).random()) * self.weights.mean()
        rows = np.searchsorted(np.cumsum(self.weights), marks, side="right").clip(max=len(self) - 1)
        return Examples(self.features.take(rows), self.target[rows], None)


def _key_of(rows: Rows) -> Hashable:
    return repr(rows) if isinstance(rows, slice) else hashlib.sha256(rows.tobytes()).digest()
