"""Makers in ONNX. Their tables are looked up by hashes, which the graph computes as they were at fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from piper_automl.operators.generators import dates, indicators
from piper_automl.operators.generators.aggregates import Aggregates
from piper_automl.operators.generators.keys import Key
from piper_automl.operators.generators.lookup import Lookup, hashed, mixed
from piper_automl.operators.generators.target_means import TargetMeans
from piper_automl.serving.onnx.dates import share_of_period
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Features

_BIAS, _BITS_OF_A_FRACTION = 1023, 52


@dataclass(frozen=True)
class SparseRows:
    """Each row has the same number of entries, in the `columns` of a matrix of some `width`. A column of -1 is none."""

    columns: Any
    values: Any
    width: int

    def __matmul__(self, weights: np.ndarray) -> Any:
        padded = np.vstack([weights, np.zeros(weights.shape[1])])
        return (self.columns.rows_of(padded) * self.values[:, :, None]).sum(axis=1)


def positions_in(lookup: Lookup, features: Features, tuples: Sequence[Sequence[Key]]) -> Any:
    hashes = {key: hashed(_groups(key, features)) for keys in tuples for key in keys}
    firsts = np.arange(1, len(tuples) + 1, dtype=np.uint64)
    cells: Any = np.hstack(
        [reduce(mixed, [hashes[key] for key in keys], firsts[place : place + 1]) for place, keys in enumerate(tuples)]
    )
    # An empty list is no attribute, so there is always one key more, which stands for nothing.
    keys, found = [*lookup.hashes.view(np.int64).tolist(), 0], [*range(len(lookup)), -1]
    return cells.through("LabelEncoder", keys_int64s=keys, values_int64s=found, default_int64=-1)


def target_means(model: TargetMeans, features: Features) -> Any:
    return positions_in(model.cells, features, model.tuples).rows_of(model.table).flattened()


def aggregates(model: Aggregates, features: Features) -> Any:
    columns = []
    for each in model.aggregates:
        means = positions_in(each.groups, features, [(each.key,)])[:, 0].rows_of(each.means)
        columns += each.compared(features.numbers(each.number), means)
    return np.hstack(columns).clip(-LARGEST, LARGEST)


def made_from_dates(model: dates.Dates, features: Features) -> Any:
    made = dates.made_from({name: features.values(name) for name in model.columns}, share_of_period)
    columns = np.hstack([made[name] for name in model.fills])
    return np.where(np.isnan(columns), list(model.fills.values()), columns)


def sparse_indicators(model: indicators.Indicators, features: Features) -> list[SparseRows]:
    positions: Any = positions_in(model.cells, features, model.tuples)
    parts = [SparseRows(positions, positions.graph.constant(model.strengths[None], float), len(model.cells))]
    if count := len(model.numbers):
        scaled = model.scaled(np.hstack([features.numbers(name) for name in model.numbers]))
        parts.append(SparseRows(positions.positions(np.arange(count)[None]), scaled, count))
    return parts


def _groups(key: Key, features: Features) -> Any:
    if key.kind == "level":
        return features.values(key.column)
    if key.kind == "moment":
        return key.steps(features.values(key.column)).astype(np.int64)
    numbers: Any = features.numbers(key.column)
    return (numbers[:, None] > np.array(key.marks)).cast(np.int64).sum(axis=1) if key.marks else _bits(numbers)


def _bits(numbers: Any) -> Any:
    """Those of a double, which ONNX cannot view as a whole number. The logarithm may miss the exponent by 1."""
    powers, size = 2.0 ** np.arange(-_BIAS, _BIAS + 1), np.maximum(abs(numbers), 2.0 ** (2 - _BIAS))
    exponent = (np.floor(np.log(size) / math.log(2)) + _BIAS).cast(np.int64)
    rough = size / exponent.rows_of(powers)
    exponent = exponent + (rough >= 2).cast(np.int64) - (rough < 1).cast(np.int64)
    fraction = ((size / exponent.rows_of(powers) - 1) * 2.0**_BITS_OF_A_FRACTION).cast(np.int64)
    sign = (numbers < 0).cast(np.int64) * -(2**63)
    return np.where(numbers == 0, 0, sign + exponent * 2**_BITS_OF_A_FRACTION + fraction)
