"""All the ways in which the links lead from the main table to events, and to columns that can be read for them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from piper_automl.errors import warn
from piper_automl.related.history.database import Database
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import YEAR, Feature, Field, Path, Source
from piper_automl.related.history.values import kinds_of
from piper_automl.related.link import Link
from piper_automl.tables.cells import as_numbers
from piper_automl.tables.kind_detection import words_of_name

_MOST_STEPS = 2
_ROWS_TO_LOOK_AT = 25_000
_WORDS_FOR_YEARS = frozenset({"year", "yr", "yob", "born", "birth", "birthyear", "built", "founded", "since"})
_OLDEST_IN_YEARS = 200


def sources_in(database: Database) -> list[Source]:
    sources = []
    for path in _paths(database, None, _MOST_STEPS):
        first, last = path[0], path[-1]
        if last.is_lookup:
            continue
        if len(path) > 1 and not first.is_lookup and not database.has_one_parent_each(last):
            if not (first.time and last.time):
                warn(
                    f"The related table {last.table!r} is not followed from {last.parent!r}, since their key is "
                    "repeated in both. Reduce one of them to a row for each key"
                )
            continue
        sources.append(Source(path))
    return sources


def narrower_sources(database: Database, sources: list[Source]) -> list[Source]:
    """Return the sources whose events also agree with the row in a further column, such as its product or shop."""
    narrower = []
    known = {(source.table, frozenset(source.path[-1].on)) for source in sources}
    for source in sources:
        link, table = source.path[-1], database.tables[source.table]
        for name in table.columns.intersection(database.frame.columns).drop([link.time], errors="ignore"):
            keys = (link.table, frozenset((*link.on, name)))
            if keys not in known and all(each[name].dtype.kind in "iubOU" for each in (table, database.frame)):
                known.add(keys)
                narrower.append(Source(source.path, name))
    return narrower


def looked_up_features(database: Database) -> list[Feature]:
    """Return a feature for each column of the main table's lookup tables in which its rows have a value."""
    rows = np.arange(0, len(database), 1 + len(database) // _ROWS_TO_LOOK_AT)
    features = []
    for lookups in _lookup_paths(database, None, _MOST_STEPS):
        for name in database.tables[lookups[-1].table].columns.drop(list(lookups[-1].on)):
            column = database.lookup_cells(lookups, name, rows)
            if not (kinds := kinds_of(column)):
                continue
            kind = kinds[0]
            field = Field(name, kind, lookups)
            if kind != "date" or database.times is None:
                features.append(Feature("cell", field=field))
            if database.times is not None and kind == "date":
                features.append(Feature("age", field=field))
            elif database.times is not None and kind == "number" and _holds_past_years(column, database.times[rows]):
                features.append(Feature("age", field=field, unit=YEAR))
    return features


def _holds_past_years(column: pd.Series, times: np.ndarray) -> bool:
    """An age means the same in every year, whereas a year of birth does not."""
    if _WORDS_FOR_YEARS.isdisjoint(words_of_name(str(column.name)).split()):
        return False
    return bool(0 < 1970 + np.median(times) / YEAR - np.nanmedian(as_numbers(column)[0]) < _OLDEST_IN_YEARS)


def fields_of(events: Events) -> list[Field]:
    """Return the columns that can be read for the events.

    Dates are left out. An event's other dates, such as that of a return, are often filled in after its own time.
    """
    database, source = events.database, events.source
    fields = []
    timed = (link for link in _links_from(database, source.table) if link.time and source.path[-1].time)
    in_time = [(link,) for link in timed if not database.has_one_parent_each(link)]
    for lookups in [(), *_lookup_paths(database, source.table, _MOST_STEPS), *in_time]:
        link = (*source.path, *lookups)[-1]
        keys = {name for each in database.links if each.parent == link.table for name in each.parent_on}
        keys |= {name for each in database.links if each.table == link.table for name in each.on}
        known = (*link.on, link.time, None if lookups else source.same)
        for name in () if _is_same_for_a_row(lookups, source) else database.tables[link.table].columns:
            kinds = () if name in known else kinds_of(events.some_cells(name, lookups))
            if kinds and "date" not in kinds:
                fields += (
                    [Field(name, "category", lookups)]
                    if name in keys
                    else [Field(name, kind, lookups) for kind in kinds]
                )
    return fields


def _is_same_for_a_row(lookups: Path, source: Source) -> bool:
    """A lookup by the key that leads to the events, such as the customer's, says nothing about the single events."""
    return bool(lookups) and set(lookups[0].parent_on) <= {*source.path[-1].on, source.same}


def _paths(database: Database, start: str | None, steps: int) -> Iterator[Path]:
    for link in _links_from(database, start) if steps else ():
        yield (link,)
        yield from ((link, *rest) for rest in _paths(database, link.table, steps - 1) if rest[-1].table != link.table)


def _links_from(database: Database, table: str | None) -> list[Link]:
    return [link for link in database.links if link.parent == table]


def _lookup_paths(database: Database, start: str | None, steps: int) -> list[Path]:
    return [path for path in _paths(database, start, steps) if all(link.is_lookup for link in path)]
