"""Finding and reading the times of a related table, and refusing those that could show a row its future."""

import re

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.related.declaration import AUTO, GivenTable
from piper_automl.related.key_search import Key
from piper_automl.related.keys import matched_codes
from piper_automl.related.link import Link
from piper_automl.related.linked_tables import MAIN, LinkedTable, Parent
from piper_automl.related.lookups import key_in_words
from piper_automl.related.periods import Period, zone_of
from piper_automl.related.row_times import RowTimes
from piper_automl.related.times import (
    Instants,
    counters_among,
    dates_among,
    describe_times,
    read_instants,
    require_comparable,
    seconds_of,
)
from piper_automl.tables.durations import length_of
from piper_automl.tables.frames import same_name
from piper_automl.tables.kind_detection import words_of_name
from piper_automl.validation.time_columns import columns_of

_EVENTS_AT_A_GLANCE = 50_000
# A column with such a name holds times, even if PIPER cannot read them.
_NAME_OF_A_TIME = re.compile(r"\b(date|datetime|timestamp|ts|when|season)\b|\w (at|on)$|^(at|time|event time)$")


class TimeSearch:
    """`dates` and `counters` name each table's columns of dates, and those of plain numbers that count time."""

    def __init__(self, frame: pd.DataFrame, row_times: RowTimes, tables: dict[str, GivenTable]) -> None:
        self._frame = frame
        self._rows = row_times
        self.dates = {name: dates_among(table.frame, table.conventions) for name, table in tables.items()}
        self.counters = {name: counters_among(table.frame) for name, table in tables.items()}

    def possible_times(self, table: GivenTable) -> list[str]:
        declared = table.declared.time
        if declared != AUTO:
            return [] if declared is None else [_time_column(table, str(declared))]
        like_the_rows = [name for name in self.counters[table.name] if same_name(name, self._rows.candidates)]
        of_the_key = (table.declared_key or {}).values()
        return [name for name in self.dates[table.name] or like_the_rows if not same_name(name, of_the_key)]

    def time_of(self, table: GivenTable, parent: Parent, key: Key, is_like_a_lookup: bool) -> str | None:
        """Return the column that says when each of the table's rows became known, or None if all were beforehand."""
        possible = self.possible_times(table)
        if table.declared.time != AUTO:
            return next(iter(possible), None)
        known_before = f"If all its rows were known before any prediction, give {table.option('time', None)}"
        if is_like_a_lookup and table.declared.delay is None:
            if late := self.late_dates(table, parent, key):
                raise PiperError(
                    f"Column {late!r} of {table.name!r} holds times that are not before those of the rows of {parent}, "
                    f"so it could show them their future. If each row became known at that time, give "
                    f"{table.option('time', late)}. {known_before}. Otherwise drop that column"
                )
            return None
        if len(possible) > 1:
            raise PiperError(
                f"The related table {table.name!r} has several columns of times: {quoted(possible)}. Name the one at "
                f"which a whole row was known, as in {table.option('time', possible[-1])}"
            )
        if possible:
            return possible[0]
        if parent.table and parent.table.time:
            return None
        named = [name for name in table.frame.columns if _NAME_OF_A_TIME.search(words_of_name(name))]
        if suspects := [name for name in (*self.counters[table.name], *named) if name not in key.values()]:
            raise PiperError(
                f"Column {suspects[0]!r} of {table.name!r} may say when its rows happened. If so, give "
                f"{table.option('time', suspects[0])}. {known_before}"
            )
        if self._rows.differ_within(self._keys_in_main(parent, key)):
            raise PiperError(
                f"The related table {table.name!r} has no times, and {MAIN} asks about one key at several times, so "
                f"an early row could see what came later. Give it a column of times. {known_before}"
            )
        return None

    def _keys_in_main(self, parent: Parent, key: Key) -> pd.DataFrame:
        return self._frame[list(parent.table.links[0].link.parent_on if parent.table else key)]

    def late_dates(self, table: GivenTable, parent: Parent, key: Key) -> str | None:
        """Return a column of a lookup table whose time lies in the future of some row that would see it."""
        names = self.possible_times(table)
        if not names or not self._rows.candidates:
            return None
        rows = self._rows.required_by(table)
        seen_from = self._seen_from(parent, seconds_of(rows.values))
        theirs, own = matched_codes(parent.frame[list(key)], table.frame[list(key.values())])
        earliest = _earliest_by_key(theirs, seen_from, own)
        for name in names:
            time = describe_times(table.frame, name, table.conventions, self._rows.column)
            seconds = seconds_of(read_instants(table.frame, time, table.conventions).values)
            if (time.unit is None) == (self._rows.column.unit is None) and (seconds >= earliest).any():
                return name
        return None

    def _seen_from(self, parent: Parent, row_seconds: np.ndarray) -> np.ndarray:
        """Return for each row of the parent the earliest time at which a row of the main table may see it."""
        if parent.table is None:
            return row_seconds
        if parent.table.times:
            return np.nextafter(seconds_of(parent.table.times.values), np.inf)
        link = parent.table.links[0].link
        theirs, own = matched_codes(self._frame[list(link.parent_on)], parent.frame[list(link.on)])
        return _earliest_by_key(theirs, row_seconds, own)

    def read_times(self, linked: LinkedTable, name: str) -> int:
        """Read a log's times, and return its delay in nanoseconds."""
        table = linked.given
        rows = self._rows.required_by(table)
        linked.time = time = describe_times(table.frame, name, table.conventions, self._rows.column)
        linked.times = times = read_instants(table.frame, time, table.conventions)
        if np.isnat(times.values).all():
            example = key_in_words(table.frame[columns_of(name, table.frame)].dropna(), 0)
            raise PiperError(f"Column {name!r} of {table.name!r} must hold dates or numbers. It has {example}")
        require_comparable(table.name, time, times, self._rows.column, rows)
        given = table.declared.delay
        delay = 0 if given is None else length_of("delay", given, time.unit is None) * (time.unit or 1)
        zone = zone_of(table.frame, name)
        if time.unit is None and (given is None or delay):
            linked.period = Period.of(times.values, zone)
        if period := linked.period:
            # Waiting for as long as the longest month or local day would hide a shorter one that has just ended.
            varies_in_length = bool(period.months or zone)
            if delay or not (varies_in_length and period.begins_at_all(rows.values, zone)):
                delay += period.most_seconds - 1e-6
        return round(delay * 1e6) * 1000

    def shows_events(self, table: GivenTable, link: Link, times: Instants) -> bool:
        """Whether some row has an earlier event. In a long log, a few of the events nearly always settle that."""
        if link.parent:
            return True
        keys = table.frame[list(link.on)]
        cutoffs = seconds_of(self._rows.instants.values) - link.delay / 1e9
        for step in dict.fromkeys((1 + len(keys) // _EVENTS_AT_A_GLANCE, 1)):
            theirs, own = matched_codes(self._frame[list(link.parent_on)], keys.iloc[::step])
            if (_earliest_by_key(own, seconds_of(times.values[::step]), theirs) < cutoffs).any():
                return True
        return False


def _earliest_by_key(codes: np.ndarray, seconds: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the earliest of the times with each wanted key, or infinity if there is none."""
    earliest = np.full(max(codes.max(initial=0), wanted.max(initial=0)) + 2, np.inf)
    np.minimum.at(earliest, codes, np.nan_to_num(seconds, nan=np.inf, posinf=np.inf))
    earliest[-1] = np.inf
    return earliest[wanted]


def _time_column(table: GivenTable, name: str) -> str:
    return name if set(columns_of(name, table.frame)) <= set(table.frame.columns) else table.column(name)
