"""The mean of a number within a category, and how a row compares with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.generators.keys import Key, KeyKind, group_hashes, keys_of
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.screen import probe_of_output
from piper_automl.operators.generators.target_means import has_groups
from piper_automl.operators.graph_features import AnyFeatures
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import look_up
from piper_automl.utils.stored_types import stored

# These bound the time of a fit and the size of the model.
_MOST_KEYS = 8
_MOST_NUMBERS = 20
_MOST_GROUPS = 50_000
_MOST_ROWS = 100_000
# The mean of fewer rows says little, and would give their values away.
_FEWEST_IN_A_GROUP = 3
# A number with so few values is a code or a flag, and no measurement.
_FEW_VALUES = 4
# A number that its group all but settles has nothing to compare.
_MOST_EXPLAINED = 0.98


@stored("aggregate")
@dataclass(frozen=True)
class Aggregate:
    """`means` has the number's mean in each of the key's `groups`, and a last one for any other group."""

    key: Key
    number: str
    groups: Lookup
    means: np.ndarray
    is_positive: bool


@stored("aggregates")
@dataclass(frozen=True)
class Aggregates(FittedOperator):
    aggregates: list[Aggregate]

    @property
    def names(self) -> list[str]:
        return [f"{each.number!r} against its mean by {each.key.name}" for each in self.aggregates]

    def output(self, features: AnyFeatures) -> Any:
        lookups = {each.key: each.groups for each in self.aggregates}
        positions = {key: groups.positions(group_hashes(features, [(key,)]))[:, 0] for key, groups in lookups.items()}
        columns = []
        for each in self.aggregates:
            numbers = features.numbers(each.number)
            means = look_up(each.means, positions[each.key])
            columns += [means, numbers / means if each.is_positive else numbers - means]
        return np.column_stack(columns).clip(-LARGEST, LARGEST)

    onnx = output

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(100 + 15 * len(self.aggregates), 0.1 * len(self.aggregates))


def fit_aggregates(job: Job) -> Fits:
    """Take the pairs of a key and a number in which the groups differ most, with no look at the target."""

    def fit(train: Examples) -> FittedOperator:
        features = train.features.thinned_to(_MOST_ROWS)
        keys = [key for key in keys_of(features) if key.kind != KeyKind.NUMBER and key.groups * 4 < len(features)]
        names = features.names(Kind.NUMBER)[: 5 * _MOST_NUMBERS]
        measured = [name for name in names if len(pd.unique(features.numbers(name))) > _FEW_VALUES]
        numbers = {name: np.ascontiguousarray(features.numbers(name)) for name in measured[:_MOST_NUMBERS]}
        rated = [each for key in keys[:_MOST_KEYS] for each in _rated(key, numbers, features)]
        rated.sort(key=lambda each: -each[0])
        chosen = [aggregate for explained, aggregate in rated if explained < _MOST_EXPLAINED]
        return Aggregates(chosen[: job.parameters["pairs"]]) if chosen else PassThrough()

    return job.fit_each(fit)


def _rated(key: Key, numbers: dict[str, np.ndarray], features: Features) -> Iterator[tuple[float, Aggregate]]:
    """Yield each number's aggregate, after the share of its variance that lies between the groups."""
    hashes = group_hashes(features, [(key,)])[:, 0]
    groups, positions = Lookup.with_positions(hashes, _MOST_GROUPS, _FEWEST_IN_A_GROUP)
    counts = np.append(np.bincount(positions + 1, minlength=len(groups) + 1)[1:], 0)
    for name, values in numbers.items():
        sums = np.append(np.bincount(positions + 1, values, len(groups) + 1)[1:], 0)
        means = (sums + values.mean()) / (counts + 1)
        explained = 1 - (values - means[positions]).var() / (values.var() or 1) - len(groups) / len(values)
        yield explained, Aggregate(key, name, groups, means, is_positive=bool(values.min() >= 0 and means.min() > 0))


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(4e-6 + 2e-7 * parameters["pairs"], 2 * parameters["pairs"])


AGGREGATES = Operator(
    "Aggregates",
    "t",
    fit_aggregates,
    {"pairs": Integer(3, 40, 10, log=True)},
    needs=(has_groups, lambda block: block.kind == Kind.NUMBER),
    family="aggregates",
    cost=_cost,
    is_generator=True,
    probe=probe_of_output(fit_aggregates),
)
