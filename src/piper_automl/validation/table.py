"""A checked table, ready for pipelines."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.problem import Problem
from piper_automl.problems.scorer import Scorer
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import as_slice_if_consecutive
from piper_automl.tables.table_features import Cells, TableFeatures
from piper_automl.tables.typed_codes import TypedCodes
from piper_automl.validation.timeline import Timeline


@dataclass(frozen=True)
class Table:
    """The rows that a fit uses. `codes`, `truth`, `strata`, `weights` and `groups` have one entry for each.

    - The `given_` fields hold all the user's rows. `positions` says where the rows in use are among them.
    - `available` counts the rows that were not held out. If only some of them are in use, `sample` says which.
    - With a `timeline`, the rows are in its order.
    - `originals` has the position of the first row that each row is a copy of, or is None if no row is a copy.
    - `only_trains` marks the rows that must not be scored, since their targets helped to choose the columns.
    """

    given_X: Any
    given_y: np.ndarray
    given_groups: Any
    given_frame: pd.DataFrame
    positions: np.ndarray
    available: int
    sample: np.ndarray | None
    columns: list[str]
    encoder: Encoder
    codes: TypedCodes
    problem: Problem
    truth: np.ndarray
    strata: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    timeline: Timeline | None
    originals: np.ndarray | None
    only_trains: np.ndarray | None = None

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

    @cached_property
    def exposure(self) -> np.ndarray | None:
        return None if self.problem.exposure is None else self.features().values(self.problem.exposure)

    def cells(self, rows: np.ndarray | slice) -> pd.DataFrame:
        """Return some rows as the user gave them, numbered from 0."""
        return self.given_frame.iloc[as_slice_if_consecutive(self.positions[rows])].reset_index(drop=True)

    def features(self) -> TableFeatures:
        return TableFeatures(self.encoder.layout, self.codes, self._cells)

    def use_stored(self, stored: TableFeatures) -> None:
        """Give up the memory of the codes for that of an equal copy, which is mapped from a file that workers share."""
        assert isinstance(stored.codes, TypedCodes)
        self.codes.matrices = stored.codes.matrices

    def take(self, rows: np.ndarray) -> "Table":
        """Return a table of some rows that is small enough to send to a worker, since it has none of the others."""
        originals = None
        if self.originals is not None:
            _, firsts, units = np.unique(self.originals[rows], return_index=True, return_inverse=True)
            originals = firsts[units]
        return replace(
            self,
            given_X=None,
            given_y=self.given_y[:0],
            given_groups=None,
            given_frame=self.cells(rows),
            positions=np.arange(len(rows)),
            sample=None,
            codes=self.codes.take(rows),
            truth=self.truth[rows],
            strata=self.strata[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            timeline=self.timeline and self.timeline.take(rows),
            originals=originals,
            only_trains=None if self.only_trains is None else self.only_trains[rows],
        )

    def scorer(self, scoring: Any) -> Scorer:
        scorer: Any = scorer_for(self.problem, scoring).on(self.truth, self.weights, self.given_X, self.positions)
        # Trials are scored with the very exposure that they predict with, however the file spells it.
        return scorer if self.exposure is None else replace(scorer, exposure=self.exposure)

    @cached_property
    def digest_of_cells(self) -> str:
        """A digest of what feature generators read and the codes lack."""
        digest = hashlib.sha256()
        for column in self.encoder.columns:
            if column.has_more_in_cells:
                digest.update(pd.util.hash_array(self.features().values(column.name)))
        return digest.hexdigest()[:32]

    @cached_property
    def digest(self) -> str:
        """A run folder records it, to know whether a later call has the same table."""
        digest = hashlib.sha256()
        columns = map(self.codes.column, range(self.codes.shape[1]))
        for array in chain(columns, [self.truth, () if self.weights is None else self.weights]):
            digest.update(np.nan_to_num(np.asarray(array, "<f8"), nan=np.inf))
        return digest.hexdigest()[:32]

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.encoder.columns, partial(_cells_of, self.encoder, self.given_frame, self.positions))


def _cells_of(encoder: Encoder, frame: pd.DataFrame, rows: np.ndarray, name: str) -> pd.Series:
    return encoder.cells_of(frame, name).iloc[as_slice_if_consecutive(rows)]
