"""The generated columns of a model, and their computation for any rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.related.history.database import Database
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import Feature, Source
from piper_automl.related.history.statistics import looked_up_values, values_of
from piper_automl.related.link import Link

# The keys are worked through in batches of about so many events, which bounds the memory that is needed.
EVENTS_IN_A_BATCH = 1_500_000


@dataclass(frozen=True)
class HistoryRecipe:
    """Features and the names of their columns. It holds no event."""

    features: tuple[Feature, ...]
    names: tuple[str, ...]

    @property
    def links(self) -> tuple[Link, ...]:
        """The links that are in use, each after the one that leads to its parent."""
        paths = (
            path
            for feature in self.features
            for path in (feature.source.path if feature.source else (), *(field.lookups for field in feature.fields))
        )
        return tuple(dict.fromkeys(link for path in paths for link in path))

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        """The columns that are read from each related table."""
        needs: dict[str, list[str]] = defaultdict(list)
        for link in self.links:
            needs[link.table] += [*link.on, *([link.time] if link.time else [])]
            if link.parent:
                needs[link.parent] += link.parent_on
        for feature in self.features:
            own = feature.source.table if feature.source else ""
            for field in feature.fields:
                needs[field.lookups[-1].table if field.lookups else own].append(field.column)
            if feature.source and feature.source.same:
                needs[own].append(feature.source.same)
        return {table: tuple(dict.fromkeys(columns)) for table, columns in needs.items()}

    @property
    def main_columns(self) -> tuple[str, ...]:
        """The columns that are read from the main table, apart from its time."""
        keys = (name for link in self.links if link.parent is None for name in link.parent_on)
        others = (each.source.same for each in self.features if each.source and each.source.same)
        return tuple(dict.fromkeys((*keys, *others)))

    def compute(self, database: Database) -> pd.DataFrame:
        """Return the columns for all rows of the database's main table."""
        columns: dict[Feature, Any] = {}
        by_source: dict[Source, list[Feature]] = defaultdict(list)
        for feature in self.features:
            if feature.source:
                by_source[feature.source].append(feature)
            else:
                columns[feature] = looked_up_values(database, feature, np.arange(len(database)))
        for source, features in by_source.items():
            for rows in _batches(database, source):
                events = Events.of(database, source, rows)
                for feature in sorted(features, key=_by_shared_work):
                    values = values_of(events, feature)
                    if feature not in columns:
                        columns[feature] = np.empty(len(database), values.dtype)
                    columns[feature][rows] = values
        series = {name: _as_series(columns[each]) for name, each in zip(self.names, self.features, strict=True)}
        return pd.DataFrame(series, pd.RangeIndex(len(database)), copy=False)

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "HistoryRecipe":
        return cls(tuple(map(Feature.from_data, data["features"])), tuple(data["names"]))


def _by_shared_work(feature: Feature) -> tuple[str, ...]:
    """A sort key that puts features side by side if they read the same cells."""
    condition = (feature.condition.field.column, feature.condition.value) if feature.condition else ("", "")
    return *condition, feature.field.column if feature.field else ""


def _as_series(values: np.ndarray | pd.Series) -> pd.Series:
    """The dtype of texts must not depend on whether any of the rows has one."""
    return values if isinstance(values, pd.Series) else pd.Series(values, dtype=values.dtype, copy=False)


def _batches(database: Database, source: Source) -> Iterator[np.ndarray]:
    matches = database.matches(source)
    if len(matches.events) <= EVENTS_IN_A_BATCH or not len(database):
        yield np.arange(len(database))
        return
    batches = (np.cumsum(matches.counts) // EVENTS_IN_A_BATCH)[matches.rows]
    for batch in np.unique(batches):
        yield np.flatnonzero(batches == batch)
