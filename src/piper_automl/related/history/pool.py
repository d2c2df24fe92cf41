"""The candidates that have been computed for a sample of the rows."""

import hashlib
import time
from collections.abc import Iterable

import numpy as np

from piper_automl.related.history.candidates import Candidates
from piper_automl.related.history.database import Database
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import Feature, Source
from piper_automl.related.history.ranking import Target, held_out_means
from piper_automl.related.history.statistics import values_of
from piper_automl.related.history.values import standardized
from piper_automl.utils.deadline import Deadline

# A column that follows the row's time this closely is mostly a clock. Later rows would lie beyond all that was learned.
_MOST_CORRELATION_WITH_TIME = 0.9
# A category costs more to learn from than a number, so alone it has to predict this much better than chance.
_STANDARD_ERRORS = 3


class Pool:
    """`columns` has the candidates that are worth ranking, and `seconds` says how long each candidate took.

    `target` is that of the sampled `rows`. Without it, categories and texts are not admitted.
    """

    def __init__(self, database: Database, rows: np.ndarray, target: Target | None, most_columns: int) -> None:
        self.database, self.rows = database, rows
        self.sources: dict[Source, Candidates] = {}
        self.columns: dict[Feature, np.ndarray] = {}
        self.seconds: dict[Feature, float] = {}
        self._times = None if database.times is None else standardized(database.times[rows].astype(float))
        self._outcomes = target.outcomes if target else None
        self._by_chance = _STANDARD_ERRORS / np.sqrt(len(rows))
        self._most_columns = most_columns
        self._digests: set[bytes] = set()

    def open(self, source: Source) -> Candidates:
        self.sources[source] = Candidates(Events.of(self.database, source, self.rows))
        return self.sources[source]

    def add(self, features: Iterable[Feature], deadline: Deadline) -> None:
        """Compute as many of the features as the time and the memory allow."""
        for feature in features:
            if deadline.remaining <= 0 or len(self.columns) >= self._most_columns:
                return
            if feature not in self.seconds:
                self._add(feature)

    def keep(self, features: Iterable[Feature]) -> None:
        self.columns = {feature: self.columns[feature] for feature in features}

    def _add(self, feature: Feature) -> None:
        assert feature.source
        started = time.perf_counter()
        events = self.sources[feature.source].events
        values = values_of(events, feature)
        self.seconds[feature] = time.perf_counter() - started
        if values.dtype == object:
            if self._outcomes is None:
                return
            values = held_out_means(values, self._outcomes, events.order, by_word=feature.is_text)
            if np.isnan(values).all() or standardized(values) @ standardized(self._outcomes) < self._by_chance:
                return
        column = values.astype(np.float32)
        digest = hashlib.sha1(column.data, usedforsecurity=False).digest()
        is_constant = (column == column[0]).all() or np.isnan(column).all()
        if digest not in self._digests and not is_constant and not self._is_a_clock(feature, column):
            self._digests.add(digest)
            self.columns[feature] = column

    def _is_a_clock(self, feature: Feature, column: np.ndarray) -> bool:
        """Only totals over all of the past are suspected. A recent price may rise with time and still be of use."""
        if self._times is None or feature.window.length or feature.window.latest:
            return False
        return abs(standardized(column.astype(float)) @ self._times) > _MOST_CORRELATION_WITH_TIME
