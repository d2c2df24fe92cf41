"""The main table with its related tables, and which of their rows belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.related.history.features import Path, Source
from piper_automl.related.history.values import EARLIEST, LATEST, nanoseconds, taken
from piper_automl.related.keys import matched_codes
from piper_automl.related.link import Link

_YEARS_IN_NANOSECONDS = range(1679, 2262)


@dataclass(frozen=True)
class Matches:
    """A code from 0 to `size` - 1 for each row of the main table and each event, which are equal where they match.

    Code 0 matches nothing.
    """

    rows: np.ndarray
    events: np.ndarray
    size: int

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of events that each code matches."""
        counts = np.zeros(self.size, np.int64)
        np.add.at(counts, self.events, 1)
        counts[0] = 0
        return counts


class Database:
    """`times` has a time for each row of `frame`. The links' time columns must already have a datetime dtype."""

    def __init__(
        self, frame: pd.DataFrame, times: np.ndarray | None, links: Sequence[Link], tables: Mapping[str, pd.DataFrame]
    ) -> None:
        self.frame = frame
        self.links = tuple(links)
        self.tables = tables
        self.times = None if times is None else _row_times(times)
        self._owners: dict[Link, np.ndarray] = {}
        self._matches: dict[Source, Matches] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def table(self, name: str | None) -> pd.DataFrame:
        return self.frame if name is None else self.tables[name]

    def looked_up(self, lookups: Path, positions: np.ndarray) -> np.ndarray:
        """Follow the lookups from these rows of the first one's parent. Return rows of the last table, or -1."""
        for link in lookups:
            if link not in self._owners:
                parent, own = self._codes(link)
                self._owners[link] = _rows_with(parent, own, link.table)
            positions = self._owners[link][positions]
        return positions

    def looked_up_in_time(self, link: Link, positions: np.ndarray, times: np.ndarray, delay: int) -> np.ndarray:
        """For these events of the link's parent, return the latest row of its table that was known by then, or -1."""
        parent, own = self._codes(link)
        own_times = nanoseconds(self.tables[link.table][link.time], LATEST)
        known = np.flatnonzero((own >= 0) & (own_times < LATEST))
        events = pd.DataFrame({"key": parent[positions], "time": earlier_by(times, max(link.delay - delay, 0))})
        rows = pd.DataFrame({"key": own[known], "time": own_times[known], "row": known})
        events = events.sort_values("time")
        found = pd.merge_asof(events, rows.sort_values("time", kind="stable"), on="time", by="key")["row"]
        return found.set_axis(events.index).sort_index().fillna(-1).to_numpy(np.int64)

    def matches(self, source: Source) -> Matches:
        if source not in self._matches:
            self._matches[source] = self._matched(source)
        return self._matches[source]

    def cutoffs(self, source: Source, rows: np.ndarray) -> np.ndarray:
        """Return the time before which an event must lie for each of these rows to see it."""
        if not source.has_time:
            return np.ones(len(rows), np.int64)
        if self.times is None:
            raise PiperError(f"The related table {source.table!r} has times, so each row needs a time of its own")
        return earlier_by(self.times[rows], delay_of(source))

    def event_times(self, source: Source, positions: np.ndarray) -> np.ndarray:
        """An event that belongs to another, as a line does to its order, is known once both of them are."""
        times = np.full(len(positions), EARLIEST if source.has_time else 0)
        for link in reversed(source.path):
            if link.time:
                own = nanoseconds(self.tables[link.table][link.time].iloc[positions], LATEST)
                np.maximum(times, earlier_by(own, delay_of(source) - link.delay), out=times, where=own < LATEST)
                times[own == LATEST] = LATEST
            if link is _first_with_many_rows(source):
                break
            positions = self._parents(link)[positions]
        return times

    def _matched(self, source: Source) -> Matches:
        if source.same:
            return self._also_matched_on(source.same, source)
        *before, link = source.path
        if link is not _first_with_many_rows(source):
            above = self.matches(Source(tuple(before)))
            return Matches(above.rows, np.append(above.events, np.int32(0))[self._parents(link)[:-1]], above.size)
        rows, events = self._codes(link)
        return _matches_of(np.append(rows, -1)[self.looked_up(tuple(before), np.arange(len(self)))], events)

    def _also_matched_on(self, column: str, source: Source) -> Matches:
        by_key = self.matches(Source(source.path))
        rows, events = matched_codes(self.frame[[column]], self.tables[source.table][[column]])
        size = np.int64(max(rows.max(initial=0), events.max(initial=0))) + 1
        codes, pairs = pd.factorize(by_key.rows * size + rows)
        codes[(by_key.rows == 0) | (rows < 0)] = -1
        found = pd.Index(pairs).get_indexer(by_key.events * size + events)
        found[(by_key.events == 0) | (events < 0)] = -1
        return _matches_of(codes, found)

    def _parents(self, link: Link) -> np.ndarray:
        """Return the row of the parent that each row of the link's table belongs to, or -1."""
        if link not in self._owners:
            parent, own = self._codes(link)
            self._owners[link] = _rows_with(own, parent, link.parent)
        return self._owners[link]

    def _codes(self, link: Link) -> tuple[np.ndarray, np.ndarray]:
        return matched_codes(self.table(link.parent)[list(link.parent_on)], self.tables[link.table][list(link.on)])

    def has_one_parent_each(self, link: Link) -> bool:
        parent, _ = self._codes(link)
        return bool(np.bincount(parent[parent >= 0]).max(initial=0) <= 1)

    def lookup_cells(self, lookups: Path, column: str, rows: np.ndarray) -> pd.Series:
        return taken(self.tables[lookups[-1].table][column], self.looked_up(lookups, rows))


def earlier_by(times: np.ndarray, length: int) -> np.ndarray:
    """Subtract a length of time, which may be negative, and stay within the times that can be held."""
    return np.clip(times, EARLIEST + max(length, 0), LATEST + min(length, 0)) - length


def _row_times(times: np.ndarray) -> np.ndarray:
    index = pd.DatetimeIndex(times)
    for extreme in (index.min(), index.max()):
        if extreme is not pd.NaT and extreme.year not in _YEARS_IN_NANOSECONDS:
            raise PiperError(f"With related tables, a row's time must lie in the years 1679 to 2261; got {extreme}")
    return nanoseconds(times, EARLIEST)


def _first_with_many_rows(source: Source) -> Link:
    return next(link for link in source.path if not link.is_lookup)


def delay_of(source: Source) -> int:
    """Return the delay of the last link with a time, which is the one that the events' ages are counted from."""
    return next((link.delay for link in reversed(source.path) if link.time), 0)


def _rows_with(wanted: np.ndarray, codes: np.ndarray, table: str | None) -> np.ndarray:
    """Return the position in `codes` of each wanted code, or -1. One more -1 at the end serves the position -1."""
    filled = np.flatnonzero(codes >= 0)
    rows = np.full(max(wanted.max(initial=0), codes.max(initial=0)) + 2, -1, np.int32)
    rows[codes[filled]] = filled
    if np.count_nonzero(rows >= 0) < len(filled):
        raise PiperError(f"The related table {table!r} had one row for each key at fit, and now a key is repeated")
    return np.append(rows[wanted], np.int32(-1))


def _matches_of(rows: np.ndarray, events: np.ndarray) -> Matches:
    """Number the keys that some row has from 1, and give all other events 0."""
    used = np.unique(rows[rows >= 0])
    codes = np.zeros(max(rows.max(initial=0), events.max(initial=0)) + 2, np.int32)
    codes[used] = np.arange(1, len(used) + 1)
    return Matches(codes[rows], codes[events], len(used) + 1)
