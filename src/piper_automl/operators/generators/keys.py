"""The ways to put rows into groups: by a level, a number, a rounded number or a part of a date."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from piper_automl.operators.generators.lookup import hashed, mixed
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

HOUR, DAY = 3600, 86400
_ROWS_TO_LOOK_AT = 20_000
_MOST_NUMBERS = 100
# Of the way from one row's value to the next: enough to hide the value, while new rows fall as they would have.
_NUDGE = 0.06
_CELLS_AT_ONCE = 30_000
# The share of the rows that may have groups of their own.
_MOST_DISTINCT = {"level": 0.95, "moment": 0.95, "number": 0.3}


@stored("key")
@dataclass(frozen=True)
class Key:
    """It reads the `column` as its `kind` says. A number is rounded to the nearest of the `marks`, if there are any.

    A moment is counted in steps of so many `seconds`, which begin again after a `cycle` of them.
    """

    name: str
    column: str
    kind: Literal["level", "number", "moment"]
    marks: tuple[float, ...] = ()
    seconds: int = DAY
    cycle: int = 0
    groups: int = field(default=0, compare=False)

    def hashes(self, features: Features) -> np.ndarray:
        return hashed(self.groups_of(features))

    def groups_of(self, features: Features) -> np.ndarray:
        """For each row, 64 bits that its group has to itself."""
        if self.kind == "level":
            return features.values(self.column).view(np.uint64)
        if self.kind == "moment":
            return self.steps(features.values(self.column)).astype(np.int64).view(np.uint64)
        numbers = features.numbers(self.column) + 0.0
        return (np.searchsorted(self.marks, numbers) if self.marks else numbers).view(np.uint64)

    def steps(self, seconds: np.ndarray) -> np.ndarray:
        steps = np.floor(np.where(np.isnan(seconds), -1, seconds) / self.seconds)
        return steps % self.cycle if self.cycle else steps


def can_be_key(block: Block) -> bool:
    return block.has_levels or block.kind in ("moment", "number")


def keys_of(features: Features, bins: int = 0) -> list[Key]:
    """Those that part the rows and under which some rows meet, the finest first.

    Numbers of many values are also taken in so many `bins`.
    """
    some = features.thinned_to(_ROWS_TO_LOOK_AT)
    keys = [Key(repr(each.name), each.name, "level") for each in features.blocks if each.has_levels]
    for name in features.names("moment"):
        keys.append(Key(f"the day of {name!r}", name, "moment"))
        keys.append(Key(f"the weekday of {name!r}", name, "moment", cycle=7))
        keys.append(Key(f"the hour of {name!r}", name, "moment", seconds=HOUR, cycle=24))
    for name in features.names("number")[:_MOST_NUMBERS]:
        keys.append(Key(repr(name), name, "number"))
        if bins and len(pd.unique(numbers := some.numbers(name))) > 2 * bins:
            marks = _marks(numbers, bins)
            keys.append(Key(f"{name!r} rounded", name, "number", tuple(marks.tolist())))
    useful = []
    for key in keys:
        # Ids that repeat in a large table seldom do in a sample of it.
        seen = features if key.kind == "level" else some
        if 1 < (groups := len(pd.unique(key.hashes(seen)))) <= _MOST_DISTINCT[key.kind] * len(seen):
            useful.append(replace(key, groups=groups))
    return sorted(useful, key=lambda key: -key.groups)


def _marks(numbers: np.ndarray, bins: int) -> np.ndarray:
    """Quantiles. One that is a single row's own value moves a little towards the next, which parts the rows alike."""
    ordered, marks = np.sort(numbers), np.quantile(numbers, np.arange(1, bins) / bins)
    nearest = np.round(np.arange(1, bins) / bins * (len(numbers) - 1)).astype(int).clip(1, len(numbers) - 2)
    before, own, after = (ordered[nearest + step] for step in (-1, 0, 1))
    is_one_rows = (marks.astype(np.float32) == own.astype(np.float32)) & (before < own) & (own < after)
    return np.unique(np.where(is_one_rows, own + (after - own) * _NUDGE, marks).astype(np.float32))


def cells_of(features: Features, tuples: Sequence[Sequence[Key]]) -> np.ndarray:
    """For each row and tuple of keys, a hash that no other tuple or group is likely to have."""
    places: dict[Key, int] = {}
    in_places = [[places.setdefault(key, len(places)) for key in keys] for keys in tuples]
    hashes, cells = (np.empty((count, len(features)), np.uint64) for count in (len(places), len(tuples)))
    for key, place in places.items():
        hashes[place] = key.groups_of(features)
    # A few rows go through all keys at once, and many rows through one at a time.
    step = max(_CELLS_AT_ONCE // max(len(features), 1), 1)
    for start in range(0, len(places), step):
        some = hashes[start : start + step]
        some[:] = hashed(some)
    for start in range(0, len(tuples), step):
        some, own = cells[start : start + step], in_places[start : start + step]
        some[:] = mixed(
            np.arange(start + 1, start + 1 + len(own), dtype=np.uint64)[:, None], hashes[[each[0] for each in own]]
        )
        for depth in range(1, max(map(len, own))):
            longer = [nth for nth, each in enumerate(own) if len(each) > depth]
            some[longer] = mixed(some[longer], hashes[[own[nth][depth] for nth in longer]])
    return cells.T


def name_of(keys: Sequence[Key]) -> str:
    return " and ".join(key.name for key in keys)
