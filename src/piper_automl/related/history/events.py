"""The events that some rows can see, sorted by key and time, so that every window is a range of them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from piper_automl.related.history.database import Database, delay_of, earlier_by
from piper_automl.related.history.features import Condition, Field, Path, Source, Window
from piper_automl.related.history.ranges import Ranges
from piper_automl.related.history.values import EARLIEST, Labels, read_categories
from piper_automl.tables.cells import as_numbers

_Result = TypeVar("_Result")

# A cached array has a number for every event, so only the few that were last used are kept.
_CACHED_ARRAYS = 12
_CELLS_TO_LOOK_AT = 50_000


@dataclass(frozen=True, eq=False)
class Events:
    """Sorted events, and the rows that ask about them.

    The rows are sorted by key and time too, and `order` has their places among the rows as they were given. Each sees
    the events of its key that lie before its cutoff.

    `clock` has the times of all events in order. An event's sort key is its key times `len(clock) + 1`, plus its place
    in `clock`, so a binary search finds the first event of a key at or after a time. `positions` are the events' rows
    in their table.
    """

    database: Database
    source: Source
    order: np.ndarray
    row_keys: np.ndarray
    cutoffs: np.ndarray
    clock: np.ndarray
    sort_keys: np.ndarray
    times: np.ndarray
    positions: np.ndarray
    _arrays: OrderedDict[Hashable, Any] = field(default_factory=OrderedDict, init=False)
    _ranges: dict[Window, Ranges] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, database: Database, source: Source, rows: np.ndarray) -> "Events":
        """Only the events that one of these rows of the main table can see are read at all."""
        matches = database.matches(source)
        keys, cutoffs = matches.rows[rows], database.cutoffs(source, rows)
        order = np.lexsort((cutoffs, keys))
        last_cutoffs = np.full(matches.size, EARLIEST)
        np.maximum.at(last_cutoffs, keys, cutoffs)
        last_cutoffs[0] = EARLIEST
        positions = np.flatnonzero((last_cutoffs > EARLIEST)[matches.events])
        times = database.event_times(source, positions)
        visible = np.flatnonzero(times < last_cutoffs[matches.events[positions]])
        by_time = visible[np.argsort(times[visible], kind="stable")]
        clock, positions = times[by_time], positions[by_time]

        used, row_keys = np.unique(keys[order], return_inverse=True)
        dense_keys = np.zeros(matches.size, np.int64)
        dense_keys[used] = np.arange(len(used))
        sort_keys = np.sort(dense_keys[matches.events[positions]] * (len(clock) + 1) + np.arange(len(clock)))
        places = sort_keys % (len(clock) + 1)
        return cls(
            database, source, order, row_keys, cutoffs[order], clock, sort_keys, clock[places], positions[places]
        )

    def __len__(self) -> int:
        return len(self.positions)

    def where(self, condition: Condition | None) -> "Events":
        def narrow() -> Events:
            kept = np.flatnonzero(self.meets(condition))
            return replace(self, sort_keys=self.sort_keys[kept], times=self.times[kept], positions=self.positions[kept])

        return self if condition is None else self.cached(condition, narrow)

    def meets(self, condition: Condition | None) -> np.ndarray:
        """Return a mask of the events that meet the condition."""
        if condition is None:
            return np.ones(len(self), bool)
        if condition.field.kind == "number":
            compare = np.greater if condition.relation == "is above" else np.less
            return compare(self.numbers(condition.field), float(condition.value))
        codes, labels = self.categories(condition.field)
        return np.append(labels.matching(condition.value, as_word=condition.relation == "has"), False)[codes]

    def in_given_order(self, results: Any) -> Any:
        """Put a result for each of the sorted rows back in the order in which the rows were given."""
        return results[self._places]

    @cached_property
    def _places(self) -> np.ndarray:
        return np.argsort(self.order)

    @cached_property
    def edges(self) -> np.ndarray:
        """Where the events of each key begin, and last where they all end."""
        return np.searchsorted(self.sort_keys, np.arange(self.row_keys.max(initial=0) + 2) * (len(self.clock) + 1))

    @cached_property
    def keys(self) -> np.ndarray:
        return self.sort_keys // (len(self.clock) + 1)

    @cached_property
    def _is_new_time(self) -> np.ndarray:
        """Whether an event is the first of its key at its time."""
        is_new = np.ones(len(self) + 1, bool)
        is_new[1:-1] = self.times[1:] != self.times[:-1]
        is_new[self.edges] = True
        return is_new[:-1]

    @cached_property
    def time_starts(self) -> np.ndarray:
        return np.flatnonzero(self._is_new_time)

    def ranges(self, window: Window) -> Ranges:
        if window not in self._ranges:
            self._ranges[window] = Ranges(*self._bounds(window), self.row_keys, self.edges)
        return self._ranges[window]

    def _bounds(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        firsts = self.edges[self.row_keys]
        stops = self._first_since(window.offset) if window.offset else self._stops
        if window.length:
            return self._first_since(window.offset + window.length), stops
        if window.latest and len(self):
            wanted = np.maximum(np.searchsorted(self.time_starts, stops) - window.latest, 0)
            return np.maximum(self.time_starts[wanted], firsts), stops
        return firsts, stops

    @cached_property
    def _stops(self) -> np.ndarray:
        return self._first_since(0)

    def _first_since(self, length: int) -> np.ndarray:
        """Return each row's first event that lies no more than this length of time before its cutoff."""
        distinct, places = self._distinct_cutoffs
        ticks = np.searchsorted(self.clock, earlier_by(distinct, length))[places]
        return np.searchsorted(self.sort_keys, self.row_keys * (len(self.clock) + 1) + ticks)

    @cached_property
    def _distinct_cutoffs(self) -> tuple[np.ndarray, np.ndarray]:
        places, distinct = pd.factorize(self.cutoffs, sort=True)
        return distinct, places

    def numbers(self, field: Field) -> np.ndarray:
        def read() -> np.ndarray:
            values = as_numbers(self._cells(field.column, field.lookups))[0]
            return np.append(values, np.nan)[self._looked_up(field.lookups)[0]] if field.lookups else values

        return self.cached(("numbers", field), read)

    def categories(self, field: Field) -> tuple[np.ndarray, Labels]:
        """Return each event's position among the labels, or -1."""

        def read() -> tuple[np.ndarray, Labels]:
            codes, labels = read_categories(self._cells(field.column, field.lookups))
            return np.append(codes, -1)[self._looked_up(field.lookups)[0]] if field.lookups else codes, labels

        return self.cached(("categories", field), read)

    def some_cells(self, column: str, lookups: Path, most: int = _CELLS_TO_LOOK_AT) -> pd.Series:
        """Return enough cells to show what a column holds."""
        return self._cells(column, lookups, most)

    def _cells(self, column: str, lookups: Path, most: int | None = None) -> pd.Series:
        """Return a cell for each event, or for each row of a lookup table that some event refers to."""
        positions = self._looked_up(lookups)[1] if lookups else self.positions
        positions = positions[:: 1 + len(positions) // most] if most else positions
        cells = self.database.tables[lookups[-1].table if lookups else self.source.table][column]
        return pd.Series(cells.array.take(positions), name=column, copy=False)

    def _looked_up(self, lookups: Path) -> tuple[np.ndarray, np.ndarray]:
        """Return each event's position among the rows in use of the lookup table, or -1, and those rows."""

        def follow() -> tuple[np.ndarray, np.ndarray]:
            first = lookups[0]
            if first.time:
                rows = self.database.looked_up_in_time(first, self.positions, self.times, delay_of(self.source))
            else:
                rows = self.database.looked_up(lookups[:1], self.positions)
            rows = self.database.looked_up(lookups[1:], rows)
            is_used = np.zeros(len(self.database.tables[lookups[-1].table]) + 1, bool)
            is_used[rows] = True
            return np.append(np.cumsum(is_used[:-1]) - 1, -1)[rows], np.flatnonzero(is_used[:-1])

        return self.cached(lookups, follow)

    def cached(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._arrays:
            self._arrays[key] = compute()
            if len(self._arrays) > _CACHED_ARRAYS:
                self._arrays.popitem(last=False)
        self._arrays.move_to_end(key)
        return self._arrays[key]
