"""The candidates that have been computed on a sample of the rows."""

import hashlib
import time
from collections.abc import Iterable

import numpy as np

from piper_automl.related.history.candidates import Candidates
from piper_automl.related.history.features import Feature, Source
from piper_automl.related.history.ranking import held_out_means
from piper_automl.related.history.statistics import values_of
from piper_automl.utils.deadline import Deadline

# A column that the row's time predicts this well is mostly a clock. Later rows would lie outside all that was learned.
_MOST_CORRELATION_WITH_TIME = 0.9
FOLDS = 4


class Pool:
    """`columns` has the candidates that are worth ranking, and `seconds` says how long each candidate took."""

    def __init__(
        self,
        sources: dict[Source, Candidates],
        times: np.ndarray | None,
        outcomes: np.ndarray | None,
        most_columns: int,
    ) -> None:
        self._outcomes = outcomes
        self.sources = sources
        self.columns: dict[Feature, np.ndarray] = {}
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
            events = self.sources[feature.source].events
            values = values_of(events, feature)
            self.seconds[feature] = time.perf_counter() - started
            if values.dtype == object:
                if self._outcomes is None:
                    continue
                # The rows of one key stay together, since they share their categories.
                folds = events.in_given_order(np.arange(len(values)) * FOLDS // len(values))
                values = held_out_means(values, self._outcomes, folds, by_word=is_text(feature))
            column = values.astype(np.float32)
            digest = hashlib.sha1(column.data, usedforsecurity=False).digest()
            is_constant = (column == column[0]).all() or np.isnan(column).all()
            if digest not in self._digests and not is_constant and not self._is_a_clock(column):
                self._digests.add(digest)
                self.columns[feature] = column

    def keep(self, features: Iterable[Feature]) -> None:
        self.columns = {feature: self.columns[feature] for feature in features}

    def _is_a_clock(self, column: np.ndarray) -> bool:
        if self._times is None:
            return False
        return abs(_standardized(column.astype(float)) @ self._times) > _MOST_CORRELATION_WITH_TIME


def is_text(feature: Feature) -> bool:
    return feature.statistic == "joined" or bool(feature.field and feature.field.kind == "text")


def _standardized(values: np.ndarray) -> np.ndarray:
    """Return the values with a mean of 0 and a length of 1. A missing value gets the mean."""
    is_present = ~np.isnan(values)
    centred = np.where(is_present, values - values.mean(where=is_present), 0)
    return centred / (np.linalg.norm(centred) or 1)
