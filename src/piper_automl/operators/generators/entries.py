"""All the columns of a sparse matrix that was too large to be dense."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.operator import CostEstimate, Fits, Fitted, Job, Operator
from piper_automl.tables.features import Block, Features
from piper_automl.tables.sparse import unpacked
from piper_automl.utils.stored_types import stored

_MOST_COLUMNS, _FARTHEST = 500_000, 20


@stored("entries")
@dataclass(frozen=True)
class Entries:
    """Each column is divided by the usual size of its entries."""

    block: str
    columns: Lookup
    sizes: np.ndarray

    @property
    def names(self) -> list[str]:
        return [f"{len(self.columns)} columns of the sparse matrix"]

    def output(self, features: Features) -> Any:
        given = unpacked(features.values(self.block)).tocoo()
        is_known = (columns := self.columns.positions(given.col.astype(np.int64))) >= 0
        values = (given.data[is_known] / self.sizes[columns[is_known]]).clip(-_FARTHEST, _FARTHEST)
        return sparse.csr_array((values, (given.row[is_known], columns[is_known])), (len(features), len(self.columns)))


def fit_entries(job: Job) -> Fits:
    def fit(train: Examples) -> Fitted:
        for block in train.features.names("entries"):
            given = unpacked(train.features.values(block))
            if len(lookup := Lookup.of_commonest(columns := given.indices.astype(np.int64), _MOST_COLUMNS)):
                positions = lookup.positions(columns) + 1
                means = np.bincount(positions, np.abs(given.data))[1:] / np.bincount(positions)[1:]
                # A row then has about the length of a row of tf-idf, for which the linear model's default is right.
                return Entries(block, lookup, (means * (given.nnz / len(train)) ** 0.5 / 2).astype(np.float32))
        return NothingMade()

    return job.fit_each(fit)


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    entries = 1 + sum(each.cell_length for each in blocks if each.kind == "entries")
    return CostEstimate(2e-7 * entries, entries=entries)


ENTRIES = Operator(
    "Entries",
    "t",
    fit_entries,
    needs=(lambda block: block.kind == "entries",),
    makes=True,
    family="words",
    forecast=_forecast,
)
