"""The mean of a number within a category, and how a row compares with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.keys import Key, cells_of, keys_of
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.operator import CostEstimate, Fits, Fitted, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

_MOST_KEYS, _MOST_NUMBERS, _MOST_GROUPS, _MOST_ROWS = 8, 20, 50_000, 100_000
_FEWEST_IN_A_GROUP, _FEW_VALUES = 3, 4
# A number that its group all but settles has nothing to compare.
_MOST_EXPLAINED = 0.98


@stored("aggregate")
@dataclass(frozen=True)
class Aggregate:
    """`means` has one for each of the `groups`, and a last one for any other."""

    key: Key
    number: str
    groups: Lookup
    means: np.ndarray
    is_positive: bool

    def compared(self, numbers: np.ndarray, means: np.ndarray) -> list[np.ndarray]:
        return [means, numbers / means if self.is_positive else numbers - means]


@stored("aggregates")
@dataclass(frozen=True)
class Aggregates:
    aggregates: list[Aggregate]

    @property
    def names(self) -> list[str]:
        return [f"{each.number!r} against its mean by {each.key.name}" for each in self.aggregates]

    def output(self, features: Features) -> np.ndarray:
        lookups, columns = {each.key: each.groups for each in self.aggregates}, []
        positions = {key: groups.positions(cells_of(features, [(key,)])[:, 0]) for key, groups in lookups.items()}
        for each in self.aggregates:
            columns += each.compared(features.numbers(each.number), each.means[positions[each.key]])
        return np.column_stack(columns).clip(-LARGEST, LARGEST)


def fit_aggregates(job: Job) -> Fits:
    """It takes the pairs in which the groups differ most, with no look at the target."""

    def fit(train: Examples) -> Fitted:
        features = train.features.thinned_to(_MOST_ROWS)
        keys = [key for key in keys_of(features) if key.kind != "number" and key.groups * 4 < len(features)]
        numbers = {name: features.numbers(name) for name in features.names("number")[: 5 * _MOST_NUMBERS]}
        measured = [name for name, values in numbers.items() if len(pd.unique(values)) > _FEW_VALUES][:_MOST_NUMBERS]
        rated = [each for key in keys[:_MOST_KEYS] for each in _rated(key, measured, features)]
        best = sorted((each for each in rated if each[0] < _MOST_EXPLAINED), key=lambda each: -each[0])
        chosen = [aggregate for _, aggregate in best[: int(job.parameters["pairs"])]]
        return Aggregates(chosen) if chosen else NothingMade()

    return job.fit_each(fit)


def _rated(key: Key, numbers: list[str], features: Features) -> list[tuple[float, Aggregate]]:
    """Each with the share of the number's variance that lies between the groups."""
    groups = Lookup.of_commonest(cells := cells_of(features, [(key,)])[:, 0], _MOST_GROUPS, _FEWEST_IN_A_GROUP)
    positions, rated = groups.positions(cells), []
    counts = np.append(np.bincount(positions + 1, minlength=len(groups) + 1)[1:], 0)
    for name in numbers:
        values = features.numbers(name)
        sums = np.append(np.bincount(positions + 1, values, len(groups) + 1)[1:], 0)
        means = (sums + values.mean()) / (counts + 1)
        explained = 1 - (values - means[positions]).var() / (values.var() or 1) - len(groups) / len(values)
        rated.append((explained, Aggregate(key, name, groups, means, bool(values.min() >= 0 < means.min()))))
    return rated


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(4e-6 + 2e-7 * parameters["pairs"], 2 * parameters["pairs"])


AGGREGATES = Operator(
    "Aggregates",
    "t",
    fit_aggregates,
    {"pairs": Integer(3, 40, 10, log=True)},
    needs=(lambda block: block.has_levels or block.kind == "moment", lambda block: block.kind == "number"),
    makes=True,
    family="aggregates",
    forecast=_forecast,
)
