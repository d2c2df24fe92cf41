"""All the ways in which the links lead from the main table to events, and to columns that can be read for them."""

from collections.abc import Iterator

import numpy as np

from piper_automl.errors import warn
from piper_automl.related.history.database import Database
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import Feature, Field, Path, Source
from piper_automl.related.history.values import kind_of
from piper_automl.related.link import Link

_MOST_STEPS = 2


def sources_in(database: Database) -> list[Source]:
    sources = []
    for path in _paths(database, None, _MOST_STEPS):
        first, last = path[0], path[-1]
        if last.is_lookup:
            continue
        if len(path) > 1 and not first.is_lookup and not database.has_one_parent_each(last):
            warn(
                f"The related table {last.table!r} is not followed from {last.parent!r}, since its key is repeated in "
                "both. Reduce one of them to a row for each key"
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


def looked_up_features(database: Database, rows: np.ndarray) -> list[Feature]:
    """Return a feature for each column of the main table's lookup tables that these rows have a value in."""
    features = []
    for lookups in _lookup_paths(database, None, _MOST_STEPS):
        for name in database.tables[lookups[-1].table].columns.drop(list(lookups[-1].on)):
            if kind := kind_of(database.lookup_cells(lookups, name, rows)):
                statistic = "age" if kind == "date" and database.times is not None else "cell"
                features.append(Feature(statistic, field=Field(name, kind, lookups)))
    return features


def fields_of(events: Events) -> list[Field]:
    """Return the columns that can be read for the events.

    Dates are left out. An event's other dates, such as that of a return, are often filled in after its own time.
    """
    database, source = events.database, events.source
    fields = []
    for lookups in [(), *_lookup_paths(database, source.table, 1)]:
        link = (*source.path, *lookups)[-1]
        keys = {name for each in database.links if each.parent == link.table for name in each.parent_on}
        keys |= {name for each in database.links if each.table == link.table for name in each.on}
        for name in database.tables[link.table].columns:
            if name in (*link.on, link.time) or (name == source.same and not lookups):
                continue
            if _is_same_for_a_row(lookups, source) or (kind := kind_of(events.cells(name, lookups))) in (None, "date"):
                continue
            assert kind
            fields.append(Field(name, "category" if name in keys else kind, lookups))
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
