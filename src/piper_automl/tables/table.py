"""A checked table, ready for pipelines."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl import limits
from piper_automl.errors import PiperError
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import encode_labels
from piper_automl.tables.samples import stratified_order
from piper_automl.tables.sparse import by_rows, densest_columns


@dataclass(frozen=True)
class Table:
    """`codes`, `labels`, `weights` and `groups` have one entry for each row in use. Labels are positions in `classes`.

    Those rows are the given ones, or the positions among them that `kept` lists. The `given_` fields are for the
    user's own splitter and scorer.
    """

    given_X: Any
    given_labels: np.ndarray
    given_groups: Any
    columns: list[str]
    encoder: Encoder
    codes: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    kept: np.ndarray | None

    @classmethod
    def prepare(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, as_in_paper: bool = False
    ) -> "Table":
        given = Given(X, y, sample_weight, groups)
        return given.prepared(None, Encoder.learn(given.frame, as_in_paper))

    @cached_property
    def digest(self) -> str:
        """Run folders record it, and name their nodes after it."""
        digest = hashlib.sha256()
        for array in (*self.codes.T, self.labels, () if self.weights is None else self.weights):
            digest.update(np.nan_to_num(np.asarray(array, "<f8"), nan=np.inf))
        return digest.hexdigest()[:32]


class Given:
    """The arguments of `fit`, checked in all that is quick to check. No cell is read yet."""

    def __init__(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, conventions: Conventions | None = None
    ) -> None:
        self.conventions = conventions or Conventions()
        self._X = X = by_rows(X) if issparse(X) else X
        if not issparse(X) and len(getattr(X, "shape", ())) == 2:  # Before anything is done for each column.
            limits.require_within(X.shape[1], limits.COLUMNS, "The table", "columns")
        self.frame = frame = densest_columns(X) if issparse(X) else as_frame(X)
        limits.require_within(frame.shape[1], limits.COLUMNS, "The table", "columns")
        self._columns = [str(place) for place in range(X.shape[1])] if issparse(X) else list(frame.columns)
        if not len(frame):
            raise PiperError("The table has 0 rows to learn from")
        if not self._columns:  # In the words that scikit-learn's checks look for.
            raise PiperError(f"The table has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
        self.classes, self.labels = encode_labels(y)
        limits.require_within(len(self.classes), limits.CLASSES, "The target", "classes")
        for name, values in {"y": self.labels, "sample_weight": sample_weight, "groups": groups}.items():
            if values is not None and (shape := np.asarray(values).shape) != (len(frame),):
                raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {shape}")
        self._weights, self._given_groups, self._groups = checked_weights(sample_weight), groups, _groups(groups)
        self._orders: dict[int, np.ndarray] = {}

    def sample(self, size: int, seed: int) -> np.ndarray | None:
        """The positions of so many rows, or None for all. Rows without weight are the last to be taken."""
        if size >= len(self.labels):
            return None
        if seed not in self._orders:
            order = stratified_order(self.labels, seed)
            has_weight = np.ones(len(order), bool) if self._weights is None else self._weights[order] > 0
            self._orders[seed] = np.concatenate([order[has_weight], order[~has_weight]])
        return np.sort(self._orders[seed][:size])

    def prepared(self, kept: np.ndarray | None, encoder: Encoder | None = None) -> Table:
        frame, labels, weights, groups = self.frame, self.labels, self._weights, self._groups
        if kept is not None:
            frame, labels = frame.iloc[kept].reset_index(drop=True), labels[kept]
            weights = None if weights is None else checked_weights(weights[kept])
            groups = None if groups is None else _groups(groups[kept])
        encoder = encoder or Encoder.learn(frame, conventions=self.conventions)
        given = self._X, self.labels, self._given_groups
        codes = encoder.told(self.conventions).codes(frame)
        return Table(*given, self._columns, encoder, codes, self.classes, labels, weights, groups, kept)


def checked_weights(sample_weight: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = pd.to_numeric(pd.Series(np.asarray(sample_weight)), errors="coerce").to_numpy(float, na_value=np.nan)
    if bad := int((~np.isfinite(weights) | (weights < 0)).sum()):
        raise PiperError(f"sample_weight must hold finite numbers of at least 0; {bad} of them are not")
    if not weights.any():
        raise PiperError("sample_weight is zero for every row")
    # With a mean of 1, the unit of the weights does not change how strongly an operator is regularized.
    return weights / weights[weights > 0].mean()


def _groups(groups: Any) -> np.ndarray | None:
    if groups is None:
        return None
    codes, _ = pd.factorize(np.asarray(groups), sort=True)
    if gaps := int((codes < 0).sum()):
        raise PiperError(f"{gaps} rows have no group. Drop them or give each a group")
    return codes
