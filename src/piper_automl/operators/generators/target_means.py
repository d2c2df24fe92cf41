"""The mean of the target among the rows of each level of a category, and how many those rows are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.keys import Key, cells_of, keys_of, name_of
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Choice, Real
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

SMOOTHING = {"smoothing": Real(2, 100, 10, log=True)}
_MOST_KEYS, _MOST_CELLS = 30, 1_000_000
# Of the target's spread.
_STEP = 0.11
# Trees tell so few levels apart by themselves.
_FEW_LEVELS, _FEW_NUMBERS = 6, 30


@stored("target means")
@dataclass(frozen=True)
class TargetMeans:
    """`table` has a row for each of the `cells`, and a last one for any other: the means, and the log of the count.

    Both are rounded. Or a tree would tell the folds apart by them, and learn that a fold's own rows lie the other way.
    """

    tuples: list[tuple[Key, ...]]
    cells: Lookup
    table: np.ndarray

    @classmethod
    def of(cls, tuples: list[tuple[Key, ...]], train: Examples, job: Job) -> "TargetMeans":
        statistics, weights = job.problem.statistics(train.target), train.weights_or_ones
        lookup = Lookup.of_commonest(cells := cells_of(train.features, tuples).T, _MOST_CELLS)
        positions = lookup.positions(cells).ravel() + 1

        def total(values: np.ndarray) -> np.ndarray:
            return np.append(np.bincount(positions, np.tile(values, len(tuples)), len(lookup) + 1)[1:], 0)

        prior, smoothing = np.average(statistics, axis=0, weights=weights), float(job.parameters["smoothing"])
        counts, sums = total(weights), np.column_stack([total(weights * each) for each in statistics.T])
        means = (sums + smoothing * prior) / (counts[:, None] + smoothing)
        # A power of 2, so that all folds are likely to have the same.
        spreads = statistics.std(axis=0).clip(1e-3)
        steps = 2 ** np.round(np.log2(_STEP * np.minimum(spreads, 2 * spreads**2)))
        # As a share of the rows, so that folds of different sizes agree.
        shares = np.round(np.log2((counts + 1) / weights.sum()))
        shares[-1] = -np.log2(_MOST_CELLS)
        return cls(tuples, lookup, np.column_stack([np.round(means / steps) * steps, shares]).astype(np.float32))

    @classmethod
    def mean_of(cls, folds: Sequence["TargetMeans"]) -> "TargetMeans":
        """One table that gives what those of the folds do together."""
        cells = Lookup(np.unique(np.concatenate([fold.cells.hashes for fold in folds])))
        tables = [fold.table[np.append(fold.cells.positions(cells.hashes), -1)] for fold in folds]
        return cls(folds[0].tuples, cells, np.mean(tables, axis=0, dtype=float))

    @property
    def names(self) -> list[str]:
        return [f"mean target and count by {name_of(keys)}" for keys in self.tuples]

    def output(self, features: Features) -> np.ndarray:
        return (
            self.table[self.cells.positions(cells_of(features, self.tuples))].reshape(len(features), -1).astype(float)
        )


def fit_target_means(job: Job) -> Fits:
    assert job.all_training
    tuples: list[tuple[Key, ...]] = [
        (key,) for key in _worth_a_mean(keys_of(job.all_training()), bool(job.parameters["numbers"]))
    ]
    return job.fit_each(lambda train: TargetMeans.of(tuples, train, job) if tuples else NothingMade())


def _worth_a_mean(keys: list[Key], with_numbers: bool) -> list[Key]:
    levels = [key for key in keys if key.kind == "level"]
    others = [key for key in keys if key.kind == "moment" or (key.kind == "number" and with_numbers)]
    chosen = [key for key in levels if key.groups > _FEW_LEVELS] + [key for key in others if key.groups > _FEW_NUMBERS]
    return (chosen or levels)[:_MOST_KEYS]


def _has_groups(block: Block) -> bool:
    return block.has_levels or block.kind == "moment"


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    fine = sum(_has_groups(each) and not 0 < each.indicators <= _FEW_LEVELS for each in blocks)
    keys = min(fine + parameters["numbers"] * sum(each.kind == "number" for each in blocks) // 3 + 1, _MOST_KEYS)
    return CostEstimate(3e-7 * keys + 1e-8 * sum(each.width for each in blocks), keys * min(outputs, 7))


TARGET_MEANS = Operator(
    "TargetMeans",
    "t",
    fit_target_means,
    SMOOTHING | {"numbers": Choice((False, True))},
    needs=(_has_groups,),
    makes=True,
    family="means",
    reads_target=True,
    forecast=_forecast,
)
