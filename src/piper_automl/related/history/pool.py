"""The candidates that have been computed on a sample of the rows."""

import hashlib
import time
from collections.abc import Iterable

import numpy as np

from piper_automl.related.history.candidates import Candidates
from piper_automl.related.history.features import Feature, Source
from piper_automl.related.history.ranking import RankedColumn
from piper_automl.related.history.statistics import values_of
from piper_automl.utils.deadline import Deadline

# A column that the row's time predicts this well is mostly a clock. Later rows would lie outside all that was learned.
_MOST_CORRELATION_WITH_TIME = 0.9


class Pool:
    """`columns` has the candidates that are worth ranking, and `seconds` says how long each candidate took."""

    def __init__(self, sources: dict[Source, Candidates], times: np.ndarray | None, most_columns: int) -> None:
        self.sources = sources
        self.columns: dict[Feature, RankedColumn] = {}
        self.seconds: dict[Feature, float] = {}
        self._times = None if times is None else _standardized(times.astype(float))
        self._most_columns = most_columns
        self._digests: set[bytes] = set()

    def add(self, features: Iterable[Feature], deadline: Deadline) -> None:
        """Compute as many of the features as the time and the memory allow."""
        for feature in features:
            if deadline.remaining <= 0 or len(self.columns) >= self._most_columns:
                return
            if feature in self.seconds:
                continue
            assert feature.source
            started = time.perf_counter()
            values = values_of(self.sources[feature.source].events, feature)
            self.seconds[feature] = time.perf_counter() - started
            column = RankedColumn.of_categories(values) if values.dtype == object else RankedColumn.of_numbers(values)
            digest = hashlib.sha1(column.values.data, usedforsecurity=False).digest()
            if digest not in self._digests and not column.is_constant and not self._is_a_clock(column):
                self._digests.add(digest)
                self.columns[feature] = column

    def keep(self, features: Iterable[Feature]) -> None:
        self.columns = {feature: self.columns[feature] for feature in features}

    def _is_a_clock(self, column: RankedColumn) -> bool:
        if self._times is None or column.is_category:
            return False
        return abs(_standardized(column.values.astype(float)) @ self._times) > _MOST_CORRELATION_WITH_TIME


def _standardized(values: np.ndarray) -> np.ndarray:
    """Return the values with a mean of 0 and a length of 1. A missing value gets the mean."""
    is_present = ~np.isnan(values)
    centred = np.where(is_present, values - values.mean(where=is_present), 0)
    return centred / (np.linalg.norm(centred) or 1)
