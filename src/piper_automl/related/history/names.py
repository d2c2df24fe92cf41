"""Names for generated columns, such as "sum of amount in lines, last 28 days"."""

from collections.abc import Iterable

from piper_automl.related.history.database import Database
from piper_automl.related.history.features import DAY, HOUR, MINUTE, YEAR, Feature, Field, Path, Source, Window
from piper_automl.related.history.statistics import STATISTICS
from piper_automl.tables.cells import folded

_LONGEST_VALUE = 60
_UNITS = {YEAR: "year", DAY: "day", HOUR: "hour", MINUTE: "minute", MINUTE // 60: "second"}


def names_of(features: Iterable[Feature], database: Database) -> tuple[str, ...]:
    """No name is like another, or like that of a column of the main table."""
    taken = {folded(name) for name in database.frame.columns}
    names = []
    for feature in features:
        name = plain = _name_of(feature, database)
        number = 1
        while folded(name) in taken:
            number += 1
            name = f"{plain} ({number})"
        taken.add(folded(name))
        names.append(name)
    return tuple(names)


def length_in_words(length: int) -> str:
    """A year has 365.25 days, and a window of years is rounded up to whole days.

    >>> [length_in_words(each) for each in (HOUR, 3 * HOUR, 28 * DAY, 366 * DAY, 731 * DAY)]
    ['1 hour', '3 hours', '28 days', '1 year', '2 years']
    """
    years, rest = divmod(length, YEAR)
    if years and rest < DAY:
        count, unit = years, "year"
    else:
        count, unit = next((length // size, unit) for size, unit in _UNITS.items() if not length % size)
    return f"{count} {unit}{'s' * (count > 1)}"


def _name_of(feature: Feature, database: Database) -> str:
    source, field, unit = feature.source, feature.field, _UNITS[feature.unit]
    if source is None:
        assert field
        cell = f"{field.column} in {_table_in_words(field.lookups, database)}"
        return cell if feature.statistic == "cell" else f"{unit}s since {cell}"
    events = _table_in_words(source.path, database, source.same)
    if condition := feature.condition:
        value = " ".join(condition.value.split())
        value = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."
        value = f'"{value}"' if condition.relation == "has" else value
        events += f" where {_field_in_words(condition.field, source, database)} {condition.relation} {value}"
    fields = {
        role: _field_in_words(each, source, database) for role, each in {"field": field, "by": feature.by}.items()
    }
    if feature.statistic == "mean" and feature.window.latest == 1:
        return f"last {fields['field']} in {events}"
    name = STATISTICS[feature.statistic].name.format(events=events, unit=unit, **fields)
    window = _window_in_words(feature.window)
    if feature.statistic == "change of mean":
        window += " against all of the past"
    elif feature.statistic.startswith("weekly change"):
        window += " against a week earlier"
    elif feature.statistic.startswith("change"):
        window += f" against the {window.removeprefix('last ')} before"
    return f"{name}, {window}" if window else name


def _table_in_words(path: Path, database: Database, same: str | None = None) -> str:
    """A table that is reached in several ways is told apart by the keys that lead to it."""
    link = path[-1]
    others = [each for each in database.links if each.table == link.table and each != link]
    if link.parent and others:
        return f"{link.table} of {_table_in_words(path[:-1], database, same)}"
    is_ambiguous = same or any(each.parent is None for each in others)
    keys = [*path[0].parent_on, *([same] if same else [])]
    if is_ambiguous and keys:
        return f"{link.table} with the same {' and '.join(keys)}"
    is_parent_ambiguous = sum(each.table == link.parent for each in database.links) > 1
    return f"{link.table} of {_table_in_words(path[:-1], database)}" if is_parent_ambiguous else link.table


def _field_in_words(field: Field | None, source: Source, database: Database) -> str:
    if field is None:
        return ""
    is_ambiguous = field.lookups and field.column in database.tables[source.table].columns
    return f"{field.column} of {field.lookups[-1].table}" if is_ambiguous else field.column


def _window_in_words(window: Window) -> str:
    if window.latest:
        return "last time" if window.latest == 1 else f"last {window.latest} times"
    if not window.length:
        return ""
    length = length_in_words(window.length).removeprefix("1 ")
    if not window.offset:
        return f"last {length}"
    if window.offset == window.length:
        return f"the {length} before the last {length}"
    return f"the {length} from {length_in_words(window.offset + window.length)} ago"
