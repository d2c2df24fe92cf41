"""A checked table, ready for pipelines."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from piper_automl.tables.encoder import Encoder
from piper_automl.tables.timeline import Timeline


@dataclass(frozen=True)
class Table:
    """`codes`, `labels`, `weights` and `groups` have one entry for each row in use. Labels are positions in `classes`.

    `positions` says where those rows are among the given ones, and `sample` where among the `available` ones, which
    are those that were not held out. It is None if all of these are in use. The `given_` fields are for the user's own
    splitter and scorer. With a `timeline`, the rows are in its order. `originals` is as `originals_of` gives it.
    """

    given_X: Any
    given_labels: np.ndarray
    given_groups: Any
    positions: np.ndarray
    available: int
    sample: np.ndarray | None
    columns: list[str]
    encoder: Encoder
    codes: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    timeline: Timeline | None
    originals: np.ndarray | None

    @cached_property
    def digest(self) -> str:
        """Run folders record it, and name their nodes after it."""
        digest = hashlib.sha256()
        for array in (*self.codes.T, self.labels, () if self.weights is None else self.weights):
            digest.update(np.nan_to_num(np.asarray(array, "<f8"), nan=np.inf))
        return digest.hexdigest()[:32]
