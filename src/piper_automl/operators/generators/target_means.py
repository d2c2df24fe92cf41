"""The mean of the target among the rows of each category, and how many those rows are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.generators.keys import (
    Key,
    KeyKind,
    group_hashes,
    hashes_of_each,
    keys_of,
    name_of,
    time_to_look_up,
)
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.screen import Screen
from piper_automl.operators.graph_features import AnyFeatures
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Choice, Real
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import flattened, look_up
from piper_automl.utils.stored_types import stored

SMOOTHING = {"smoothing": Real(2, 100, 10, log=True)}
# These two bound the width of the output and the size of the model.
_MOST_KEYS = 30
_MOST_GROUPS = 1_000_000
# The means are rounded to about this share of the target's spread, so that most are the same in all folds.
_STEP = 0.11
# Trees tell so few categories, or values of a number, apart by themselves.
_FEW_CATEGORIES = 6
_FEW_VALUES = 30


@stored("target means")
@dataclass(frozen=True)
class TargetMeans(FittedOperator):
    """Each of the `tuples` of keys parts the rows into groups, and `cells` finds the groups that were seen.

    `table` has a row for each of those and a last one for any other, with the means and the logarithm of the count.
    Both are rounded. Otherwise a tree would tell the folds apart by them, and learn that a fold's own rows lie the
    other way.
    """

    tuples: list[tuple[Key, ...]]
    cells: Lookup
    table: np.ndarray

    @classmethod
    def of(cls, tuples: list[tuple[Key, ...]], train: Examples, job: Job) -> "TargetMeans":
        statistics = job.problem.statistics(train.target)
        weights = train.weights_or_ones
        summed = [weights, *(weights * each for each in statistics.T)]
        hashes = []
        totals = []
        for of_rows in hashes_of_each(train.features, tuples):
            groups, positions = Lookup.with_positions(of_rows, _MOST_GROUPS)
            hashes.append(groups.hashes)
            totals.append(np.column_stack([np.bincount(positions + 1, each)[1:] for each in summed]))
        all_totals = np.vstack(totals)
        kept = np.argsort(-all_totals[:, 0], kind="stable")[:_MOST_GROUPS]
        # The last row, which is for any other group, has no training rows.
        counts, sums = np.hsplit(np.vstack([all_totals[kept], np.zeros(len(summed))]), [1])

        smoothing = job.parameters["smoothing"]
        prior = np.average(statistics, axis=0, weights=weights)
        means = (sums + smoothing * prior) / (counts + smoothing)
        # A step is a power of 2, so that all folds are likely to have the same.
        spreads = statistics.std(axis=0).clip(1e-3)
        steps = 2 ** np.round(np.log2(_STEP * np.minimum(spreads, 2 * spreads**2)))
        # A count is a share of the rows, so that folds of different sizes agree.
        shares = np.round(np.log2((counts + 1) / weights.sum()))
        shares[-1] = -np.log2(_MOST_GROUPS)
        table = np.column_stack([np.round(means / steps) * steps, shares]).astype(np.float32)
        return cls(tuples, Lookup(np.concatenate(hashes)[kept]), table)

    @property
    def names(self) -> list[str]:
        return [f"mean target and count by {name_of(keys)}" for keys in self.tuples]

    def output(self, features: AnyFeatures) -> Any:
        return flattened(look_up(self.table, self.cells.positions(group_hashes(features, self.tuples))))

    onnx = output

    def prediction_time(self, features: Features) -> PredictionTime:
        return time_to_look_up(self.tuples)

    @classmethod
    def merged(cls, fold_models: list[Any]) -> list[Any]:
        tuples = fold_models[0].tuples
        if not all(isinstance(each, cls) and each.tuples == tuples for each in fold_models):
            return fold_models
        groups = Lookup(np.unique(np.concatenate([each.cells.hashes for each in fold_models])))
        tables = [each.table[np.append(each.cells.positions(groups.hashes), -1)] for each in fold_models]
        return [cls(tuples, groups, np.mean(tables, axis=0, dtype=float))]


def fit_target_means(job: Job) -> Fits:
    assert job.all_training
    keys = _worth_a_mean(keys_of(job.all_training()), with_numbers=job.parameters["numbers"])
    return job.fit_each(lambda train: TargetMeans.of([(key,) for key in keys], train, job) if keys else PassThrough())


def groupings_to_probe(screen: Screen) -> Iterator[np.ndarray]:
    """Group the rows of a probe by each category and by each part of a date, with the finest first."""
    (features,) = screen.parts
    keys = [key for key in keys_of(features) if key.kind != KeyKind.NUMBER]
    return (key.hashes(features) for key in keys[:_MOST_KEYS])


def _probe(job: Job, screen: Screen) -> float:
    return screen.probe_of_groupings(groupings_to_probe(screen))


def _worth_a_mean(keys: list[Key], with_numbers: bool) -> list[Key]:
    categories = [key for key in keys if key.kind == KeyKind.CATEGORY]
    others = [key for key in keys if key.kind == KeyKind.DATE or (key.kind == KeyKind.NUMBER and with_numbers)]
    chosen = [key for key in categories if key.groups > _FEW_CATEGORIES]
    chosen += [key for key in others if key.groups > _FEW_VALUES]
    return (chosen or categories)[:_MOST_KEYS]


def has_groups(block: Block) -> bool:
    return block.has_categories or block.kind == Kind.DATE


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    fine = sum(has_groups(each) and not 0 < each.indicators <= _FEW_CATEGORIES for each in blocks)
    numbers = sum(each.kind == Kind.NUMBER for each in blocks) if parameters["numbers"] else 0
    keys = min(fine + numbers // 3 + 1, _MOST_KEYS)
    return CostEstimate(3e-7 * keys + 1e-8 * sum(each.width for each in blocks), keys * min(outputs, 7))


TARGET_MEANS = Operator(
    "TargetMeans",
    "t",
    fit_target_means,
    SMOOTHING | {"numbers": Choice((False, True))},
    needs=(has_groups,),
    family="means",
    cost=_cost,
    is_generator=True,
    probe=_probe,
    reads_target=True,
)
