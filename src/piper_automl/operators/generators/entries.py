"""All the columns of a sparse matrix that was too large to be dense."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.words import WORDS
from piper_automl.operators.graph_features import GraphFeatures, SparseRows
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.tables.sparse import unpacked
from piper_automl.utils.onnx_graph.tensor import look_up
from piper_automl.utils.stored_types import stored

# This bounds the size of the model, and of the linear model that follows it.
_MOST_COLUMNS = 500_000
# An entry is clipped at so many times its column's usual size, so that it cannot decide a prediction alone.
_FARTHEST = 20


@stored("entries")
@dataclass(frozen=True)
class Entries(FittedOperator):
    """Each column is divided by the usual size of its entries."""

    block: str
    columns: Lookup
    sizes: np.ndarray

    @property
    def names(self) -> list[str]:
        return [f"{len(self.columns)} columns of the sparse matrix"]

    def output(self, features: Features) -> Any:
        given = unpacked(features.values(self.block)).tocoo()
        columns = self.columns.positions(given.col.astype(np.int64))
        is_known = columns >= 0
        values = (given.data[is_known] / self.sizes[columns[is_known]]).clip(-_FARTHEST, _FARTHEST)
        return sparse.csr_array((values, (given.row[is_known], columns[is_known])), (len(features), len(self.columns)))

    def onnx(self, features: GraphFeatures) -> list[SparseRows]:
        given = features.values(self.block)
        columns = self.columns.positions(given.columns)
        values = (given.values / look_up(self.sizes, columns)).astype(np.float32).clip(-_FARTHEST, _FARTHEST)
        return [SparseRows(columns, values, len(self.columns))]


def fit_entries(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        for block in train.features.names(Kind.ENTRIES):
            given = unpacked(train.features.values(block))
            lookup, positions = Lookup.with_positions(given.indices.astype(np.int64), _MOST_COLUMNS)
            if len(lookup):
                means = np.bincount(positions + 1, np.abs(given.data))[1:] / np.bincount(positions + 1)[1:]
                # A row then has about the length of a row of tf-idf, for which the linear model's default is right.
                return Entries(block, lookup, (means * (given.nnz / len(train)) ** 0.5 / 2).astype(np.float32))
        return PassThrough()

    return job.fit_each(fit)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    entries = 1 + sum(each.cell_length for each in blocks if each.kind == Kind.ENTRIES)
    return CostEstimate(2e-7 * entries, entries=entries)


ENTRIES = Operator(
    "Entries",
    "t",
    fit_entries,
    needs=(lambda block: block.kind == Kind.ENTRIES,),
    family="words",
    stands_in_for=WORDS.name,  # A sparse matrix is read as the words of a text are.
    cost=_cost,
    is_generator=True,
)
