"""A checked table, ready for pipelines."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.problem import Problem
from piper_automl.problems.scoring import Scorer
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features
from piper_automl.validation.timeline import Timeline


@dataclass(frozen=True)
class Table:
    """`codes`, `truth`, `strata`, `weights` and `groups` have one entry for each row in use, and `frame` their cells.

    `positions` says where those rows are among the given ones, and `sample` where among the `available` ones, which
    are those that were not held out. It is None if all of these are in use. The `given_` fields are for the user's own
    splitter and scorer. With a `timeline`, the rows are in its order. `originals` is as `originals_of` gives it.
    """

    given_X: Any
    given_y: np.ndarray
    given_groups: Any
    positions: np.ndarray
    available: int
    sample: np.ndarray | None
    columns: list[str]
    encoder: Encoder
    codes: np.ndarray
    frame: pd.DataFrame
    problem: Problem
    truth: np.ndarray
    strata: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    timeline: Timeline | None
    originals: np.ndarray | None

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def is_in_time(self) -> bool:
        """Whether some rows are later than others. After a holdout of the last snapshot, they may all be of one."""
        return self.timeline is not None and bool(np.ptp(self.timeline.times))

    @cached_property
    def target(self) -> np.ndarray:
        return self.problem.target_of(self.truth)

    @cached_property
    def learning_weights(self) -> np.ndarray | None:
        return self.problem.learning_weights(self.truth, self.weights)

    def features(self) -> Features:
        return self.encoder.features(self.codes, self.frame)

    def cells(self, rows: np.ndarray | slice) -> pd.DataFrame:
        return self.frame.iloc[rows].reset_index(drop=True)

    def take(self, rows: np.ndarray) -> "Table":
        names = ("positions", "codes", "truth", "strata", "weights", "groups", "originals")
        arrays = {name: array[rows] for name in names if (array := getattr(self, name)) is not None}
        if self.originals is not None:
            _, firsts, units = np.unique(arrays["originals"], return_index=True, return_inverse=True)
            arrays["originals"] = firsts[units]
        own = {"given_X": None, "given_y": self.given_y[:0], "given_groups": None, "sample": None}
        return replace(self, frame=self.cells(rows), **own, **arrays)

    def scorer(self, scoring: Any) -> Scorer:
        return scorer_for(self.problem, scoring).on(self.truth, self.weights, self.given_X, self.positions)

    @cached_property
    def digest_of_cells(self) -> str:
        """Of what makers read and the codes lack."""
        digest = hashlib.sha256()
        for column in self.encoder.columns:
            if column.has_more_in_cells:
                digest.update(pd.util.hash_array(self.encoder.read(self.codes, self.frame, column.name, "values")))
        return digest.hexdigest()[:32]

    @cached_property
    def digest(self) -> str:
        """Run folders record it, and name their nodes after it."""
        digest = hashlib.sha256()
        for array in (*self.codes.T, self.truth, () if self.weights is None else self.weights):
            digest.update(np.nan_to_num(np.asarray(array, "<f8"), nan=np.inf))
        return digest.hexdigest()[:32]
