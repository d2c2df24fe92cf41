"""The form of features for learners that take sparse columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from piper_automl.operators.batches import in_batches
from piper_automl.operators.graph_features import GraphFeatures, SparseRows
from piper_automl.operators.scalers.robust import measured_columns, spread_sample
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.stored_types import stored

# A value counts as at most so many standard deviations away, so that one outlier cannot rule a row's prediction.
_FARTHEST = 10
# Beside rows of tf-idf, whose length is 1, a dense column is worth about this much.
_STRENGTH_OF_DENSE = 0.4


@stored("design matrix")
@dataclass(frozen=True)
class DesignMatrix:
    """The dense columns, standardized unless they hold only 0 and 1, and then the sparse ones."""

    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, features: Features) -> "DesignMatrix":
        sample = spread_sample(features.unsketched)
        measured = measured_columns(sample)
        centres = np.zeros(sample.shape[1])
        centres[measured] = sample[:, measured].mean(axis=0)
        spreads = np.ones(sample.shape[1])
        spreads[measured] = sample[:, measured].std(axis=0)
        return cls(centres, np.where(spreads > 0, spreads, 1))

    def scaled(self, dense: np.ndarray) -> np.ndarray:
        standardized = ((dense - self.centres) / self.spreads).clip(-_FARTHEST, _FARTHEST)
        return (_STRENGTH_OF_DENSE * standardized).astype(np.float32)

    def __call__(self, features: Features) -> Any:
        dense = in_batches(lambda batch: sparse.csr_array(self.scaled(batch.unsketched)), features)
        both = dense if features.sparse is None else sparse.hstack([dense, features.sparse], "csr", np.float32)
        # scikit-learn's solvers take no larger indices.
        return sparse.csr_array((both.data, both.indices.astype(np.int32), both.indptr.astype(np.int32)), both.shape)

    def times_in_onnx(self, features: GraphFeatures, weights: np.ndarray, columns: np.ndarray | None) -> Any:
        """Multiply it by `weights`, which have a row for each of those ascending `columns`, or else for all."""
        parts: list[Any] = [self.scaled(features.unsketched)] if len(self.centres) else []
        widths = [len(self.centres)] * len(parts) + [part.width for part in features.sparse]
        edges = np.cumsum([0, *widths])
        columns = np.arange(edges[-1]) if columns is None else columns
        parts += features.sparse
        terms = []
        for part, start, stop in zip(parts, edges, edges[1:], strict=False):
            is_own = (start <= columns) & (columns < stop)
            own = columns[is_own] - start
            if not len(own):
                continue
            if len(own) == stop - start:
                terms.append(part @ weights[is_own])
            elif isinstance(part, SparseRows):
                places = np.full(part.width, -1)
                places[own] = np.arange(len(own))
                terms.append(part.moved_to(places, len(own)) @ weights[is_own])
            else:
                terms.append(part[:, own] @ weights[is_own])
        return sum(terms)


def entries_per_row(blocks: Sequence[Block]) -> float:
    return sum(each.cell_length if each.kind == Kind.SKETCH else each.width for each in blocks)
