"""The whole table as sparse columns for a linear model: one for every category, day and bin of a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.generators.keys import (
    Key,
    KeyKind,
    can_be_key,
    group_hashes,
    hashes_of_each,
    keys_of,
    name_of,
    time_to_look_up,
)
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.graph_features import GraphFeatures, SparseRows
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer, Real
from piper_automl.tables.features import Block, Features, Kind, sparse_rows
from piper_automl.utils.stored_types import stored

# These two bound the entries of a row and the width of the output, and so the time of the linear model.
_MOST_KEYS = 100
_MOST_INDICATORS = 200_000
# This bounds the memory of a fit, at 8 bytes for each row and tuple of keys.
_HASHES_TO_LEARN_FROM = 20_000_000
# With so many bins a linear model can follow a curve, and each bin keeps many rows.
_BINS = 12
# A number is clipped at so many standard deviations, so that an outlier cannot decide a prediction alone.
_FARTHEST = 20
# A pair's effect is likely to be this share of a single column's.
_STRENGTH_OF_PAIRS = 0.35


@stored("indicators")
@dataclass(frozen=True)
class Indicators(FittedOperator):
    """Each of the `tuples` of keys parts the rows into groups, and each group in `cells` has an indicator.

    An indicator's value is its tuple's strength: the smaller that is, the more a linear model shrinks its effect. The
    `numbers` follow as columns of their own, standardized by their centres and spreads.
    """

    tuples: list[tuple[Key, ...]]
    strengths: np.ndarray
    cells: Lookup
    numbers: dict[str, tuple[float, float]]

    @property
    def names(self) -> list[str]:
        return [f"each value of {name_of(keys)}" for keys in self.tuples]

    def output(self, features: Features) -> Any:
        positions = self.cells.positions(group_hashes(features, self.tuples))
        scaled = self._scaled(np.reshape([features.numbers(name) for name in self.numbers], (-1, len(features))).T)
        columns = np.hstack([positions, np.where(scaled == 0, -1, len(self.cells) + np.arange(len(self.numbers)))])
        values = np.hstack([np.broadcast_to(self.strengths, positions.shape), scaled])
        is_entry = columns >= 0
        ends = np.zeros(len(features) + 1, np.int32)
        ends[1:] = is_entry.sum(axis=1).cumsum()
        width = len(self.cells) + len(self.numbers)
        return sparse_rows(values[is_entry], columns[is_entry].astype(np.int32), ends, width)

    def onnx(self, features: GraphFeatures) -> list[SparseRows]:
        positions = self.cells.positions(group_hashes(features, self.tuples))
        parts = [SparseRows(positions, positions.graph.constant(self.strengths[None], float), len(self.cells))]
        if self.numbers:
            scaled = self._scaled(np.hstack([features.numbers(name) for name in self.numbers]))
            parts.append(SparseRows(positions.indices([range(len(self.numbers))]), scaled, len(self.numbers)))
        return parts

    def prediction_time(self, features: Features) -> PredictionTime:
        per_call, per_row = time_to_look_up(self.tuples)
        return PredictionTime(100 + per_call, per_row)

    def _scaled(self, numbers: Any) -> Any:
        centres, spreads = np.reshape(list(self.numbers.values()), (-1, 2)).T
        return ((numbers - centres) / spreads).clip(-_FARTHEST, _FARTHEST).astype(np.float32)


def fit_indicators(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        features = train.features
        keys = _keys_to_indicate(features)
        if not keys:
            return PassThrough()
        pairs = [pair for pair in combinations(keys, 2) if pair[0].groups * pair[1].groups < len(train)]
        chosen = np.random.default_rng(job.seed).permutation(len(pairs))[: job.parameters["pairs"]]
        tuples: list[tuple[Key, ...]] = [*((key,) for key in keys), *(pairs[place] for place in chosen)]
        strengths = [job.parameters["strength"] * _STRENGTH_OF_PAIRS ** (len(each) - 1) for each in tuples]
        numbers = {name: features.numbers(name) for name in list(features.places(Kind.NUMBER, Kind.DATE))[:_MOST_KEYS]}
        spreads = {name: (float(each.mean()), float(each.std()) or 1) for name, each in numbers.items()}
        sample = features.thinned_to(_HASHES_TO_LEARN_FROM // len(tuples))
        groups = Lookup.of_commonest(np.array(list(hashes_of_each(sample, tuples))), _MOST_INDICATORS)
        return Indicators(tuples, np.array(strengths, np.float32), groups, spreads)

    return job.fit_each(fit)


def _keys_to_indicate(features: Features) -> list[Key]:
    """A number that has bins is taken by those alone. Categories are the last to be left out."""
    keys = keys_of(features, _BINS)
    with_bins = {key.column for key in keys if key.marks}
    keys = [key for key in keys if key.marks or key.column not in with_bins]
    return sorted(keys, key=lambda key: key.kind != KeyKind.CATEGORY)[:_MOST_KEYS]


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    keys = min(len(blocks), _MOST_KEYS)
    entries = 1.5 * keys + min(parameters["pairs"], keys * (keys - 1) // 2)
    return CostEstimate(2e-7 * entries, entries=entries)


INDICATORS = Operator(
    "Indicators",
    "t",
    fit_indicators,
    {"strength": Real(0.1, 2, 0.4, log=True), "pairs": Integer(0, 200, 0)},
    needs=(can_be_key,),
    family="indicators",
    cost=_cost,
    is_generator=True,
    weighs_each_category=True,
)
