"""Joining a fitted model's generated columns to new rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.related.coverage import ENOUGH_KEYS, count_keys
from piper_automl.related.declaration import AUTO, GivenTable, column_of, given_tables, main_frame
from piper_automl.related.history.database import Database
from piper_automl.related.join_plan import JoinPlan, TableRecord
from piper_automl.related.keys import as_whole_numbers, share_matched
from piper_automl.related.linked_tables import MatchedLink
from piper_automl.related.lookups import key_in_words, without_repeated_rows
from piper_automl.related.periods import zone_of
from piper_automl.related.prepared_tables import prepared_frame
from piper_automl.related.row_times import times_of_rows
from piper_automl.related.times import Instants, glance, read_instants, require_comparable, seconds_of
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.durations import length_of
from piper_automl.tables.frames import as_frame, has_names, same_name
from piper_automl.validation.time_columns import JOINER

# If fewer rows than this matched at fit, it is no surprise that none of a batch does.
_USUAL_SHARE = 0.5


def flat_table(plan: JoinPlan | None, X: Any, related: Any) -> Any:
    """Return X with the generated columns of a model that has this plan."""
    if X is None:
        raise PiperError("The related tables are of no use without X")
    return joining(plan, given_tables(related))(X, Conventions())


def joining(plan: JoinPlan | None, tables: dict[str, GivenTable]) -> Callable[[Any, Conventions], Any]:
    """Return the function that adds the generated columns to some rows. Rows that have them all need no `tables`."""
    if plan and tables:
        return _Joiner(plan, tables).joined
    if tables:
        raise PiperError(f"This model was fitted without related tables, so it has no use for {quoted(tables)}")

    def as_given(X: Any, _: Conventions) -> Any:
        if (
            plan
            and has_names(X)
            and not set(plan.recipe.names) <= set(X.column_names if isinstance(X, pa.Table) else X.columns)
        ):
            raise _missing_tables(plan.names, [])
        return X

    return as_given


class _Joiner:
    """It checks and reads the related tables once, and then serves any number of rows."""

    def __init__(self, plan: JoinPlan, tables: dict[str, GivenTable]) -> None:
        if missing := [name for name in plan.names if name not in tables]:
            raise _missing_tables(missing, [name for name in tables if name not in plan.names])
        self._plan = plan
        self._given = tables
        self._frames: dict[str, pd.DataFrame] = {}
        self._times: dict[str, Instants] = {}
        self._has_matched: set[MatchedLink] = set()
        needs = plan.recipe.needs
        for record in plan.tables:
            _require_same_declaration(record, tables[record.name])
            if record.name in needs:
                self._read(record, needs[record.name])
        for matched in (each for record in plan.tables for each in record.links):
            if matched.link.parent and matched.link in plan.recipe.links:
                self._check_matches(matched, glance(self._frames[matched.link.parent]))

    def joined(self, X: Any, conventions: Conventions) -> pd.DataFrame:
        """Return X with the generated columns, which replace any that it has already."""
        plan = self._plan
        time = plan.time if self._times else None
        frame = main_frame(X, time.name if time else None)
        wanted = [*plan.recipe.main_columns, *(_parts(time.name, frame) if time else ())]
        frame = _respelled(frame, wanted, "The table")
        frame = frame.assign(**{name: as_whole_numbers(frame[name]) for name in plan.numeric_keys if name in frame})
        times = times_of_rows(frame, time, conventions) if time else None
        if len(frame):
            for record in plan.tables:
                if record.name in self._frames:
                    self._check(record, frame, times)
        columns = plan.recipe.compute(Database(frame, times.values if times else None, plan.recipe.links, self._frames))
        return with_columns(X, columns)

    def _read(self, record: TableRecord, needed: tuple[str, ...]) -> None:
        table = self._given[record.name]
        wanted = [part for name in needed for part in _parts(name, table.frame)]
        frame = _respelled(table.frame, wanted, f"The related table {record.name!r}")
        for link in self._plan.recipe.links:
            if link.table == record.name and link.is_lookup:
                frame, conflict = without_repeated_rows(frame, list(link.on))
                if conflict:
                    raise PiperError(
                        f"The related table {record.name!r} had one row for each key at fit, and now has different "
                        f"rows for {conflict}. Keep one"
                    )
        if record.time:
            self._times[record.name] = read_instants(frame, record.time, table.conventions)
        times = self._times.get(record.name)
        self._frames[record.name] = prepared_frame(replace(table, frame=frame), record.columns, record.time, times)

    def _check(self, record: TableRecord, frame: pd.DataFrame, rows: Instants | None) -> None:
        own = self._frames[record.name]
        in_use = [matched for matched in record.links if matched.link in self._plan.recipe.links]
        for matched in in_use:
            if matched.link.parent is None:
                self._check_matches(matched, frame)
        if record.time and record.coverage and self._plan.time and rows:
            times = self._times[record.name]
            require_comparable(record.name, record.time, times, self._plan.time, rows)
            link = in_use[0].link
            zone = zone_of(self._given[record.name].frame, record.time.name)
            if (period := record.period) and not link.delay and not period.begins_at_all(rows.values, zone):
                raise PiperError(
                    f"The events of {record.name!r} are dated by their {period.name}, so a row within a {period.name} "
                    f"would see all of it. Give each row the start of its {period.name} in {self._plan.time.name!r}, "
                    "as at fit"
                )
            last = float(seconds_of(np.max(rows.values))) - link.delay / 1e9
            record.coverage.check(record.name, record.time, times.values, last, count_keys(own[list(link.on)]))

    def _check_matches(self, matched: MatchedLink, parent: pd.DataFrame) -> None:
        """Compare the share of the parent's rows that find their key in the linked table with the share at fit."""
        link, name = matched.link, matched.link.table
        keys, own_keys = parent[list(link.parent_on)], self._frames[name][list(link.on)]
        if count_keys(keys) < ENOUGH_KEYS:
            return
        of_parent = f" of {link.parent!r}" if link.parent else ""
        share = share_matched(keys, own_keys)
        if share:
            self._has_matched.add(matched)
        if matched not in self._has_matched and matched.share >= _USUAL_SHARE:
            theirs, own = (key_in_words(each.dropna(), 0) for each in (keys, own_keys))
            raise PiperError(
                f"No row{of_parent} matches one of {name!r} by {quoted(keys.columns)}, and {matched.share:.0%} did at "
                f"fit. The rows have keys such as {theirs}, and that table has {own}. Give the table of these rows, "
                "and write the keys alike"
            )
        if share < matched.share / 2 and matched.share >= _USUAL_SHARE:
            warn(
                f"Only {share:.0%} of the rows{of_parent} match one of {name!r} by {quoted(keys.columns)}, against "
                f"{matched.share:.0%} at fit. The others are predicted as if their keys were new"
            )


def with_columns(X: Any, columns: pd.DataFrame) -> pd.DataFrame:
    """Return a DataFrame with the index of X, its columns, and these."""
    frame = as_frame(X)
    both = pd.concat([frame.drop(columns=frame.columns.intersection(columns.columns)), columns], axis="columns")
    return both.set_axis(X.index) if isinstance(X, pd.DataFrame) else both


def _parts(name: str, frame: pd.DataFrame) -> list[str]:
    """A time such as "year + month" is held by several columns."""
    return [name] if name in frame.columns or same_name(name, frame.columns) else name.split(JOINER)


def _respelled(frame: pd.DataFrame, names: list[str], owner: str) -> pd.DataFrame:
    """Return these columns alone, under the names that they had at fit."""
    wanted = list(dict.fromkeys(names))
    return frame[[column_of(frame, name, owner) for name in wanted]].set_axis(wanted, axis="columns")


def _missing_tables(missing: list[str], others: list[str]) -> PiperError:
    name = missing[0]
    were_given = f", and has no use for {quoted(others)}" if others else ""
    return PiperError(
        f"The model needs the related table{'s' * (len(missing) > 1)} {quoted(missing)}{were_given}. Give each by "
        f"its name, as in related={{{name!r}: ...}} or --related {name}=FILE"
    )


def _require_same_declaration(record: TableRecord, table: GivenTable) -> None:
    """The model keeps the links of its fit, so a `Related` that says otherwise would be ignored."""
    declared = table.declared
    links = [matched.link for matched in record.links]
    time = record.time
    differs = {
        "on": table.declared_key is not None
        and not any(_same_names([*table.declared_key.values()], [*link.on]) for link in links),
        "time": declared.time != AUTO and not _same_names([declared.time or ""], [time.name if time else ""]),
        "to": declared.to is not None and declared.to not in [link.parent for link in links],
        "delay": declared.delay is not None
        and (not time or length_of("delay", declared.delay, time.unit is None) != record.declared_delay),
    }
    if changed := [name for name, is_other in differs.items() if is_other]:
        raise PiperError(
            f"The related table {record.name!r} was not fitted with {changed[0]}={getattr(declared, changed[0])!r}. "
            "A model keeps the links of its fit, so give the bare table, or fit again"
        )


def _same_names(given: list[str], known: list[str]) -> bool:
    return len(given) == len(known) and all(name in known or same_name(name, known) for name in given)
