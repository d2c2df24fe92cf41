"""The keys by which rows are put into groups: a category, a number, a rounded number or a part of a date."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import reduce
from itertools import chain, groupby
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.fitted import PredictionTime
from piper_automl.operators.generators.lookup import hashed, mixed
from piper_automl.operators.graph_features import AnyFeatures, GraphFeatures
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import bits_of
from piper_automl.utils.stored_types import stored

HOUR = 3600
DAY = 24 * HOUR
# These two bound the time that finding the keys takes on a long or a wide table.
_SAMPLE_ROWS = 20_000
_MOST_NUMBERS = 100
# A bin's edge moves this share of the way to the next value. That hides the row's value, and parts new rows alike.
_NUDGE = 0.06


class KeyKind(StrEnum):
    """Model files hold the values as plain text, so compare them with `==`."""

    CATEGORY = "level"
    NUMBER = "number"
    DATE = "moment"


# A key with more groups than this share of the rows is an id, or a measured number. Its rows would seldom meet.
_MOST_DISTINCT = {KeyKind.CATEGORY.value: 0.95, KeyKind.DATE.value: 0.95, KeyKind.NUMBER.value: 0.3}


@stored("key")
@dataclass(frozen=True)
class Key:
    """It reads the `column` as its `kind` says, and parts the training rows into so many `groups`.

    A number is put into the bins between the `marks`, if there are any. A date is counted in steps of so many
    `seconds`, which begin again after a `cycle` of them.
    """

    name: str
    column: str
    kind: str
    marks: tuple[float, ...] = ()
    seconds: int = DAY
    cycle: int = 0
    groups: int = field(default=0, compare=False)

    @classmethod
    def of_category(cls, column: str) -> "Key":
        return cls(repr(column), column, KeyKind.CATEGORY.value)

    def hashes(self, features: AnyFeatures) -> Any:
        return hashed(self.bits(features))

    def bits(self, features: AnyFeatures) -> Any:
        return self.groups_of(features) if isinstance(features, Features) else self._groups_in_onnx(features)

    def groups_of(self, features: Features) -> np.ndarray:
        """For each row, return 64 bits that its group has to itself."""
        if self.kind == KeyKind.CATEGORY:
            return features.values(self.column).view(np.uint64)
        if self.kind == KeyKind.DATE:
            return self._steps(features.values(self.column)).view(np.uint64)
        numbers = features.numbers(self.column) + 0.0  # This turns -0.0 into 0.0.
        return (np.searchsorted(self.marks, numbers) if self.marks else numbers).view(np.uint64)

    def _groups_in_onnx(self, features: GraphFeatures) -> Any:
        if self.kind == KeyKind.CATEGORY:
            return features.values(self.column)
        if self.kind == KeyKind.DATE:
            return self._steps(features.values(self.column))
        numbers = features.numbers(self.column)
        return (numbers[:, None] > np.array(self.marks)).cast(np.int64).sum(axis=1) if self.marks else bits_of(numbers)

    def _steps(self, seconds: Any) -> Any:
        steps = np.floor(np.where(np.isnan(seconds), -1, seconds) / self.seconds)
        return (steps % self.cycle if self.cycle else steps).astype(np.int64)


def can_be_key(block: Block) -> bool:
    return block.has_categories or block.kind in (Kind.DATE, Kind.NUMBER)


def keys_of(features: Features, bins: int = 0) -> list[Key]:
    """Find the keys that part the rows and under which some rows meet, with the finest first.

    A number of many values is also taken in so many `bins`.
    """
    sample = features.thinned_to(_SAMPLE_ROWS)
    keys = [Key.of_category(block.name) for block in features.blocks if block.has_categories]
    for name in features.names(Kind.DATE):
        day = Key(f"the day of {name!r}", name, KeyKind.DATE.value)
        keys.append(day)
        keys.append(replace(day, name=f"the weekday of {name!r}", cycle=7))
        keys.append(replace(day, name=f"the hour of {name!r}", seconds=HOUR, cycle=24))
    for name in features.names(Kind.NUMBER)[:_MOST_NUMBERS]:
        exact = Key(repr(name), name, KeyKind.NUMBER.value)
        keys.append(exact)
        if bins and len(pd.unique(sample.numbers(name))) > 2 * bins:
            keys.append(replace(exact, name=f"{name!r} rounded", marks=_bin_edges(sample.numbers(name), bins)))
    useful = []
    for key in keys:
        # Ids that repeat in a large table seldom do so in a sample of it.
        rows = features if key.kind == KeyKind.CATEGORY else sample
        groups = len(pd.unique(key.groups_of(rows)))
        if 1 < groups <= _MOST_DISTINCT[key.kind] * len(rows):
            useful.append(replace(key, groups=groups))
    return sorted(useful, key=lambda key: -key.groups)


def _bin_edges(numbers: np.ndarray, bins: int) -> tuple[float, ...]:
    """They are quantiles, but one that is a single row's own value moves a little towards the next value."""
    shares = np.arange(1, bins) / bins
    ordered = np.sort(numbers)
    edges = np.quantile(ordered, shares)
    nearest = np.round(shares * (len(numbers) - 1)).astype(int).clip(1, len(numbers) - 2)
    before, own, after = (ordered[nearest + step] for step in (-1, 0, 1))
    is_of_one_row = (edges.astype(np.float32) == own.astype(np.float32)) & (before < own) & (own < after)
    edges = np.where(is_of_one_row, own + (after - own) * _NUDGE, edges)
    return tuple(np.unique(edges.astype(np.float32)).tolist())


def group_hashes(features: AnyFeatures, tuples: Sequence[Sequence[Key]]) -> Any:
    """For each row and each tuple of keys, return a hash that no other tuple or group is likely to have.

    Neighbouring tuples of one length are hashed together, so that hundreds take hardly more calls than one.
    """
    if not tuples:
        return np.empty(0, np.uint64)
    places = {key: place for place, key in enumerate(dict.fromkeys(chain.from_iterable(tuples)))}
    by_key = hashed(np.column_stack([key.bits(features) for key in places]))
    parts = []
    for _, alike in groupby(enumerate(tuples, start=1), key=lambda each: len(each[1])):
        numbers, *columns = np.array([[number, *map(places.__getitem__, keys)] for number, keys in alike]).T
        parts.append(reduce(mixed, (by_key[:, each] for each in columns), numbers.astype(np.uint64)))
    return np.hstack(parts)


def hashes_of_each(features: Features, tuples: Sequence[Sequence[Key]]) -> Iterator[np.ndarray]:
    """Yield the columns of `group_hashes` one at a time, which takes far less memory."""
    by_key = {key: key.hashes(features) for key in dict.fromkeys(chain.from_iterable(tuples))}
    for number, keys in enumerate(tuples, start=1):
        yield reduce(mixed, map(by_key.__getitem__, keys), np.array([number], np.uint64))


def time_to_look_up(tuples: Sequence[Sequence[Key]]) -> PredictionTime:
    """Estimate the time to find the groups of some rows."""
    keys = len(set(chain.from_iterable(tuples)))
    return PredictionTime(100 + 6 * keys + 1.5 * len(tuples), 0.05 * keys + 0.07 * len(tuples))


def name_of(keys: Sequence[Key]) -> str:
    return " and ".join(key.name for key in keys)
