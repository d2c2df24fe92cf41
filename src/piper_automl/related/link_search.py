"""Deciding how each related table is linked: to which table, by which key, and with which time.

Whatever the user has not declared is found only where a wrong choice could not show a row its own future. Anything
else is an error that names the option to give.
"""

from dataclasses import replace

import pandas as pd

from piper_automl.errors import PiperError, quoted, suggestion, warn
from piper_automl.related.declaration import AUTO, GivenTable, column_of
from piper_automl.related.key_search import SHARE_OF_SLIPS, Key, choose_keys, names_things, share_repeated, shared_keys
from piper_automl.related.keys import share_matched
from piper_automl.related.link import Link
from piper_automl.related.linked_tables import MAIN, LinkedTable, MatchedLink, Parent
from piper_automl.related.lookups import key_in_words, without_repeated_rows
from piper_automl.related.row_times import RowTimes
from piper_automl.related.time_search import TimeSearch
from piper_automl.tables.frames import same_name


def find_links(
    frame: pd.DataFrame, row_times: RowTimes, tables: dict[str, GivenTable], target: str | None
) -> dict[str, LinkedTable]:
    return _LinkSearch(frame, row_times, tables, target).run()


class _LinkSearch:
    def __init__(
        self, frame: pd.DataFrame, row_times: RowTimes, tables: dict[str, GivenTable], target: str | None
    ) -> None:
        self._main = Parent(frame)
        self._rows = row_times
        self._tables = tables
        self._target = target
        self._times = TimeSearch(frame, row_times, tables)
        self._linked: dict[str, LinkedTable] = {}

    def run(self) -> dict[str, LinkedTable]:
        for table in self._tables.values():
            self._check(table)
        # Logs come first, since a table without times may belong to their events.
        for table in sorted(self._tables.values(), key=lambda each: not self._times.possible_times(each)):
            if table.declared.to is None and (keys := self._keys_to_main(table)):
                self._link(table, [(self._main, key) for key in keys])
        parents = [Parent(each.given.frame, each) for each in self._linked.values()]
        for table in self._tables.values():
            if table.name in self._linked:
                self._add_second_steps(self._linked[table.name], parents)
            else:
                self._link(table, self._second_steps(table, parents))
        return {name: self._linked[name] for name in self._tables}

    def _check(self, table: GivenTable) -> None:
        to = table.declared.to
        if table.frame.empty:
            raise PiperError(f"The related table {table.name!r} is empty")
        if to is not None and (to not in self._tables or to == table.name):
            hint = suggestion(str(to), self._tables.keys() - {table.name})
            raise PiperError(f"{table.name!r} is to be linked to {to!r}, which is no other related table.{hint}")
        if table.declared.delay is not None and not self._times.possible_times(table):
            raise PiperError(
                f"{table.name!r} has a delay and no times. Name them, as in {table.option('time', 'COLUMN')}"
            )
        if self._target and table.declared.time == AUTO and same_name(self._target, table.frame.columns):
            raise PiperError(
                f"The related table {table.name!r} has a column named like the target, {self._target!r}, which could "
                f"give the answers away. Drop that column, or say when its values became known, as in "
                f"{table.option('time', 'COLUMN')}, with a delay if that is later. If they were all known beforehand, "
                f"give {table.option('time', None)}"
            )

    def _keys_to_main(self, table: GivenTable) -> list[Key]:
        if table.declared_key is not None:
            return [key] if (key := self._declared_key(table, self._main)) is not None else []
        shared = self._shared(table, self._main)
        if of_events := self._keys_of_events(table):
            # The lines of orders may name their customer too, and linking them by that would skip the orders' times.
            shared = {name: own for name, own in shared.items() if own in of_events}
        return choose_keys(shared, MAIN, table, bool(self._times.possible_times(table))) if shared else []

    def _keys_of_events(self, table: GivenTable) -> set[str]:
        """Return the columns by which a table without times names single events of a log."""
        if self._times.possible_times(table) or table.declared.time is None:
            return set()
        logs = (Parent(each.given.frame, each) for each in self._linked.values() if each.time)
        return {
            own
            for log in logs
            for name, own in self._shared(table, log).items()
            if not share_repeated(log.frame, {name: name}) and not self._is_linked_by(log, {name: own})
        }

    def _second_steps(self, table: GivenTable, parents: list[Parent]) -> list[tuple[Parent, Key]]:
        to = table.declared.to
        if to is not None and not (parents := [each for each in parents if each.name == to]):
            raise PiperError(f"{table.name!r} is more than two links away, since {to!r} is not linked to {MAIN}")
        if table.declared_key is not None:
            keys = [(parent, self._declared_key(table, parent)) for parent in parents]
            if steps := [(parent, key) for parent, key in keys if key is not None]:
                return steps
            first = parents[0] if to else self._main
            for name in table.declared_key:
                column_of(first.frame, name, f"{table.name!r} is to be linked by {name!r}, and {first}")
        shares = [(parent, shared) for parent in parents if (shared := self._shared(table, parent))]
        if not shares:
            raise self._no_key(table)
        # A key of one table's rows is surer than a column that the two merely have in common.
        if steps := [(parent, key) for parent, shared in shares if (key := self._identifying(table, parent, shared))]:
            is_declared = table.declared.time != AUTO
            return [step for step in steps if is_declared or not self._times.late_dates(table, *step)] or steps
        parent, shared = max(shares, key=lambda each: len(each[1]))
        return [(parent, key) for key in choose_keys(shared, str(parent), table, may_be_log=False)]

    def _identifying(self, table: GivenTable, parent: Parent, shared: Key) -> Key | None:
        """Return the shared columns that name one row of the table, or else one row of its parent, if any do."""
        singles = [{name: own} for name, own in shared.items()]
        if any(share_repeated(table.frame, key) <= SHARE_OF_SLIPS for key in singles):
            return choose_keys(shared, str(parent), replace(table, declared=replace(table.declared, time=None)), False)[
                0
            ]
        of_parent = [key for key in singles if not share_repeated(parent.frame, {name: name for name in key})]
        if len(of_parent) == 1:
            return of_parent[0]
        together = {name: own for name, own in shared.items() if names_things(table.frame[own])}
        return together if together and not of_parent and not share_repeated(table.frame, together) else None

    def _add_second_steps(self, linked: LinkedTable, parents: list[Parent]) -> None:
        """A table without times also serves the other tables that have its key, as products serve purchases."""
        table = linked.given
        if linked.time:
            return
        is_lookup = linked.links[0].link.is_lookup
        own_key = set(linked.links[0].link.on)
        of_events = set() if is_lookup or table.declared_key is not None else self._keys_of_events(table)
        for parent in parents:
            if parent.table is linked:
                continue
            shared = self._shared(table, parent)
            wanted = own_key if is_lookup else of_events & set(shared.values())
            key = {name: own for name, own in shared.items() if own in wanted}
            is_new = key and len(key) == len(wanted) and not self._is_linked_by(parent, key)
            if is_new and not (is_lookup and self._times.late_dates(table, parent, key)):
                link = Link(table.name, tuple(key.values()), tuple(key), parent.name, is_lookup=is_lookup)
                if share := self._share(parent, table, key):
                    linked.links.append(MatchedLink(link, share, ("key",)))

    def _shared(self, table: GivenTable, parent: Parent) -> Key:
        times = {
            *self._times.dates[table.name],
            *self._times.counters[table.name],
            *self._rows.candidates,
            table.declared.time or "",
        }
        return shared_keys(parent.frame, table, times)

    def _declared_key(self, table: GivenTable, parent: Parent) -> Key | None:
        """Return the key in the tables' own spellings, or None if the parent lacks a column of it."""
        columns = parent.frame.columns
        key = {
            name if name in columns else same_name(name, columns) or "": table.column(own)
            for name, own in (table.declared_key or {}).items()
        }
        return None if "" in key else key

    @staticmethod
    def _is_linked_by(parent: Parent, key: Key) -> bool:
        """Whether that key is all that links the parent to the main table, so that a row's events would all agree."""
        return parent.table is not None and all(set(key) <= set(each.link.on) for each in parent.table.links)

    def _no_key(self, table: GivenTable) -> PiperError:
        message = (
            f"The related table {table.name!r} shares no key with {MAIN}, or with a table that is linked to it. Its "
            f"columns are {quoted(table.frame.columns)}. Name the key in both, as in "
            f"{table.key_option('customer_id:id')}"
        )
        if dates := [name for name in self._times.dates[table.name] if name in self._main.frame.columns]:
            message += (
                f". For values that are known ahead, as holidays are, give {table.key_option(dates[0])}. To let each "
                f"row see all earlier rows of it, give {table.key_option('')}"
            )
        return PiperError(message)

    def _link(self, table: GivenTable, steps: list[tuple[Parent, Key]]) -> None:
        shares = [self._share(parent, table, key) for parent, key in steps]
        if not any(shares):
            raise _no_match(table, *steps[0])
        steps = [step for step, share in zip(steps, shares, strict=True) if share]
        repeated = [share_repeated(table.frame, key) for _, key in steps]
        times = (
            self._times.time_of(table, *step, each <= SHARE_OF_SLIPS)
            for step, each in zip(steps, repeated, strict=True)
        )
        name = next(filter(None, list(times)), None)
        linked = self._linked[table.name] = LinkedTable(table, [])
        delay = self._times.read_times(linked, name) if name else 0
        declared = {"key": table.declared_key is not None, "time": not name or table.declared.time != AUTO}
        found = tuple(what for what, is_declared in declared.items() if not is_declared)
        for (parent, key), share, repeats in zip(steps, filter(None, shares), repeated, strict=True):
            is_lookup = not name and repeats <= SHARE_OF_SLIPS and self._has_one_row_for_each(linked, parent, key)
            if repeats and not (is_lookup or name) and parent.has_events_with_one(key):
                raise PiperError(
                    f"The key {quoted(key)} repeats both in {parent} and in {table.name!r}, so it cannot link them. "
                    f"Name one that has a single row in one of the two, as in {table.key_option('COLUMN')}"
                )
            link = Link(table.name, tuple(key.values()), tuple(key), parent.name, name, delay, is_lookup)
            linked.links.append(MatchedLink(link, share, found))
        if linked.times and not any(
            self._times.shows_events(linked.given, each.link, linked.times) for each in linked.links
        ):
            raise PiperError(
                f"No row can see any event of {table.name!r}, since none with its key lies before its time in "
                f"{self._rows.column.name!r}. Give each row the time at which it is predicted"
            )

    def _has_one_row_for_each(self, linked: LinkedTable, parent: Parent, key: Key) -> bool:
        """Leave out the exact copies among the rows of a lookup table, and say whether it then is one."""
        table = linked.given
        frame, conflict = without_repeated_rows(table.frame, list(key.values()))
        if conflict and parent.has_events_with_one(key):
            raise PiperError(f"The related table {table.name!r} has different rows for the key {conflict}. Keep one")
        if conflict:
            warn(
                f"The related table {table.name!r} has different rows for a few keys, so its rows are summarized for "
                "each key. If it is a lookup table, keep one row for each",
                detail=f"One such key is {conflict}",
            )
            return False
        if len(frame) < len(table.frame):
            warn(f"Leaving out {len(table.frame) - len(frame)} rows of {table.name!r}, which repeat others exactly")
            linked.given = replace(table, frame=frame)
        return True

    @staticmethod
    def _share(parent: Parent, table: GivenTable, key: Key) -> float:
        return share_matched(parent.frame[list(key)], table.frame[list(key.values())])


def _no_match(table: GivenTable, parent: Parent, key: Key) -> PiperError:
    sides = (parent.frame[list(key)].dropna(), table.frame[list(key.values())].dropna())
    theirs, own = (key_in_words(keys, 0) for keys in sides)
    return PiperError(
        f"No row of {parent} matches one of {table.name!r} by {quoted(key)}. The first has keys such as {theirs}, and "
        f"the second such as {own}. Write them alike, or name another key, as in {table.key_option('COLUMN')}"
    )
