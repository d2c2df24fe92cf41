"""The mean of the target among the rows of each level of a category, and of each pair of levels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.features import Features
from piper_automl.tags import stored

_ROWS_OF_PRIOR = 10
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)


@stored("target means")
@dataclass(frozen=True)
class TargetMeans:
    """`pairs` are places in `categories`, and one by itself is paired with itself.

    `means` has a row for each of the `cells`, and a last one for any other. With no category, the input passes through.
    """

    categories: list[str]
    pairs: np.ndarray
    cells: np.ndarray
    means: np.ndarray

    def output(self, features: Features) -> np.ndarray:
        if not self.categories:
            return features.dense
        cells = _cells_of(features, self.categories, self.pairs)
        return self.means[self._index.get_indexer(cells.ravel())].reshape(len(features), -1).astype(float)

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.cells)
        index.get_indexer(self.cells[:1])  # It builds its table now, and not in two threads at once.
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}


def fit_target_means(job: Job) -> Fits:
    def fit(train: Examples) -> TargetMeans:
        categories, statistics = train.features.names("category"), job.problem.statistics(train.target)
        if not categories:
            return TargetMeans([], np.empty(0), np.empty(0), np.empty(0))
        places = range(len(categories))
        crossed = np.random.default_rng(job.seed).permutation(list(combinations(places, 2)))
        pairs = np.array(
            [*zip(places, places, strict=True), *crossed[: int(job.parameters["pairs"]) // statistics.shape[1]]]
        )
        positions, cells = pd.factorize(_cells_of(train.features, categories, pairs).ravel())
        weights = np.ones(len(train)) if train.weights is None else train.weights

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(positions, np.repeat(values, len(pairs)))

        prior = np.average(statistics, axis=0, weights=weights)
        sums = np.column_stack([total(weights * each) for each in statistics.T])
        means = (sums + _ROWS_OF_PRIOR * prior) / (total(weights)[:, None] + _ROWS_OF_PRIOR)
        # The mean of one row says little, and would give that row's target away.
        is_kept = np.bincount(positions) > 1
        return TargetMeans(categories, pairs, cells[is_kept], np.vstack([means[is_kept], prior]).astype(np.float32))

    return job.fit_each(fit)


def _cells_of(features: Features, categories: list[str], pairs: np.ndarray) -> np.ndarray:
    """For each row and pair, a number that no other pair or levels are likely to have."""
    levels = np.column_stack([pd.util.hash_array(features.values(name)) for name in categories])
    return (
        levels[:, pairs[:, 0]] * _MIXERS[0]
        + levels[:, pairs[:, 1]] * _MIXERS[1]
        + np.arange(len(pairs), dtype=np.uint64)
    )


TARGET_MEANS = Operator(
    "TargetMeans",
    "t",
    fit_target_means,
    {"pairs": Integer(0, 60, 60)},
    needs="category",
    reads_target=True,
    seconds_a_row=3e-6,
)
