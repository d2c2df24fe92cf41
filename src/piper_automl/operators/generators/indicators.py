"""The whole table as sparse columns for a linear model: one for every level, day and stretch of a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.keys import Key, can_be_key, cells_of, keys_of, name_of
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.operator import CostEstimate, Fits, Fitted, Job, Operator
from piper_automl.operators.ranges import Integer, Real
from piper_automl.tables.features import Block, Features, sparse_rows
from piper_automl.utils.stored_types import stored

_MOST_KEYS, _MOST_CELLS, _BINS = 100, 200_000, 12
_CELLS_TO_LEARN_FROM, _CELLS_AT_ONCE = 20_000_000, 4_000_000
_FARTHEST = 20
# A pair's effect is likely to be this share of a single column's.
_STRENGTH_OF_PAIRS = 0.35


@stored("indicators")
@dataclass(frozen=True)
class Indicators:
    """An indicator's value is its tuple's strength: the smaller that is, the more a linear model shrinks its effect.

    The `numbers` are there as they are too, with their centres and spreads.
    """

    tuples: list[tuple[Key, ...]]
    strengths: np.ndarray
    cells: Lookup
    numbers: dict[str, tuple[float, float]]

    @property
    def names(self) -> list[str]:
        return [f"each value of {name_of(keys)}" for keys in self.tuples]

    def output(self, features: Features) -> Any:
        if len(features) <= (rows := _CELLS_AT_ONCE // len(self.tuples)):
            return self._of_some(features)
        parts = [self._of_some(features.take(slice(start, start + rows))) for start in range(0, len(features), rows)]
        return sparse.vstack(parts, format="csr")

    def scaled(self, numbers: np.ndarray) -> np.ndarray:
        centres, spreads = np.reshape(list(self.numbers.values()), (-1, 2)).T
        return ((numbers - centres) / spreads).clip(-_FARTHEST, _FARTHEST).astype(np.float32)

    def _of_some(self, features: Features) -> Any:
        positions = self.cells.positions(cells_of(features, self.tuples))
        scaled = self.scaled(np.reshape([features.numbers(name) for name in self.numbers], (-1, len(features))).T)
        columns = np.hstack([positions, np.where(scaled == 0, -1, len(self.cells) + np.arange(len(self.numbers)))])
        values, is_known = np.hstack([np.broadcast_to(self.strengths, positions.shape), scaled]), columns >= 0
        ends, width = np.zeros(len(features) + 1, np.int32), len(self.cells) + len(self.numbers)
        ends[1:] = is_known.sum(axis=1).cumsum()
        return sparse_rows(values[is_known], columns[is_known].astype(np.int32), ends, width)


def fit_indicators(job: Job) -> Fits:
    def fit(train: Examples) -> Fitted:
        features, strength = train.features, float(job.parameters["strength"])
        if not (keys := keys_of(features, _BINS)):
            return NothingMade()
        rounded = {key.column for key in keys if key.marks}
        keys = [key for key in keys if key.kind != "number" or key.marks or key.column not in rounded]
        keys = sorted(keys, key=lambda key: key.kind != "level")[:_MOST_KEYS]
        pairs = [pair for pair in combinations(keys, 2) if pair[0].groups * pair[1].groups < len(train)]
        chosen = np.random.default_rng(job.seed).permutation(len(pairs))[: int(job.parameters["pairs"])]
        tuples: list[tuple[Key, ...]] = [*((key,) for key in keys), *(pairs[place] for place in chosen)]
        strengths = np.array([strength * _STRENGTH_OF_PAIRS ** (len(each) - 1) for each in tuples], np.float32)
        numbers = {name: features.numbers(name) for name in list(features.places("number", "moment"))[:_MOST_KEYS]}
        spreads = {name: (float(each.mean()), float(each.std()) or 1) for name, each in numbers.items()}
        some = features.take(np.arange(0, len(train), 1 + len(train) * len(tuples) // _CELLS_TO_LEARN_FROM))
        return Indicators(tuples, strengths, Lookup.of_commonest(cells_of(some, tuples).T, _MOST_CELLS), spreads)

    return job.fit_each(fit)


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    keys = min(len(blocks), _MOST_KEYS)
    entries = 1.5 * keys + min(parameters["pairs"], keys * (keys - 1) // 2)
    return CostEstimate(2e-7 * entries, entries=entries)


INDICATORS = Operator(
    "Indicators",
    "t",
    fit_indicators,
    {"strength": Real(0.1, 2, 0.4, log=True), "pairs": Integer(0, 200, 0)},
    needs=(can_be_key,),
    makes=True,
    family="indicators",
    forecast=_forecast,
)
